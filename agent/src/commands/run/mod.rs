//! `proxywatch run`: the agent.

#[cfg(target_os = "linux")]
mod agent;
#[cfg(target_os = "linux")]
mod capture_loop;
#[cfg(target_os = "linux")]
mod cluster_proxies;
#[cfg(target_os = "linux")]
mod resolver;
mod settings;

use super::Definition;

pub use settings::RunSettings;

pub const COMMAND: Definition = Definition {
    name: "run",
    about: "Watch this node",
    flags: settings::FLAGS,
    argument: None,
    examples: &[
        "sudo proxywatch run",
        "sudo proxywatch run --service-cidr 10.96.0.0/12 --pod-cidr 10.244.0.0/16",
        "sudo proxywatch run --proxy proxy.corp.example:3128 --backend netfilter",
    ],
    #[cfg(target_os = "linux")]
    handler: |layers| agent::run(RunSettings::new(layers)?).map(|()| super::Found(false)),
    #[cfg(not(target_os = "linux"))]
    handler: |_| {
        anyhow::bail!(
            "`run` needs Linux; install the chart on the cluster, and use `report` from here"
        )
    },
};
