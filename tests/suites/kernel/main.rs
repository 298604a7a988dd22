//! The built agent on the running kernel, seen from outside.

/// Runs each of these functions as a test on every back end.
macro_rules! on_every_backend {
    ($($test:ident),* $(,)?) => {
        mod ebpf {
            $(#[test] fn $test() -> anyhow::Result<()> { super::$test(&rig::Rig::new("ebpf")?) })*
        }
        mod netfilter {
            $(#[test] fn $test() -> anyhow::Result<()> { super::$test(&rig::Rig::new("netfilter")?) })*
        }
    };
}

/// The same, and again with the rules that netfilter uses on an old kernel.
macro_rules! on_every_backend_and_old_netfilter {
    ($($test:ident),* $(,)?) => {
        on_every_backend!($($test),*);
        mod old_netfilter {
            $(#[test] fn $test() -> anyhow::Result<()> { super::$test(&rig::Rig::posing_as_old("netfilter")?) })*
        }
    };
}

mod advice;
mod attribution;
mod bystanders;
mod captures;
mod certificates;
mod clocks;
mod conversations;
mod diagnosis;
mod endpoints;
mod fallback;
mod fault_outlets;
mod finding_proxies;
mod hidden_faults;
mod incidents;
mod lifecycle;
mod limits;
mod long_bodies;
mod long_lists;
mod look_alikes;
mod node;
mod proxy_failures;
mod real_proxies;
mod secrets;
mod sick_proxies;
mod stress;
mod untold;

const MISROUTED: &str = r#"requests_total{verdict="misrouted"}"#;
const EXTERNAL: &str = r#"requests_total{verdict="external"}"#;
const ALLOWED: &str = r#"requests_total{verdict="allowed"}"#;
const UNREADABLE: &str = "unreadable_connections_total";
const LOST: &str = "events_lost_total";

/// A proxy on the node's loopback, and a cluster.
const USUAL: &str = "--proxy 127.0.0.1:3128 --service-cidr 10.45.0.0/16 --pod-cidr 10.44.0.0/16";
const LOCAL_PROXY: &str = "127.0.0.1:3128";

fn outcome(name: &str) -> String {
    format!(r#"misrouted_requests_total{{outcome="{name}"}}"#)
}

fn unreadable(reason: &str) -> String {
    format!(r#"{UNREADABLE}{{reason="{reason}"}}"#)
}
