//! The lines for a shell that make an item's changes. Every word from the cluster is quoted, and
//! none can be taken for a flag.

use std::collections::{BTreeMap, BTreeSet};

use proxywatch_dialects::{Change, is_property, printable};
use serde_json::json;

use super::containers::Containers;
use crate::cluster::{ObjectKind, ObjectName, Workload};
use crate::diagnostic::{Affected, Item, Owner};

/// The kinds whose pods `kubectl rollout restart` replaces.
const RESTARTABLE: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

/// None, if a part of the change has to be made by hand. A JVM's options are such a part.
pub(super) fn of(item: &Item, containers: &Containers<'_>, kubectl: &[String]) -> Vec<String> {
    let changes = item.changes();
    let changes: Vec<_> = changes.iter().collect();
    if changes.is_empty() || changes.iter().any(|change| is_property(&change.variable)) {
        return Vec::new();
    }
    let commands = match &item.owner {
        Owner::ConfigMap { namespace, name } => {
            Kubectl { start: kubectl, namespace }.patch(name, item, &changes, containers)
        }
        Owner::Workload { namespace, name, container } => {
            let kubectl = Kubectl { start: kubectl, namespace };
            kubectl.set_env(name, container.as_deref(), &changes).map(|it| vec![it])
        }
        Owner::Unit { name } => drop_in(name, &changes),
        _ => None,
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
    /// The words of a `command`, and then the `rest`.
    fn run(&self, command: &[&str], rest: impl IntoIterator<Item = String>) -> String {
        let namespace = format!("--namespace={}", self.namespace);
        let command = command.iter().map(ToString::to_string);
        line(self.start.iter().cloned().chain([namespace]).chain(command).chain(rest))
    }

    /// Patches a `ConfigMap`, and replaces the pods. A variable that a container does not take from
    /// it is set in that container.
    fn patch(
        &self,
        name: &str,
        item: &Item,
        changes: &[&Change],
        containers: &Containers<'_>,
    ) -> Option<Vec<String>> {
        let object = &ObjectName { kind: ObjectKind::ConfigMap, name: name.to_owned() };
        let (mut data, mut settings, mut restarts) = (BTreeMap::new(), Vec::new(), BTreeSet::new());
        for affected @ Affected { workload, container, .. } in &item.affected {
            let (spec, mut elsewhere) = (containers.spec_of(affected), Vec::new());
            for &change in changes {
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
        let command = ["patch", &format!("configmap/{name}"), "--type=merge", "--patch"];
        let patch =
            (!data.is_empty()).then(|| self.run(&command, [json!({"data": data}).to_string()]));
        let restart = (!restarts.is_empty()).then(|| self.run(&["rollout", "restart"], restarts));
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
        Some(self.run(&["set", "env", &workload], container.into_iter().chain(values)))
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
    let printf = ["printf", r"%s\n", "[Service]"].map(String::from);
    let text = line(printf.into_iter().chain(changes.iter().map(assignment)));
    Some(vec![
        line(["sudo", "mkdir", "-p", &folder]),
        format!("{text} | {}", line(["sudo", "tee", "-a", &format!("{folder}/zz-proxy.conf")])),
        "sudo systemctl daemon-reload".to_owned(),
        line(["sudo", "systemctl", "restart", unit]),
    ])
}
