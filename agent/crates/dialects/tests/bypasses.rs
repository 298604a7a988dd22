//! What is said of a client that skipped its proxy, where no real client can be made to show it.

use proxywatch_dialects::{
    BypassEvidence, Cause, Diagnosis, Environment, Program, Sender, apply, diagnose_bypass,
    sentences,
};

/// The diagnosis, and the values that its edits give. The proxy reaches every host but `down`.
fn diagnose(process: &str, settings: &str, host: &str) -> (Diagnosis, String) {
    let environment = Environment::new(settings.split(';'), !settings.ends_with("..."));
    let program = &Program::default();
    let diagnosis = diagnose_bypass(&BypassEvidence {
        sender: Sender { environment: Some(&environment), process: Some(process), program },
        host,
        port: Some(443),
        node_proxy: None,
        cluster_list: "localhost,.svc",
        uses_proxy: false,
        proxy_reaches_host: !host.starts_with("down."),
    });
    let values = apply(&diagnosis.fix.edits, &environment).unwrap();
    let values: Vec<_> = values.iter().map(|it| format!("{}={}", it.variable, it.value)).collect();
    (diagnosis, values.join(";"))
}

#[test]
#[rustfmt::skip]
fn each_case_has_its_cause_its_certainty_and_its_changes() {
    use Cause::{ClientIgnoresVariables, ListTooBroad, ProxyUnset, Unknown, VariableNotRead};
    let (name, address) = ("www.example.com", "203.0.113.7");
    for (process, settings, host, cause, certain, want) in [
        ("curl", "http_proxy=p:1;NO_PROXY=a", name, VariableNotRead, true, "https_proxy=http://p:1;HTTPS_PROXY=http://p:1;no_proxy=a,localhost,.svc;NO_PROXY=a,localhost,.svc"),
        ("app", "http_proxy=p:1", name, VariableNotRead, false, "https_proxy=http://p:1;HTTPS_PROXY=http://p:1;no_proxy=localhost,.svc;NO_PROXY=localhost,.svc"),
        ("wget", "http_proxy=p:1;NO_PROXY=a", name, VariableNotRead, false, "https_proxy=http://p:1;HTTPS_PROXY=http://p:1;no_proxy=a,localhost,.svc;NO_PROXY=a,localhost,.svc"),
        ("app", "HTTPS_PROXY=p:1;no_proxy=a;NO_PROXY=a", name, ClientIgnoresVariables, false, "https_proxy=http://p:1;no_proxy=a,localhost,.svc;NO_PROXY=a,localhost,.svc"),
        ("curl", "https_proxy=p:1", name, ClientIgnoresVariables, false, ""),
        ("curl", "https_proxy=p:1;no_proxy=*", name, ListTooBroad, true, "no_proxy=localhost,.svc"),
        ("app", "https_proxy=p:1;no_proxy=a,.com,example.com;NO_PROXY=b,.com", name, ListTooBroad, false, "NO_PROXY=b;no_proxy=a"),
        ("helm", "https_proxy=p:1;no_proxy=a,203.0.0.0/8", address, ListTooBroad, false, "no_proxy=a"),
        ("helm", "http_proxy=p:1;no_proxy=a,.com", name, VariableNotRead, false, "HTTPS_PROXY=http://p:1;https_proxy=http://p:1;no_proxy=a,localhost,.svc"),
        ("curl", "https_proxy=p:1;no_proxy=a,.corp.com", "down.corp.com", ListTooBroad, false, ""),
        ("curl", "https_proxy=p:1;no_proxy=a,.co.uk", "down.corp.co.uk", ListTooBroad, false, "no_proxy=a"),
        ("curl", "https_proxy=p:1;no_proxy=*;NO_PROXY=.corp", name, ListTooBroad, true, "no_proxy=.corp,localhost,.svc;NO_PROXY=.corp,localhost,.svc"),
        ("curl", "https_proxy=p:1;no_proxy=a,.com,.corp.com", "down.corp.com", ListTooBroad, false, "no_proxy=a,.corp.com"),
        ("curl", "https_proxy=p:1;no_proxy=*;NO_PROXY=.corp.com", "down.corp.com", ListTooBroad, true, "no_proxy=.corp.com,localhost,.svc;NO_PROXY=.corp.com,localhost,.svc"),
        ("java", "-Dhttps.proxyHost=p;-Dhttp.nonProxyHosts=a|*.com", name, ListTooBroad, false, "-Dhttp.nonProxyHosts=a"),
        ("node", "https_proxy=p:1;NODE_USE_ENV_PROXY=0", name, ClientIgnoresVariables, false, ""),
        ("app", "", name, ProxyUnset, false, ""),
        ("helm", "https_proxy=p:1;no_proxy=.corp.example", address, Unknown, false, ""),
        ("curl", "PATH=...", name, Unknown, false, ""),
    ] {
        let (found, values) = diagnose(process, settings, host);
        assert_eq!((found.cause, found.certain, &*values), (cause, certain, want), "{process} {settings}: {found:?}");
    }
}

#[test]
fn a_setting_with_a_password_is_named_and_never_copied() {
    let (found, values) = diagnose(
        "curl",
        "http_proxy=http://user:SESAME@p:1;no_proxy=localhost,.svc",
        "www.example.com",
    );
    assert_eq!(
        sentences(&found.fix),
        ["Set https_proxy and HTTPS_PROXY to the value of http_proxy."]
    );
    assert!(values.is_empty());
}
