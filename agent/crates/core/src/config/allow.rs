//! Reads allow rules.

use crate::traffic::classify::{AllowRule, Pattern};
use crate::traffic::proxies::Proxy;
use anyhow::{Context, Result, anyhow, bail, ensure};
use proxywatch_dialects::{Fault, Host, printable};
use serde_json::Value;

use super::Mapping;
use super::values::{self, parse_list};

/// The rules of a config file. `proxies` is `None` for a command that watches none.
pub fn rules(value: Value, proxies: Option<&[Proxy]>) -> Result<Vec<AllowRule>> {
    each(value, |value| for_all_senders(rule(value)?, proxies))
}

/// The rules of one pod, which may cover all that it does.
pub(super) fn rules_of_pod(value: Value) -> Result<Vec<AllowRule>> {
    each(value, rule)
}

fn each(value: Value, read: impl Fn(Value) -> Result<AllowRule>) -> Result<Vec<AllowRule>> {
    let rules = match value {
        Value::Array(rules) => rules,
        rule => vec![rule],
    };
    let numbered = rules.into_iter().zip(1..).filter(|(rule, _)| !rule.is_null());
    numbered
        .map(|(value, number)| read(value).with_context(|| format!("allow rule {number}")))
        .collect()
}

fn rule(value: Value) -> Result<AllowRule> {
    let mut keys =
        Mapping::new(value, &["reason", "fault", "source", "target", "kind", "proxy", "expires"])?;
    let empty = keys.empty_key().filter(|key| !["expires", "reason"].contains(key));
    let source = Mapping::new(keys.take("source"), &["process", "namespace", "workload"])
        .context("source")?;
    // An unset template variable must not widen the rule.
    if let Some(key) = empty.or_else(|| source.empty_key()) {
        bail!("`{key}` is empty, and would match everything; give it a value or remove it");
    }
    let date =
        |text: &str| text.parse().map_err(|_| anyhow!("not a date; write one as 2027-01-31"));
    // A process's name may have a space in it.
    let processes = source.texts("process")?;
    let processes = processes
        .iter()
        .flat_map(|text| text.split(','))
        .map(str::trim)
        .filter(|name| !name.is_empty());
    let rule = AllowRule {
        reason: printable(keys.texts("reason")?.join(" ").as_bytes()),
        faults: parse_list(&keys.texts("fault")?, "fault", values::choice)?,
        processes: processes.map(str::to_owned).collect(),
        namespaces: parse_list(&source.texts("namespace")?, "namespace", values::text)?,
        workloads: parse_list(&source.texts("workload")?, "workload", values::parsed)?,
        targets: parse_list(&keys.texts("target")?, "target", target)?,
        kinds: parse_list(&keys.texts("kind")?, "kind", values::choice)?,
        proxies: parse_list(&keys.texts("proxy")?, "proxy", values::proxy)?,
        expires: match parse_list(&keys.texts("expires")?, "expires", date)?[..] {
            [] => None,
            [date] => Some(date),
            _ => bail!("`expires` takes one date"),
        },
    };
    ensure!(!rule.reason.is_empty(), "it has no `reason`; say why this traffic is fine");
    Ok(rule)
}

fn for_all_senders(rule: AllowRule, watched: Option<&[Proxy]>) -> Result<AllowRule> {
    let matches_all = AllowRule {
        reason: rule.reason.clone(),
        // To allow every bypass or every proxy failure is to choose which faults are watched.
        faults: if rule.faults.contains(&Fault::Misroute) {
            rule.faults.clone()
        } else {
            Vec::new()
        },
        expires: rule.expires,
        ..AllowRule::default()
    };
    ensure!(
        rule != matches_all,
        "it would allow everything; give it a source, target, kind or proxy"
    );
    if let Some(name) = rule
        .proxies
        .iter()
        .find(|p| matches!(p, Proxy::Named(..)) && watched.is_some_and(|all| !all.contains(p)))
    {
        bail!(
            "{name} is not among the watched proxies; add it to `proxy`, or give a port or an address"
        );
    }
    Ok(rule)
}

/// A range, a suffix or a host, the last two with an optional port.
fn target(text: &str) -> Result<(Pattern, Option<u16>)> {
    if let Ok(pattern) = text.parse() {
        return Ok((pattern, None));
    }
    ensure!(!text.contains('/') || text.contains("://"), "not a range; write one as 10.96.0.0/12");
    Ok(match values::host_and_port(text.trim_start_matches(['*', '.']))? {
        (Host::Address(address), port) => (Pattern::Range(address.into()), port),
        (name, port) => (Pattern::Domain(name.to_string()), port),
    })
}
