//! Diagnoses a recorded request without an agent.

use anyhow::{Context, Result};
use proxywatch_dialects::{
    Diagnosis, Environment, Evidence, Place, Program, Protocol, Shape, Target, diagnose_without,
};
use rig::recorder::{RecordedRequest, Settings};

/// What the agent would say of `request` if its model had no entry for `clients`.
pub fn diagnose_as_stranger(
    request: &RecordedRequest,
    settings: &Settings,
    clients: &[&str],
) -> Result<Diagnosis> {
    let mut lines = request.head.lines();
    let first_line: Vec<_> = lines.next().context("an empty request")?.split(' ').collect();
    let [method, target, version] = first_line[..] else {
        anyhow::bail!("not a request: {first_line:?}");
    };
    let headers: Vec<_> = lines.filter_map(|line| line.split_once(": ")).collect();
    let user_agent = headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("user-agent"));
    let variables = settings.environment().into_iter().map(|(k, v)| format!("{k}={v}"));
    let evidence = Evidence {
        environment: Some(&Environment::new(variables, true)),
        process: Some(&request.comm),
        program: &program(request),
        protocol: if method == "CONNECT" { Protocol::HttpConnect } else { Protocol::Http },
        target: &Target::parse(target.as_bytes()),
        user_agent: user_agent.map(|(_, value)| *value),
        shape: Shape::of(version == "HTTP/1.0", headers.iter().map(|(name, _)| *name)),
        aliases: &[],
        pod_range: None,
        cluster_domain: "cluster.local",
        place: &Place::Unknown,
    };
    Ok(diagnose_without(&evidence, clients))
}
