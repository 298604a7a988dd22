//! The lines for a shell that make an item's changes. Every word from the cluster is quoted, and
//! none can be taken for a flag.

use std::collections::{BTreeMap, BTreeSet};

use proxywatch_dialects::{Change, printable};
use serde_json::json;

use super::containers::Containers;
use super::edit::EditTarget;
use super::item::{Affected, Item};
use crate::cluster::{ObjectKind, ObjectName, Workload};

/// The kinds whose pods `kubectl rollout restart` replaces.
const RESTARTABLE: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

/// None, if a part of the change has to be made by hand. A JVM's options are such a part.
pub(super) fn of(item: &Item, containers: &Containers<'_>, kubectl: &[String]) -> Vec<String> {
    let changes: Vec<_> = item.changes.iter().collect();
    if changes.is_empty() || changes.iter().any(|change| change.variable.starts_with("-D")) {
        return Vec::new();
    }
    let object = |kind, name: &String| ObjectName { kind, name: name.clone() };
    let commands =
        match &item.edit {
            EditTarget::ConfigMap { namespace, name } => Kubectl { start: kubectl, namespace }
                .edit(&object(ObjectKind::ConfigMap, name), item, containers),
            EditTarget::Secret { namespace, name } => Kubectl { start: kubectl, namespace }.edit(
                &object(ObjectKind::Secret, name),
                item,
                containers,
            ),
            EditTarget::Workload { namespace, name, container } => {
                Kubectl { start: kubectl, namespace }
                    .set_env(name, container.as_deref(), &changes)
                    .map(|it| vec![it])
            }
            EditTarget::Unit { name } => drop_in(name, &changes),
            EditTarget::StaticPod { .. }
            | EditTarget::Process { .. }
            | EditTarget::Proxy { .. } => None,
        };
    commands.unwrap_or_default()
}

fn line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted = |word: &str| {
        let word = printable(word.as_bytes());
        let is_plain = !word.is_empty()
            && word.chars().all(|c| c.is_ascii_alphanumeric() || ",.-_:/=@".contains(c));
        if is_plain { word } else { format!("'{}'", word.replace('\'', r"'\''")) }
    };
    words.into_iter().map(|word| quoted(word.as_ref())).collect::<Vec<_>>().join(" ")
}

struct Kubectl<'a> {
    start: &'a [String],
    namespace: &'a str,
}

impl Kubectl<'_> {
    fn run(&self, words: impl IntoIterator<Item = String>) -> String {
        let namespace = format!("--namespace={}", self.namespace);
        line(self.start.iter().cloned().chain([namespace]).chain(words))
    }

    /// Patches `object`, and replaces the pods. A variable that a container does not take from the
    /// object is set in that container.
    fn edit(
        &self,
        object: &ObjectName,
        item: &Item,
        containers: &Containers<'_>,
    ) -> Option<Vec<String>> {
        let (mut data, mut settings, mut restarts) = (BTreeMap::new(), Vec::new(), BTreeSet::new());
        for Affected { workload, container, name, .. } in &item.affected {
            let spec = name.as_ref().and_then(|name| containers.specs_of(name).next());
            let mut elsewhere = Vec::new();
            for change in &item.changes {
                match spec.map_or(Some(&*change.variable), |it| it.key_in(object, &change.variable))
                {
                    Some(key) => drop(data.insert(key, &*change.value)),
                    None => elsewhere.push(change),
                }
            }
            if !elsewhere.is_empty() {
                settings.push(self.set_env(workload, container.as_deref(), &elsewhere)?);
            } else if spec.is_some() {
                restarts.extend(reference(workload, &RESTARTABLE));
            }
        }
        let (kind, patch) = match object.kind {
            ObjectKind::ConfigMap => ("configmap", json!({"data": data})),
            ObjectKind::Secret => ("secret", json!({"stringData": data})),
        };
        let patch = [
            "patch".into(),
            format!("{kind}/{}", object.name),
            "--type=merge".into(),
            "--patch".into(),
            patch.to_string(),
        ];
        let patch = (!data.is_empty()).then(|| self.run(patch));
        let restart = (!restarts.is_empty())
            .then(|| self.run(["rollout".into(), "restart".into()].into_iter().chain(restarts)));
        Some(patch.into_iter().chain(settings).chain(restart).collect())
    }

    /// `None` for a workload whose template cannot be changed.
    fn set_env(
        &self,
        workload: &Workload,
        container: Option<&str>,
        changes: &[&Change],
    ) -> Option<String> {
        let workload =
            reference(workload, &RESTARTABLE).or_else(|| reference(workload, &["CronJob"]))?;
        let container = container.map(|name| format!("--containers={name}"));
        let values = changes.iter().map(|change| format!("{}={}", change.variable, change.value));
        Some(
            self.run(
                ["set".into(), "env".into(), workload].into_iter().chain(container).chain(values),
            ),
        )
    }
}

/// How kubectl names `workload`, if it is of one of these `kinds`.
fn reference(workload: &Workload, kinds: &[&str]) -> Option<String> {
    match workload {
        Workload::Object { kind, name } if kinds.contains(&kind.as_str()) => {
            Some(format!("{}/{name}", kind.to_ascii_lowercase()))
        }
        _ => None,
    }
}

/// The file is appended to, since a later assignment wins, and its name sorts last.
fn drop_in(unit: &str, changes: &[&Change]) -> Option<Vec<String>> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || ":-_.\\@".contains(c);
    if !unit.starts_with(|c: char| c.is_ascii_alphanumeric()) || !unit.chars().all(is_allowed) {
        return None;
    }
    let folder = format!("/etc/systemd/system/{unit}.d");
    let assignment = |Change { variable, value }: &&Change| {
        let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%");
        format!("Environment=\"{variable}={value}\"")
    };
    let text = ["printf", r"%s\n", "[Service]"]
        .map(String::from)
        .into_iter()
        .chain(changes.iter().map(assignment));
    Some(vec![
        line(["sudo", "mkdir", "-p", &folder]),
        format!(
            "{} | {}",
            line(text),
            line(["sudo", "tee", "-a", &format!("{folder}/zz-proxy.conf")])
        ),
        "sudo systemctl daemon-reload".to_owned(),
        line(["sudo", "systemctl", "restart", unit]),
    ])
}
