//! A `status` that is far larger than the agent comes out whole, and holds nothing up.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result};
use rig::Rig;
use rig::long_lists::misroute_with_long_list;
use rig::script::{Script, connect};
use rig::stand_in::StandIn;
use serde_json::Value;

use crate::{LOCAL_PROXY, MISROUTED, USUAL};

#[test]
fn a_long_status_is_whole_and_a_stalled_reader_stops_nothing() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let agent = rig.agent(USUAL)?;
    let proxy = StandIn::answering(&rig.node, LOCAL_PROXY, Some(403))?;
    for unit in 0..30 {
        misroute_with_long_list(&rig, proxy.address, unit, 0)?;
        agent.counts(&[(MISROUTED, u64::from(unit + 1) * 10)])?;
    }
    let mut stalled = UnixStream::connect(&agent.socket)?;
    stalled.write_all(b"json")?;
    stalled.shutdown(Shutdown::Write)?;
    stalled.read_exact(&mut [0])?;
    rig.play(&Script::new(proxy.address, connect("localhost:1")))?;
    agent.counts(&[(MISROUTED, 301)])?;
    drop(stalled);

    let status: Value = serde_json::from_str(&agent.status("json")?)?;
    let findings = status["findings"].as_array().context("no findings")?;
    // Diagnoses have a share of the time, so on a busy machine some are skipped.
    let diagnosed: Vec<_> =
        findings[1..].iter().filter(|it| it["diagnosis"]["cause"] != "unknown").collect();
    assert!(findings.len() == 301 && diagnosed.len() >= 10, "{}", diagnosed.len());
    for finding in diagnosed {
        let value = finding["diagnosis"]["changes"][0]["value"].as_str().context("no value")?;
        let has_host = value.split(',').any(|entry| finding["target"]["host"] == entry);
        assert!(has_host && value.len() > 30 << 10, "{}", finding["target"]);
    }
    assert!(agent.status("text")?.ends_with("anywhere.\n"));
    Ok(())
}
