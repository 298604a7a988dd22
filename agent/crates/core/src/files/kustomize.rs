//! Recognises kustomize's patches, which hold only a part of an object.

use std::path::{Component, Path, PathBuf};

use super::yaml::YamlNode;

pub(super) const IS_A_PATCH: &str =
    "it is a patch, and its base has the rest; pipe `kubectl kustomize` into `proxywatch check -`";

/// The files that the kustomization `root`, at `path`, takes for patches.
pub(super) fn patch_files(root: &YamlNode, path: &str) -> Vec<PathBuf> {
    let lists = ["patches", "patchesStrategicMerge", "patchesJson6902"];
    let entries = lists.into_iter().flat_map(|key| root.items_at(&[key]));
    let names = entries.filter_map(|entry| entry.text().or_else(|| entry.text_at(&["path"])));
    names.map(|name| normalised(&Path::new(path).with_file_name(name))).collect()
}

/// `path` without `.` and `..`.
pub(super) fn normalised(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        if part != Component::ParentDir || plain.file_name().is_none() || !plain.pop() {
            plain.push(part);
        }
    }
    plain
}

/// Whether `object` is a workload that the API server would refuse as it stands, for want of both a
/// selector and the image of `container`.
pub(super) fn is_partial(object: &YamlNode, container: &YamlNode) -> bool {
    const WORKLOADS: [&str; 5] = ["CronJob", "DaemonSet", "Deployment", "Job", "StatefulSet"];
    object.text_at(&["kind"]).is_some_and(|kind| WORKLOADS.contains(&kind))
        && object.at(&["spec", "selector"]).is_none()
        && container.get("image").is_none()
}

/// Whether `node` changes something that is written elsewhere: a JSON patch, or a generator that merges.
pub(super) fn changes_another(node: &YamlNode) -> bool {
    node.get("op").and(node.get("path")).is_some() || node.text_at(&["behavior"]) == Some("merge")
}
