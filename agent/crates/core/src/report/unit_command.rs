//! The line for a shell that changes a systemd unit's variables, wherever the unit has them.

use proxywatch_dialects::Change;

use crate::diagnostic::{DIGEST_LENGTH, Digests};
use crate::shell::line;

const SCRIPT: &str = include_str!("edit_unit.sh");

/// `None` unless each variable is known to have had one value in all that was seen.
pub(super) fn of(unit: &str, changes: &[&Change], digests: &Digests) -> Option<String> {
    let is_of_name = |c: char| c.is_ascii_alphanumeric() || ":-_.@".contains(c);
    if !unit.starts_with(|c: char| c.is_ascii_alphanumeric()) || !unit.chars().all(is_of_name) {
        return None;
    }
    // Unless Docker is set up otherwise, its restart stops every container.
    if unit.contains("docker") && !unit.starts_with("cri-") {
        return None;
    }
    let steps = SCRIPT.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
    let mut words = ["sudo", "sh", "-efc", &steps.collect::<Vec<_>>().join(" "), unit]
        .map(String::from)
        .to_vec();
    for Change { variable, value } in changes {
        let had = digests.get(variable).filter(|digest| digest.len() == DIGEST_LENGTH)?;
        // A unit and an environment file would each need these written in another way.
        let needs_escape = value.contains(['%', '$', '"', '\'', '\\', ' ']);
        let is_digest = had.bytes().all(|b| b.is_ascii_hexdigit());
        words.push((is_digest && !needs_escape).then(|| format!("{had}:{variable}={value}"))?);
    }
    Some(line(words))
}

#[cfg(test)]
mod tests {
    use super::{Change, DIGEST_LENGTH, of};

    #[test]
    fn no_command_restarts_docker() {
        let change = Change { variable: "NO_PROXY".into(), value: "a".into() };
        let digests = [("NO_PROXY".into(), "0".repeat(DIGEST_LENGTH))].into();
        let has_command = |unit| of(unit, &[&change], &digests).is_some();
        assert!(has_command("containerd.service") && has_command("cri-docker.service"));
        assert!(!has_command("docker.service") && !has_command("snap.docker.dockerd.service"));
    }
}
