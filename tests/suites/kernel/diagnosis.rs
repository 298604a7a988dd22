//! Reading the sender's settings in the kernel, and what is made of them.

use anyhow::Result;
use rig::script::{Script, Step, send};
use rig::stand_in::StandIn;
use rig::{CLIENTS, Rig};
use serde_json::Value;

use crate::{LOCAL_PROXY, MISROUTED, USUAL};

const PROXY_URL: &str = "http://127.0.0.1:3128";

/// The diagnosis of one request by a process with these arguments and variables, in this order.
fn diagnose(
    flags: &str,
    user_agent: &str,
    arguments: &[&str],
    variables: &[String],
) -> Result<Value> {
    let rig = Rig::new("ebpf")?;
    let mut agent = rig.agent(&format!("{USUAL} {flags}"))?;
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    let mut client = rig.command("env", &rig.node, "watched/backup.service")?;
    client.args(variables).arg(rig::sibling("rig-client")?).args(arguments);
    let request = format!("GET http://10.45.0.9/ HTTP/1.1\r\nUser-Agent: {user_agent}\r\n\r\n");
    Script::new(proxy.address, [send(request), Step::Reply]).run(&mut client)?;
    Ok(agent.stop()?[0]["diagnosis"].take())
}

fn services(count: usize) -> Vec<String> {
    (0..count).map(|n| format!("HTTP_PROXY_{n}_SERVICE_PORT_443_TCP=tcp://10.45.1.1:443")).collect()
}

/// More variables than are looked at.
fn many() -> Vec<String> {
    (0..17_000).map(|n| format!("V{n}=x")).collect()
}

fn settings(list: &str) -> Vec<String> {
    vec![format!("http_proxy={PROXY_URL}"), format!("no_proxy={list}")]
}

#[test]
fn a_long_list_is_found_behind_many_variables() -> Result<()> {
    let list = (0..700).map(|n| format!("host-{n}.corp.example,")).collect::<Vec<_>>().concat()
        + "10.45.0.0/16";
    let variables =
        [services(1900), vec![format!("CERTIFICATES={}", "x".repeat(100_000))], settings(&list)]
            .concat();
    let diagnosis = diagnose("", "Python-urllib/3.11", &[], &variables)?;
    assert_eq!(
        (&diagnosis["cause"], &diagnosis["client"]),
        (&"syntax_unsupported".into(), &"python-urllib".into())
    );
    let fix = diagnosis["fix"].as_str().unwrap_or_default();
    assert!(fix.contains("Add 10.45.0.9 to no_proxy") && fix.contains("backup.service"), "{fix}");
    Ok(())
}

#[test]
fn a_fix_for_a_pods_address_is_the_pod_range() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let mut agent = rig.agent(USUAL)?;
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    let mut client = rig.client("curl", &rig.node, CLIENTS)?;
    let request = "GET http://10.44.1.7/ HTTP/1.1\r\nUser-Agent: curl/8.5.0\r\n\r\n";
    Script::new(proxy.address, [send(request), Step::Reply])
        .run(client.env("http_proxy", PROXY_URL))?;
    let fix = agent.stop()?[0]["diagnosis"]["fix"].to_string();
    assert!(fix.contains("Add 10.44.0.0/16 to"), "{fix}");
    Ok(())
}

#[test]
fn a_read_that_was_cut_short_concludes_nothing() -> Result<()> {
    let too_many =
        [vec![format!("http_proxy={PROXY_URL}")], many(), vec!["no_proxy=10.45.0.9".into()]]
            .concat();
    for variables in [too_many, settings(&"a,".repeat(20_000))] {
        assert_eq!(diagnose("", "curl/8.5.0", &[], &variables)?["cause"], "unknown");
    }
    Ok(())
}

#[test]
fn a_list_that_came_before_the_cut_is_used_without_certainty() -> Result<()> {
    let diagnosis = diagnose("", "curl/8.5.0", &[], &[settings("localhost"), many()].concat())?;
    assert_eq!(
        (&diagnosis["cause"], &diagnosis["certain"]),
        (&"entry_missing".into(), &false.into())
    );
    Ok(())
}

#[test]
fn jvm_properties_are_read_from_the_arguments_and_variables_are_not() -> Result<()> {
    let properties = ["-Dhttp.proxyHost=egress", "-Dhttp.nonProxyHosts=10.45.0.0/16"];
    assert_eq!(diagnose("", "Java/17.0.15", &properties, &[])?["cause"], "syntax_unsupported");
    assert_eq!(
        diagnose("", "curl/8.5.0", &["no_proxy=10.45.0.9"], &settings("")[..1])?["cause"],
        "no_proxy_unset"
    );
    Ok(())
}

#[test]
fn reading_can_be_switched_off() -> Result<()> {
    assert_eq!(
        diagnose("--read-process false", "curl/8.5.0", &[], &settings("a"))?["cause"],
        "unknown"
    );
    Ok(())
}

#[test]
fn every_short_lived_curl_gets_its_own_cause() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let agent = rig.agent(USUAL)?;
    let _proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    let cases = [
        ("", "no_proxy_unset"),
        ("10.45.*", "syntax_unsupported"),
        ("a;10.45.0.9", "malformed_list"),
        ("a", "entry_missing"),
    ];
    for (list, _) in cases.iter().cycle().take(200) {
        let mut curl = rig.command("curl", &rig.node, CLIENTS)?;
        curl.arg("http://10.45.0.9/")
            .env("http_proxy", PROXY_URL)
            .env("no_proxy", list)
            .output()?;
    }
    let selectors =
        cases.map(|(_, cause)| format!(r#"misrouted_requests_total{{cause="{cause}"}}"#));
    let expected: Vec<_> =
        selectors.iter().map(|selector| (&**selector, 50)).chain([(MISROUTED, 200)]).collect();
    agent.counts(&expected).map(drop)
}

#[test]
fn an_audit_that_can_see_no_other_process_is_an_error() -> Result<()> {
    let mut audit = std::process::Command::new("unshare");
    let output = audit
        .args(["--pid", "--fork", "--mount-proc"])
        .arg(rig::provided("RIG_AGENT")?)
        .arg("audit")
        .env_remove("KUBERNETES_SERVICE_HOST")
        .output()?;
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8(output.stderr)?.contains("no process but this one"));
    Ok(())
}
