//! Sets the model against real clients, on generated lists and targets.
//!
//! `CLIENTS_SEED` picks other cases, and `CLIENTS_SCALE` multiplies their number. Above 1, it also
//! gives every program of the closed loop every case. `CLIENTS_ONLY` picks among those programs.

mod closed_loop;
mod evidence;
mod exact_causes;
mod faults;
mod generate;
mod inspection;
mod proxy;
mod real;
mod table;

use std::env;

use anyhow::{Context as _, Result, ensure};
use proxywatch_dialects::{Change, Environment, Route, route};
use rig::recorder::RecordedRequest;

use crate::generate::Case;
use crate::proxy::Proxy;
use crate::real::Real;

#[test]
fn curl_routes_as_modelled() -> Result<()> {
    compare(Real::curl, 300)
}

#[test]
fn wget_routes_as_modelled() -> Result<()> {
    compare(Real::wget, 300)
}

#[test]
fn urllib_routes_as_modelled() -> Result<()> {
    compare(Real::urllib, 80)
}

#[test]
fn requests_routes_as_modelled() -> Result<()> {
    compare(Real::requests, 50)
}

#[test]
fn go_routes_as_modelled() -> Result<()> {
    compare(Real::go, 300)
}

/// A request that goes direct must have nowhere to go.
fn compare(find: fn() -> Result<Real>, cases: u64) -> Result<()> {
    rig::netns::Netns::new()?.enter(|| compare_here(find, cases))
}

/// Runs `cases` cases, and again with its proposed change each one that reached the proxy.
fn compare_here(find: fn() -> Result<Real>, cases: u64) -> Result<()> {
    let (real, proxy) = (find()?, Proxy::start()?);
    let seed = setting("CLIENTS_SEED", 1)?;
    let cases = cases * setting("CLIENTS_SCALE", 1)?;
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut proxied, mut changed, mut failures) = (0, 0, Vec::new());
    for _ in 0..cases {
        let mut case = Case::generate(&mut random, &proxy.url());
        let environment =
            Environment::new(case.variables.iter().map(|(k, v)| format!("{k}={v}")), true);
        let decision = route(real.client, &environment, &case.url.parse()?);
        let went = real.run(&case, &proxy)?;
        if went != decision.route {
            failures.push(format!("{case:?}\n  went {went}, but the model says {decision:?}"));
        } else if went == Route::Proxy {
            proxied += 1;
            let proposal = propose(&real, &case)?;
            if proposal.is_empty() {
                continue;
            }
            changed += 1;
            case.variables
                .extend(proposal.into_iter().map(|it| (it.variable, it.value.to_string())));
            let after = real.run(&case, &proxy)?;
            if after != Route::Direct {
                failures.push(format!("{case:?}\n  went {after} even with the proposed change"));
            }
        }
    }
    println!("{}: {cases} cases, {proxied} proxied, {changed} changed", real.user_agent);
    ensure!(failures.is_empty(), "{} with seed {seed}:\n{}", real.user_agent, failures.join("\n"));
    ensure!((cases / 8..cases * 7 / 8).contains(&proxied), "the cases hardly test both routes");
    ensure!(changed * 10 >= proxied * 9, "too few diagnoses propose a change");
    Ok(())
}

fn propose(real: &Real, case: &Case) -> Result<Vec<Change>> {
    let head = format!("GET {} HTTP/1.1\r\nUser-Agent: {}\r\n\r\n", case.url, real.user_agent);
    let request = RecordedRequest { head, ..RecordedRequest::default() };
    Ok(evidence::diagnose(&request, &case.variables, &[])?.changes)
}

fn setting(name: &str, default: u64) -> Result<u64> {
    env::var(name)
        .map_or(Ok(default), |value| value.parse().with_context(|| format!("reading {name}")))
}
