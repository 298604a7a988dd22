//! Whatever a cgroup is called, what is read from its path is well-formed and safe to print.

use proxywatch_core::cluster::Pods;
use proxywatch_core::traffic::attribute::{CgroupOwner, of_process};

pub fn check(data: &[u8]) {
    let source =
        of_process(CgroupOwner::of(&String::from_utf8_lossy(data)), None, None, &Pods::default());
    for id in source.pod_uid.iter().chain(&source.container_id) {
        assert!(id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-'), "{id:?}");
    }
    let workload = source.workload.map(|workload| workload.to_string());
    assert!(!source.unit.iter().chain(&workload).any(|name| name.contains(char::is_control)));
}
