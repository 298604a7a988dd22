//! Diagnoses a request without an agent.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use proxywatch_dialects::{
    Cause, Change, Client, Environment, Evidence, Host, Program, Protocol, Sender, Shape,
    Surroundings, Target, TargetRole, apply, sentences,
};
use rig::recorder::{RecordedRequest, SERVICE_RANGE};
use serde::{Deserialize, Serialize};

/// The `diagnosis` of a finding.
#[derive(Deserialize, Serialize)]
pub struct Diagnosis {
    pub cause: Cause,
    pub client: Option<String>,
    pub certain: bool,
    summary: String,
    pub fix: Option<String>,
    #[serde(default)]
    pub changes: Vec<Change>,
}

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

    let mut around = Surroundings { role: TargetRole::Other, range: None, domain: "cluster.local" };
    if let Host::Address(address) = target.host {
        around.range = Some(SERVICE_RANGE.parse()?);
        around.range.take_if(|range| !range.contains(&address));
    }
    if around.range.is_some() || target.spelling.contains(".svc") {
        around.role = TargetRole::Service;
    }
    let environment = &Environment::new(variables, true);
    let evidence = Evidence {
        sender: Sender {
            environment: Some(environment),
            process: Some(request.comm.as_str()).filter(|comm| !comm.is_empty()),
            program: &Program::new(request.executable.as_bytes(), &request.arguments, libraries),
        },
        protocol: if method == "CONNECT" { Protocol::HttpConnect } else { Protocol::Http },
        target: &target,
        user_agent: user_agent.map(|(_, value)| *value),
        shape: Shape::of(version == "HTTP/1.0", headers.iter().map(|(name, _)| *name)),
        aliases: &[],
        around,
    };
    let known = Client::all().filter(|client| !forgotten_clients.contains(&client.name()));
    let found = proxywatch_dialects::diagnose(&evidence, &known.collect());
    Ok(Diagnosis {
        cause: found.cause,
        client: found.client,
        certain: found.certain,
        summary: found.summary,
        fix: Some(sentences(&found.fix).join(" ")),
        changes: apply(&found.fix.edits, environment).unwrap_or_default(),
    })
}
