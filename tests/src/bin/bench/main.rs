//! What watching costs: no watcher, proxywatch, tcpdump and tshark, in interleaved rounds.

mod churn;
mod cluster;
mod commands;
mod figures;
mod footprint;
mod load;
mod lookups;
mod memory;
mod replay;
mod traffic;
mod watcher;

use anyhow::Result;

/// The proxy that every watcher is told about.
const PROXY: &str = "127.0.0.1:3128";

type Part = fn() -> Result<()>;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match &arguments[..] {
        [role, bytes, address] if role == "load" => return load::generate(bytes, address),
        [role, variants] if role == "starter" => return churn::start_all(variants.parse()?),
        _ => {}
    }
    let cpuinfo = std::fs::read_to_string("/proc/cpuinfo")?;
    let model =
        cpuinfo.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(": ")?.1));
    let (cores, kernel) = (std::thread::available_parallelism()?, rustix::system::uname());
    println!(
        "{}, {cores} cores, Linux {}",
        model.unwrap_or("unknown processor"),
        kernel.release().to_string_lossy()
    );
    let parts: [(&str, Part); 11] = [
        ("traffic", traffic::run),
        ("traffic-quick", traffic::quick),
        ("footprint", footprint::run),
        ("memory", memory::run),
        ("lookups", lookups::run),
        ("churn", churn::run),
        ("scaling", footprint::scaling),
        ("replay", replay::run),
        ("check", commands::check),
        ("audit", commands::audit),
        ("report", commands::report),
    ];
    let chosen = parts.iter().filter(|(name, _)| {
        (arguments.is_empty() && *name != "traffic-quick")
            || arguments.iter().any(|argument| argument == name)
    });
    chosen.into_iter().try_for_each(|(_, part)| part())
}
