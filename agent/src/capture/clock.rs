//! The clock of the live back ends: the kernel's own monotonic one, which eBPF dates its records by.

use std::fs;
use std::sync::LazyLock;

use jiff::SignedDuration;
use proxywatch_core::traffic::observation::Time;
use rustix::time::{ClockId, clock_gettime};

/// How far this process's time namespace is ahead of the kernel. It cannot change while the
/// namespace has a process.
static NAMESPACE_OFFSET: LazyLock<SignedDuration> =
    LazyLock::new(|| namespace_offset().unwrap_or_default());

/// The present.
pub fn now() -> Time {
    let own = clock_gettime(ClockId::Monotonic);
    let own = SignedDuration::from_secs(own.tv_sec) + SignedDuration::from_nanos(own.tv_nsec);
    own.saturating_sub(*NAMESPACE_OFFSET).try_into().unwrap_or_default()
}

fn namespace_offset() -> Option<SignedDuration> {
    // The file describes the namespace of the process's children, which need not be its own.
    let namespace = |name| fs::read_link(format!("/proc/self/ns/{name}")).ok();
    if namespace("time")? != namespace("time_for_children")? {
        return None;
    }
    let offsets = fs::read_to_string("/proc/self/timens_offsets").ok()?;
    let mut fields = offsets.split_whitespace().skip_while(|&it| it != "monotonic").skip(1);
    let mut number = || fields.next()?.parse().ok();
    Some(SignedDuration::from_secs(number()?) + SignedDuration::from_nanos(number()?))
}
