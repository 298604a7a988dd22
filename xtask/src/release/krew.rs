//! The manifest by which krew installs the kubectl plugin.

use std::path::Path;

use anyhow::Result;
use serde_json::json;
use sha2::{Digest, Sha256};
use xshell::Shell;

use crate::dist::Archive;

/// For these `archives` in `dist`, which the release with this `tag` of the repository at `home` has.
pub(super) fn manifest<'a>(
    sh: &Shell,
    home: &str,
    tag: &str,
    dist: &Path,
    archives: impl Iterator<Item = &'a Archive>,
) -> Result<String> {
    let platform = |archive: &Archive| {
        let (Archive { system, arch, name }, program) = (archive, archive.program());
        let bytes = sh.read_binary_file(dist.join(format!("{name}.tar.gz")))?;
        Ok(json!({
            "selector": {"matchLabels": {"os": system, "arch": arch.package_name()}},
            "uri": format!("{home}/releases/download/{tag}/{name}.tar.gz"),
            "sha256": format!("{:x}", Sha256::digest(bytes)),
            "files": ([program, "LICENSE-*"].map(|it| json!({"from": format!("{name}/{it}"), "to": "."}))),
            "bin": program,
        }))
    };
    // JSON is YAML too.
    let manifest = json!({
        "apiVersion": "krew.googlecontainertools.github.com/v1alpha2",
        "kind": "Plugin",
        "metadata": {"name": "proxywatch"},
        "spec": {
            "version": tag,
            "homepage": home,
            "shortDescription": "Show proxy faults, and what to change",
            "description": "Shows the traffic that wrongly uses or skips a proxy, grouped by the thing to edit.",
            "caveats": "Without the proxywatch chart in the cluster, it only predicts from the pod specs.",
            "platforms": archives.map(platform).collect::<Result<Vec<_>>>()?,
        },
    });
    Ok(format!("{manifest:#}\n"))
}
