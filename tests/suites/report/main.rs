//! `proxywatch report` against a stand-in API server, and its page in real Chromium.

mod commands;
mod coverage;
mod formats;
mod items;
mod page;
mod teams;

use std::process::Command;

use anyhow::Result;
use rig::Rig;
use rig::fleet::{Fleet, report};
use rig::process::output;
use serde_json::{Value, json};

/// A list that leaves the audit nothing to predict, on nodes without addresses.
const FULL_LIST: &str =
    "n1,localhost,127.0.0.1,10.45.0.1,.svc,.cluster.local,10.45.0.0/16,10.44.0.0/16";

/// The exit status, and what was printed.
fn run(fleet: Fleet, flags: &str) -> Result<(i32, String)> {
    let rig = Rig::new("ebpf")?;
    let server = fleet.serve(&rig)?;
    let output = report(&rig, &server)?.args(flags.split_whitespace()).output()?;
    let code = output.status.code().unwrap_or(-1);
    Ok((code, String::from_utf8(if code == 2 { output.stderr } else { output.stdout })?))
}

fn run_json(fleet: Fleet, flags: &str) -> Result<(i32, Value)> {
    let (code, printed) = run(fleet, flags)?;
    Ok((code, serde_json::from_str(&printed).map_err(|_| anyhow::anyhow!(printed))?))
}

/// `finding`, as last seen so long ago.
fn ago(mut finding: Value, age: &str) -> Value {
    let time =
        output(Command::new("date").args(["--utc", &format!("--date={age} ago"), "+%FT%TZ"]));
    finding["time"] = time.expect("date works").trim().into();
    finding
}

/// A container that takes all its variables from the `ConfigMap` called `egress`.
fn from_egress() -> Value {
    json!({"envFrom": [{"configMapRef": {"name": "egress"}}]})
}

/// A proxy and `list`, in both letter cases.
fn variables(list: &str) -> Value {
    let proxy = "http://proxy.corp.example:3128";
    json!({
        "http_proxy": proxy, "HTTP_PROXY": proxy, "https_proxy": proxy, "HTTPS_PROXY": proxy,
        "no_proxy": list, "NO_PROXY": list,
    })
}

/// containerd, which has no proxy setting.
fn pull() -> Value {
    json!({
        "fault": "bypass",
        "severity": "error",
        "time": "2026-01-02T03:04:05Z",
        "count": 1,
        "outcome": "timed_out",
        "target": {"kind": "external", "host": "registry.example.com", "address": "203.0.113.7", "port": 443},
        "source": {"kind": "host", "workload": "containerd.service", "unit": "containerd.service"},
        "diagnosis": {
            "cause": "proxy_unset",
            "certain": false,
            "summary": "the process has no proxy setting",
            "edits": [
                {"op": "set", "variable": "HTTPS_PROXY", "value": "http://proxy.corp.example:3128"},
                {"op": "add", "variable": "NO_PROXY", "entry": "10.45.0.0/16"},
            ],
            "changes": [
                {"variable": "HTTPS_PROXY", "value": "http://proxy.corp.example:3128"},
                {"variable": "NO_PROXY", "value": "localhost,10.45.0.0/16"},
            ],
            "digests": {"HTTPS_PROXY": "01ba4719", "NO_PROXY": "d906aecb"},
            "origin": {"kind": "unit", "name": "containerd.service"},
        },
    })
}
