//! Diagnoses a request without an agent.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use proxywatch_dialects::{
    Diagnosis, Environment, Evidence, Host, Place, Program, Protocol, Role, Shape, Target,
    diagnose_without,
};
use rig::recorder::{RecordedRequest, SERVICE_RANGE};

/// What the agent would say of `request` if its model had no entry for `forgotten_clients`.
pub fn diagnose(
    request: &RecordedRequest,
    variables: &BTreeMap<String, String>,
    forgotten_clients: &[&str],
) -> Result<Diagnosis> {
    let mut lines = request.head.lines();
    let first_line: Vec<_> = lines.next().context("an empty request")?.split(' ').collect();
    let [method, target, version] = first_line[..] else { bail!("not a request: {first_line:?}") };
    let target = Target::parse(target.as_bytes());
    let headers: Vec<_> = lines.filter_map(|line| line.split_once(": ")).collect();
    let user_agent = headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("user-agent"));
    let variables = variables.iter().map(|(name, value)| format!("{name}={value}"));
    let libraries = request.libraries.iter().map(String::as_bytes);

    let mut evidence = Evidence {
        environment: Some(&Environment::new(variables, true)),
        process: Some(request.comm.as_str()).filter(|comm| !comm.is_empty()),
        program: &Program::new(request.executable.as_bytes(), &request.arguments, libraries),
        protocol: if method == "CONNECT" { Protocol::HttpConnect } else { Protocol::Http },
        target: &target,
        user_agent: user_agent.map(|(_, value)| *value),
        shape: Shape::of(version == "HTTP/1.0", headers.iter().map(|(name, _)| *name)),
        aliases: &[],
        role: Role::Other,
        range: None,
        cluster_domain: "cluster.local",
        place: &Place::Unknown,
    };
    if let Host::Address(address) = target.host {
        evidence.range = Some(SERVICE_RANGE.parse()?);
        evidence.range.take_if(|range| !range.contains(&address));
    }
    if evidence.range.is_some() || target.spelling.contains(".svc") {
        evidence.role = Role::Service;
    }
    Ok(diagnose_without(&evidence, forgotten_clients))
}
