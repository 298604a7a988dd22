//! Holds the agent to the exact cause and client for the commonest clients, even where it is not
//! certain, and applies the fix that it prints.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use proxywatch_dialects::Change;
use rig::stand_in::StandIn;
use rig::{CLIENTS, Rig, eventually};

use crate::real::Real;

const ADDRESS: &str = "10.45.0.7";
const NAME: &str = "db.prod.svc";

/// A cause, a host, and the lists that bring it about.
type Breakage = (&'static str, &'static str, &'static [(&'static str, &'static str)]);

/// What breaks every client.
const GENERAL: [Breakage; 7] = [
    ("no_proxy_unset", ADDRESS, &[]),
    ("entry_missing", NAME, &[("no_proxy", "localhost,.corp.example")]),
    ("malformed_list", ADDRESS, &[("no_proxy", "localhost;10.45.0.7")]),
    ("malformed_list", NAME, &[("no_proxy", "\"localhost,.svc\"")]),
    ("syntax_unsupported", ADDRESS, &[("no_proxy", "10.45.*")]),
    ("syntax_unsupported", NAME, &[("no_proxy", "http://db.prod.svc")]),
    ("spelling_differs", "db", &[("no_proxy", "db.prod.svc.cluster.local")]),
];
const LOWER_CASE_WINS: Breakage =
    ("variable_shadowed", ADDRESS, &[("no_proxy", "localhost"), ("NO_PROXY", ADDRESS)]);
const NO_WILDCARDS: Breakage = ("syntax_unsupported", NAME, &[("no_proxy", "*.svc")]);

#[test]
fn curl() -> Result<()> {
    mend(
        &Real::curl()?,
        &[
            LOWER_CASE_WINS,
            NO_WILDCARDS,
            ("syntax_unsupported", NAME, &[("no_proxy", "db.prod.svc:8080")]),
        ],
    )
}

#[test]
fn urllib() -> Result<()> {
    mend(
        &Real::urllib()?,
        &[
            LOWER_CASE_WINS,
            NO_WILDCARDS,
            ("syntax_unsupported", ADDRESS, &[("no_proxy", "10.45.0.0/16")]),
        ],
    )
}

#[test]
fn requests() -> Result<()> {
    mend(&Real::requests()?, &[LOWER_CASE_WINS, NO_WILDCARDS])
}

#[test]
fn go() -> Result<()> {
    mend(
        &Real::go()?,
        &[("variable_shadowed", ADDRESS, &[("no_proxy", ADDRESS), ("NO_PROXY", "localhost")])],
    )
}

fn mend(real: &Real, particular: &[Breakage]) -> Result<()> {
    let rig = Rig::new("ebpf")?;
    rig.node.sh(&format!("ip addr add {ADDRESS} dev lo"))?;
    let _proxy = StandIn::answering(&rig.node, "127.0.0.1:3128", Some(403))?;
    let (arrived, arrivals) = std::sync::mpsc::channel();
    let _origin = StandIn::start(&rig.node, &format!("{ADDRESS}:8080"), move |_| {
        arrived.send(()).ok().map(|()| 200)
    })?;
    let hosts = rig.file("hosts", format!("{ADDRESS} {NAME} db\n"))?;
    let fetch = |host: &str, variables: &BTreeMap<String, String>| -> Result<bool> {
        let mut client = rig.command("unshare", &rig.node, CLIENTS)?;
        client
            .args(["--mount", "sh", "-ec", "mount --bind \"$0\" /etc/hosts; exec \"$@\""])
            .arg(&hosts)
            .args(real.words());
        client
            .arg(format!("http://{host}:8080/"))
            .env("http_proxy", "http://127.0.0.1:3128")
            .envs(variables)
            .output()?;
        Ok(arrivals.try_recv().is_ok())
    };
    let mut agent = rig.agent("--proxy 3128 --service-cidr 10.45.0.0/16")?;
    for (index, (cause, host, lists)) in GENERAL.iter().chain(particular).enumerate() {
        let mut variables: BTreeMap<_, _> =
            lists.iter().map(|(name, list)| ((*name).to_owned(), (*list).to_owned())).collect();
        assert!(!fetch(host, &variables)?, "{lists:?} breaks nothing");
        let finding = eventually(|| agent.findings()?.get(index).cloned().context("no finding"))?;
        let diagnosis = &finding["diagnosis"];
        assert_eq!(
            (&diagnosis["cause"], &diagnosis["client"]),
            (&(*cause).into(), &real.client.name().into()),
            "{lists:?}"
        );
        let changes: Vec<Change> =
            serde_json::from_value(diagnosis["changes"].clone()).context(diagnosis.to_string())?;
        for Change { variable, value } in changes {
            assert!(diagnosis["fix"].as_str().is_some_and(|fix| fix.contains(&variable)));
            variables.insert(variable, value.to_string());
        }
        assert!(fetch(host, &variables)?, "{diagnosis} does not mend {lists:?}");
    }
    assert_eq!(agent.stop()?.len(), GENERAL.len() + particular.len());
    Ok(())
}
