//! The chart and the built image on real Kubernetes, scraped by real Prometheus.
//!
//! One lab serves all scenarios, which run in order. Arguments pick those whose names hold one.

mod agent;
mod company;
mod lab;
mod objects;
mod prometheus;
mod scenarios;
mod second_node;

use std::process::ExitCode;
use std::time::Instant;

use agent::Agent;
use anyhow::Result;
use lab::Lab;

fn main() -> Result<ExitCode> {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let chosen = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));
    let start = Instant::now();
    let lab = Lab::up()?;
    let mut agent = Agent::install(&lab)?;

    let (mut passed, mut failed) = (0, 0);
    for (name, scenario) in scenarios::ALL.iter().filter(|(name, _)| chosen(name)) {
        let start = Instant::now();
        match scenario(&lab, &mut agent) {
            Ok(()) => {
                println!("test {name} ... ok ({:.0?})", start.elapsed());
                passed += 1;
            }
            Err(error) => {
                println!("test {name} ... FAILED\n{error:#}\n{}", agent.last_words());
                failed += 1;
                // Left stopped, it would fail every scenario that follows.
                if lab.run(&["status"]).is_err() {
                    lab.run(&["stop", "apiserver"])?;
                    lab.start_api_server(&[])?;
                }
            }
        }
    }
    println!("{passed} passed, {failed} failed, in {:.0?}", start.elapsed());
    if failed > 0 {
        println!("the lab's logs are in {}", lab.keep_logs().display());
    }
    Ok(if failed == 0 && passed > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
