//! Misroutes that operators have reported, and how to play them.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::agent::Agent;
use crate::api_server::Lists;
use crate::script::{Script, Step, send};
use crate::stand_in::StandIn;
use crate::{CLIENTS, Rig};

/// The cluster that every incident assumes.
pub const FLAGS: &str = "--service-cidr 10.45.0.0/16 --service-cidr fd12:3456:789a::/108 \
    --pod-cidr 10.44.0.0/16 --node-cidr 172.22.0.0/24 --internal .inside.example \
    --api-server api.prod.corp.example --api-server lb-apiserver.kubernetes.local";

/// One row of `incidents.jsonl` or `untold.jsonl`.
#[derive(Clone, Debug, Deserialize)]
pub struct Incident {
    /// Its name.
    pub name: String,
    /// What happened.
    pub story: String,
    /// The client's process name.
    pub process: String,
    /// The client's variables.
    pub env: BTreeMap<String, String>,
    /// The client's writes.
    pub send: Vec<String>,
    /// The proxy's status.
    pub answer: Option<u16>,
    /// What the agent must find.
    pub expect: Value,
    /// Whether the product exists for this one.
    #[serde(default)]
    pub core: bool,
    /// Whether it must never be sent on a socket.
    #[serde(default)]
    pub bytes_only: bool,
    /// Further flags.
    #[serde(default)]
    pub flags: Vec<String>,
    /// The node's files, by their paths.
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    /// What the API server lists.
    #[serde(default)]
    pub cluster: Lists,
    /// What the fix must mention.
    pub fix_names: Option<String>,
}

/// Every incident that may be played.
pub fn playable() -> Result<Vec<Incident>> {
    let rows =
        include_str!("../../agent/tests/cases/incidents.jsonl").lines().map(serde_json::from_str);
    let all: Vec<Incident> = rows.collect::<Result<_, _>>()?;
    Ok(all.into_iter().filter(|incident| !incident.bytes_only).collect())
}

/// The incidents whose target no flag names, and their look-alikes.
pub fn untold() -> Result<Vec<Incident>> {
    let rows = include_str!("../../agent/tests/cases/untold.jsonl").lines();
    Ok(rows.map(serde_json::from_str).collect::<Result<_, _>>()?)
}

/// Where the stand-in listens for an incident.
pub const PROXY: &str = "127.0.0.1:3128";

/// Starts an agent with the flags that these incidents need, and `more`.
pub fn agent<'a>(rig: &'a Rig, incidents: &[Incident], more: &str) -> Result<Agent<'a>> {
    let own: Vec<_> = incidents.iter().flat_map(|incident| incident.flags.clone()).collect();
    rig.agent(&format!("--proxy {PROXY} {FLAGS} {} {more}", own.join(" ")))
}

/// The incidents that the product exists for.
pub fn core() -> Result<Vec<Incident>> {
    let mut core = playable()?;
    core.retain(|incident| incident.core);
    ensure!(!core.is_empty());
    Ok(core)
}

/// Plays `incidents`, checks what `agent` makes of each, and stops it.
pub fn check(rig: &Rig, mut agent: Agent<'_>, incidents: &[Incident]) -> Result<()> {
    let with_process = agent.metrics()?.sum(r#"capture_up{backend="ebpf"}"#) == 1;
    let mut misrouted = 0;
    for incident in incidents {
        incident.play(rig, &agent)?;
        if incident.expect["verdict"] == "misrouted" {
            misrouted += 1;
            let status: Value = serde_json::from_str(&agent.status("json")?)?;
            incident.check(&status["findings"][0], with_process)?;
        }
    }
    agent.counts(&[
        (r#"requests_total{verdict="misrouted"}"#, misrouted),
        (r#"requests_total{verdict="external"}"#, incidents.len() as u64 - misrouted),
        ("unreadable_connections_total", 0),
        ("events_lost_total", 0),
    ])?;
    let printed: u64 = agent.stop()?.iter().filter_map(|finding| finding["count"].as_u64()).sum();
    ensure!(printed == misrouted, "{printed} requests were printed, not {misrouted}");
    Ok(())
}

impl Incident {
    /// Plays it, and waits until `agent` has counted it.
    pub fn play(&self, rig: &Rig, agent: &Agent<'_>) -> Result<()> {
        let before = agent.metrics()?.sum("requests_total");
        let proxy = StandIn::answering(&rig.node, PROXY, self.answer)?;
        let mut client = rig.client(&self.process, &rig.node, CLIENTS)?;
        let client = self.script(proxy.address).start(client.envs(&self.env))?;
        agent.counts(&[("requests_total", before + 1)])?;
        client.finish().map(drop)
    }

    fn script(&self, proxy: SocketAddr) -> Script {
        let mut steps: Vec<_> =
            self.send.iter().flat_map(|write| [send(write), Step::Reply]).collect();
        if self.answer.is_none() {
            steps.pop();
        }
        steps.push(Step::Pause);
        Script::new(proxy, steps)
    }

    /// Compares `finding` with what is expected. What follows from knowing the
    /// process is judged only if `with_process`.
    fn check(&self, finding: &Value, with_process: bool) -> Result<()> {
        let (expect, source) = (&self.expect, &finding["source"]);
        let causes =
            expect["causes"].as_array().filter(|causes| with_process && !causes.is_empty());
        let probe_by_process = self.send.iter().all(|write| !write.contains("kube-probe"));
        let checks = [
            ("kind", expect["kind"] == finding["target"]["kind"]),
            ("host", expect["host"] == finding["target"]["host"]),
            ("port", expect["port"] == finding["target"]["port"]),
            ("outcome", expect["outcome"] == finding["outcome"]),
            (
                "source_kind",
                expect["source_kind"] == source["kind"] || (probe_by_process && !with_process),
            ),
            ("causes", causes.is_none_or(|causes| causes.contains(&finding["diagnosis"]["cause"]))),
            (
                "verdict",
                self.fix_names
                    .as_ref()
                    .is_none_or(|it| finding["diagnosis"]["fix"].to_string().contains(it)),
            ),
            ("verdict", !with_process || source["process"] == self.process.as_str()),
        ];
        match checks.iter().find(|(name, holds)| !holds && !expect[name].is_null()) {
            Some((name, _)) => bail!(
                "{} from {}: {name} should be {} in {finding}",
                self.name,
                self.process,
                expect[name]
            ),
            None => Ok(()),
        }
    }
}
