//! What the kernel tells of a program, where its variables come from, and one fix for a workload.

use anyhow::Result;
use rig::process::output;
use rig::script::{Script, Step, connect, send};
use rig::stand_in::StandIn;
use rig::{CLIENTS, Rig};
use serde_json::{Value, json};

use crate::{LOCAL_PROXY, MISROUTED, USUAL};

const PROXY_URL: &str = "http://127.0.0.1:3128";

#[test]
fn a_renamed_program_is_known_by_its_file_its_script_or_its_library() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let mut agent = rig.agent(USUAL)?;
    let _proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    let folder = rig.path("programs");
    std::fs::create_dir(&folder)?;
    std::os::unix::fs::symlink("/usr/bin/curl", folder.join("linked"))?;
    std::fs::copy("/usr/bin/curl", folder.join("copied"))?;
    let script = folder.join("AnsiballZ_uri.py");
    std::fs::write(&script, "import urllib.request; urllib.request.urlopen('https://script.svc')")?;
    let run = |program: &std::path::Path, arguments: &[&str], list: &str| {
        let mut client = rig.command(program, &rig.node, CLIENTS)?;
        client.args(arguments).args(["--referer", "SESAME"]).env("https_proxy", PROXY_URL);
        anyhow::Ok(client.env("no_proxy", list).output()?)
    };
    run(&folder.join("linked"), &["-A", "", "https://file.svc"], "")?;
    run(&folder.join("copied"), &["-A", "", "https://10.45.0.9:444"], "10.45.0.9:444")?;
    run("/usr/bin/python3".as_ref(), &[&script.to_string_lossy()], "")?;

    for (host, client) in [("file.svc", "curl"), ("script.svc", "python-urllib")] {
        let diagnosis = &agent.finding_for(host)?["diagnosis"];
        assert_eq!((&diagnosis["client"], &diagnosis["certain"]), (&client.into(), &true.into()));
    }
    // libcurl takes no port in an entry, which most clients do.
    let diagnosis = &agent.finding_for("10.45.0.9")?["diagnosis"];
    assert_eq!(
        (&diagnosis["cause"], &diagnosis["certain"]),
        (&"syntax_unsupported".into(), &false.into())
    );
    agent.stop()?;
    let said = agent.stdout() + &agent.stderr();
    assert!(!said.contains("SESAME") && !said.contains("AnsiballZ"), "{said}");
    Ok(())
}

#[test]
fn a_variable_comes_from_the_unit_unless_a_login_or_a_script_has_set_it() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let agent = rig.agent(USUAL)?;
    let _proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    for (host, unit, script, origin, phrase) in [
        (
            "a.svc",
            "backup.service",
            "exec curl $0",
            json!({"kind": "unit", "name": "backup.service"}),
            "unit backup.service: in its EnvironmentFile=",
        ),
        (
            "b.svc",
            "backup.service",
            "curl $0; :",
            json!({"kind": "parent_process", "name": "sh"}),
            "whatever starts curl in backup.service",
        ),
        ("c.svc", "ssh.service", "exec curl $0", json!({"kind": "parent_process"}), "a playbook"),
    ] {
        let mut shell = rig.command("sh", &rig.node, &format!("watched/{unit}"))?;
        output(shell.args(["-c", script, host]).env("http_proxy", PROXY_URL))?;
        let diagnosis = &agent.finding_for(host)?["diagnosis"];
        assert_eq!(diagnosis["origin"], origin);
        let fix = diagnosis["fix"].to_string();
        assert!(fix.contains(phrase) && !fix.contains("ssh"), "{fix}");
    }
    Ok(())
}

#[test]
fn a_workload_has_one_value_for_all_its_findings_and_one_item_for_a_cause() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let agent = rig.agent(USUAL)?;
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    for (target, times) in [("10.44.0.1{n}", 60), ("db.shop.svc", 1)] {
        let request = format!("GET http://{target}/ HTTP/1.1\r\nUser-Agent: Prometheus/3\r\n\r\n");
        let mut client = rig.client("scraper", &rig.node, "watched/scraper.service")?;
        client.env("HTTP_PROXY", PROXY_URL).env("NO_PROXY", "localhost");
        Script::new(proxy.address, [send(request), Step::Reply]).times(times).run(&mut client)?;
    }
    agent.counts(&[(MISROUTED, 61)])?;
    let merged = "localhost,10.44.0.0/16,.svc";
    let text = agent.status("text")?;
    assert_eq!(
        text.lines().filter(|line| line.starts_with("  seen: scraper")).count(),
        1,
        "{text}"
    );
    assert!(text.contains("when: 61 times") && text.contains("many more"), "{text}");
    assert_eq!(text.matches("    NO_PROXY=localhost,.svc,10.44.0.0/16\n").count(), 1, "{text}");
    let status: Value = serde_json::from_str(&agent.status("json")?)?;
    let findings = status["findings"].as_array().into_iter().flatten();
    let changes = json!([{"variable": "NO_PROXY", "value": merged}]);
    assert_eq!(findings.filter(|it| it["diagnosis"]["changes"] == changes).count(), 61);
    Ok(())
}

#[test]
fn where_the_process_is_not_read_its_units_file_stands_in() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let variables = "K3S_TOKEN='SESAME'\nHTTPS_PROXY='http://egress:3128'\nNO_PROXY='localhost'\n";
    rig.host_file("etc/systemd/system/k3s.service.env", variables)?;
    let agent = rig.agent(&format!("{USUAL} --read-process false"))?;
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    Script::new(proxy.address, connect("db.svc:443")).run(&mut rig.client(
        "k3s-server",
        &rig.node,
        "watched/k3s.service",
    )?)?;
    let diagnosis = &agent.finding_for("db.svc")?["diagnosis"];
    assert_eq!(
        (&diagnosis["cause"], &diagnosis["certain"]),
        (&"entry_missing".into(), &false.into())
    );
    assert!(diagnosis["summary"].to_string().contains("rests on the unit's environment file"));
    Ok(())
}
