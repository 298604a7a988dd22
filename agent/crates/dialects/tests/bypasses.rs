//! What is said of a client that skipped its proxy, where no real client can be made to show it.

use proxywatch_dialects::{
    BypassEvidence, Cause, Diagnosis, Environment, Place, Program, Sender, diagnose_bypass,
};

fn diagnose(process: &str, settings: &str, host: &str) -> Diagnosis {
    let environment = Environment::new(settings.split(';'), !settings.ends_with("..."));
    let (program, place) = (&Program::default(), &Place::Unknown);
    diagnose_bypass(&BypassEvidence {
        sender: Sender { environment: Some(&environment), process: Some(process), program, place },
        host,
        port: Some(443),
        node_proxy: None,
        cluster_list: "localhost,.svc",
    })
}

fn changes(diagnosis: &Diagnosis) -> String {
    let all =
        diagnosis.changes.iter().map(|change| format!("{}={}", change.variable, change.value));
    all.collect::<Vec<_>>().join(";")
}

#[test]
#[rustfmt::skip]
fn each_case_has_its_cause_its_certainty_and_its_changes() {
    use Cause::{ClientIgnoresVariables, ListTooBroad, ProxyUnset, Unknown, VariableNotRead};
    let (name, address) = ("www.example.com", "203.0.113.7");
    for (process, settings, host, cause, certain, want) in [
        ("curl", "http_proxy=p:1;NO_PROXY=a", name, VariableNotRead, true, "https_proxy=http://p:1;HTTPS_PROXY=http://p:1"),
        ("app", "http_proxy=p:1", name, VariableNotRead, false, "https_proxy=http://p:1;HTTPS_PROXY=http://p:1;no_proxy=localhost,.svc;NO_PROXY=localhost,.svc"),
        ("wget", "http_proxy=p:1;NO_PROXY=a", name, VariableNotRead, false, "https_proxy=http://p:1;HTTPS_PROXY=http://p:1;no_proxy=a"),
        ("app", "HTTPS_PROXY=p:1;no_proxy=a;NO_PROXY=a", name, ClientIgnoresVariables, false, "https_proxy=http://p:1"),
        ("curl", "https_proxy=p:1", name, ClientIgnoresVariables, false, ""),
        ("curl", "https_proxy=p:1;no_proxy=*", name, ListTooBroad, true, "no_proxy=localhost,.svc"),
        ("app", "https_proxy=p:1;no_proxy=a,.com,example.com;NO_PROXY=b,.com", name, ListTooBroad, false, "no_proxy=a;NO_PROXY=b"),
        ("helm", "https_proxy=p:1;no_proxy=a,203.0.0.0/8", address, ListTooBroad, false, "no_proxy=a"),
        ("helm", "http_proxy=p:1;no_proxy=a,.com", name, VariableNotRead, false, "HTTPS_PROXY=http://p:1;https_proxy=http://p:1;no_proxy=a"),
        ("java", "-Dhttps.proxyHost=p;-Dhttp.nonProxyHosts=a|*.com", name, ListTooBroad, false, "-Dhttp.nonProxyHosts=a"),
        ("node", "https_proxy=p:1;NODE_USE_ENV_PROXY=0", name, ClientIgnoresVariables, false, "NODE_USE_ENV_PROXY=1"),
        ("app", "", name, ProxyUnset, false, ""),
        ("helm", "https_proxy=p:1;no_proxy=.corp.example", address, Unknown, false, ""),
        ("curl", "PATH=...", name, Unknown, false, ""),
    ] {
        let found = diagnose(process, settings, host);
        assert_eq!((found.cause, found.certain, &*changes(&found)), (cause, certain, want), "{process} {settings}: {found:?}");
    }
}

#[test]
fn a_setting_with_a_password_is_named_and_never_copied() {
    let found = diagnose("curl", "http_proxy=http://user:SESAME@p:1;no_proxy=a", "www.example.com");
    assert_eq!(found.fix.unwrap(), "set https_proxy and HTTPS_PROXY to the value of http_proxy");
    assert!(found.changes.is_empty());
}
