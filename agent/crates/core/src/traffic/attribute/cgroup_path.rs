//! Reads a pod, a container or a systemd unit out of a cgroup's path.

use proxywatch_dialects::printable;

/// What a cgroup belongs to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CgroupOwner {
    /// The pod's UID; for a static pod, the hash of its manifest.
    pub pod_uid: Option<String>,
    /// The container's id.
    pub container_id: Option<String>,
    /// The systemd unit, unless the cgroup is a pod's.
    pub unit: Option<String>,
}

impl CgroupOwner {
    /// Reads a path as the cgroupfs or the systemd driver writes it, under containerd, CRI-O or
    /// Docker. Where they are nested, as under kind, the innermost counts.
    pub fn of(path: &str) -> Self {
        let mut owner = Self::default();
        for name in path.split('/') {
            if let Some(uid) = pod_uid(name) {
                owner = Self { pod_uid: Some(uid), ..Self::default() };
            }
            // What a pod's container makes below itself is its own business.
            if owner.pod_uid.is_none() || owner.container_id.is_none() {
                owner.container_id = container_id(name).or(owner.container_id);
            }
            if owner.pod_uid.is_none()
                && matches!(name.rsplit_once('.'), Some((_, "service" | "scope")))
            {
                owner.unit = Some(printable(name.as_bytes()));
            }
        }
        owner
    }
}

fn pod_uid(name: &str) -> Option<String> {
    // containerd writes `<slice>:cri-containerd:<id>` when it and the kubelet use different drivers.
    let uid = match name.split_once(".slice") {
        Some((slice, _)) => slice.rsplit_once("-pod")?.1,
        None => name.strip_prefix("pod")?,
    };
    let uid = uid.replace('_', "-");
    let digits = uid.replace('-', "");
    (digits.len() == 32 && digits.bytes().all(|b| b.is_ascii_hexdigit())).then_some(uid)
}

fn container_id(name: &str) -> Option<String> {
    let id = name.strip_suffix(".scope").unwrap_or(name).rsplit(['-', ':']).next()?;
    (id.len() == 64 && id.bytes().all(|b| b.is_ascii_hexdigit())).then(|| id.to_owned())
}

/// A unit's name without the parts that differ from run to run.
pub(super) fn stable_unit_name(unit: &str) -> String {
    let (name, suffix) = unit.rsplit_once('.').unwrap_or((unit, ""));
    if let Some((template, _)) = name.split_once('@') {
        return format!("{template}@.{suffix}");
    }
    if suffix != "scope" && !name.starts_with("run-") {
        return unit.to_owned();
    }
    let generated = |part: &str| {
        part.len() == 8 && part.bytes().all(|b| b.is_ascii_hexdigit())
            || part.bytes().any(|b| b.is_ascii_digit())
    };
    let parts = name.split('-').enumerate().take_while(|(at, part)| *at == 0 || !generated(part));
    format!("{}.{suffix}", parts.map(|(_, part)| part).collect::<Vec<_>>().join("-"))
}

#[cfg(test)]
mod tests {
    use super::{CgroupOwner, stable_unit_name};

    const UID: &str = "0f6c3e1a-7b2d-4c59-9e80-1a2b3c4d5e6f";

    #[test]
    fn every_driver_and_runtime_gives_the_pod_and_container() {
        let (id, slice) = ("ab12".repeat(16), UID.replace('-', "_"));
        let other = "cd34".repeat(16);
        for path in [
            format!("/kubepods/burstable/pod{UID}/{id}"),
            format!("/kubepods/pod{UID}/crio-{id}"),
            format!("/kubepods.slice/kubepods-pod{slice}.slice/cri-containerd-{id}.scope"),
            format!(
                "/kubepods.slice/kubepods-besteffort-pod{slice}.slice/crio-{id}.scope/container"
            ),
            format!(
                "/kubepods.slice/kubepods-pod{slice}.slice/docker-{id}.scope/system.slice/a.service"
            ),
            format!(
                "/system.slice/containerd.service/kubepods-pod{slice}.slice:cri-containerd:{id}"
            ),
            format!(
                "/system.slice/docker-{other}.scope/kubelet-kubepods-pod{slice}.slice/cri-containerd-{id}.scope"
            ),
            format!("/kubepods/pod{UID}/{id}/docker/{other}"),
        ] {
            let want = CgroupOwner {
                pod_uid: Some(UID.into()),
                container_id: Some(id.clone()),
                unit: None,
            };
            assert_eq!(CgroupOwner::of(&path), want, "{path}");
        }
    }

    #[test]
    fn a_host_process_belongs_to_its_innermost_unit() {
        for (path, unit) in [
            ("/system.slice/kubelet.service", Some("kubelet.service")),
            ("/podruntime.slice/podman.service/runtime", Some("podman.service")),
            ("/user.slice/user@1000.service/app.slice/run-u7.scope", Some("run-u7.scope")),
            ("/", None),
        ] {
            assert_eq!(
                CgroupOwner::of(path),
                CgroupOwner { unit: unit.map(Into::into), ..CgroupOwner::default() }
            );
        }
    }

    #[test]
    fn unit_names_lose_their_generated_parts() {
        for (unit, want) in [
            ("session-412.scope", "session.scope"),
            ("session-c1.scope", "session.scope"),
            ("run-r0a1b2c.service", "run.service"),
            ("sshd@3-10.0.0.1:22-10.0.0.9:5122.service", "sshd@.service"),
            ("vte-spawn-deadbeef-12ab-4c59.scope", "vte-spawn.scope"),
            ("rke2-server.service", "rke2-server.service"),
            ("init.scope", "init.scope"),
        ] {
            assert_eq!(stable_unit_name(unit), want);
        }
    }
}
