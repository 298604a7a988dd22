//! Takes from YAML and JSON the containers, the objects that give them variables, and fragments.

use std::collections::BTreeMap;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use proxywatch_dialects::{is_proxy_setting, printable};

use super::fragments::{Consumer, Fragment};
use super::kustomize::{self, IS_A_PATCH};
use super::text::{Broken, mentions_proxy};
use super::yaml::{self, YamlNode};
use crate::cluster::{
    ConfigMapData, ContainerParts, ContainerSpec, Loopback, ObjectKind, ObjectName, PodTraits,
    ProbeKind, SpecValue, SpecVariable, VariablesFrom, Workload,
};
use crate::config::PodRules;
use crate::paths::base_name;

const COMMANDS: [(ProbeKind, &[&str]); 5] = [
    (ProbeKind::Liveness, &["livenessProbe", "exec", "command"]),
    (ProbeKind::Readiness, &["readinessProbe", "exec", "command"]),
    (ProbeKind::Startup, &["startupProbe", "exec", "command"]),
    (ProbeKind::PostStart, &["lifecycle", "postStart", "exec", "command"]),
    (ProbeKind::PreStop, &["lifecycle", "preStop", "exec", "command"]),
];

/// What a file of manifests holds.
#[derive(Debug, Default)]
pub struct Manifests {
    pub documents: usize,
    pub(super) fragments: Vec<Fragment>,
    /// The files that it names as patches.
    pub patch_files: Vec<PathBuf>,
    pub containers: Vec<WrittenContainer>,
    pub objects: Vec<WrittenObject>,
    /// The documents that could not be read, and the settings that could not be placed.
    pub not_read: Vec<Broken>,
}

/// A container of a workload.
#[derive(Debug)]
pub struct WrittenContainer {
    pub namespace: Option<String>,
    pub workload: Workload,
    pub line: usize,
    pub spec: ContainerSpec,
    /// Whether its object shows by itself that it is a patch.
    pub is_partial: bool,
    /// The line of each proxy setting in its `env`, and of each probe.
    pub lines: BTreeMap<String, usize>,
}

/// A `ConfigMap` or a Secret.
#[derive(Debug)]
pub struct WrittenObject {
    pub namespace: Option<String>,
    pub name: ObjectName,
    pub data: ConfigMapData,
    /// The line of each key.
    pub lines: BTreeMap<String, usize>,
}

/// One document that is being searched.
struct Search<'a> {
    object: &'a YamlNode,
    owner: (Option<String>, Workload),
    consumer: Consumer,
    /// The first line whose text has a proxy setting that cannot be read.
    stray: Option<usize>,
    /// How many texts that hold YAML it is inside.
    depth: usize,
    /// Those of the pod whose spec comes next.
    rules: PodRules,
}

impl Manifests {
    /// Reads the file at `path`, whose `text` has Unix line ends.
    pub fn read(path: &str, text: &str) -> Self {
        let mut all = Self::default();
        for document in yaml::documents(text) {
            match document {
                Ok(root) => all.add_document(&root, path),
                Err(broken) => all.not_read.push(broken),
            }
        }
        let is_template = text.lines().any(|line| line.contains("{{-") || line.contains("{{ "));
        if let Some(first) = all.not_read.first_mut().filter(|_| is_template) {
            first.reason += "; if this is a template, check the output of `helm template`";
            all.not_read.truncate(1);
        }
        all
    }

    /// Drops what cannot bear on a proxy setting, and returns whether anything is left.
    pub fn slim(&mut self, may_have_setting: bool) -> bool {
        /// A longer value of several lines is a file, and no variable.
        const MAX_LINES_BYTES: usize = 4096;
        self.containers.retain(|it| may_have_setting || it.spec.objects().next().is_some());
        self.containers.shrink_to_fit();
        for object in &mut self.objects {
            object.data.retain(|key, it| {
                is_proxy_setting(key) || it.len() <= MAX_LINES_BYTES || !it.trim().contains('\n')
            });
        }
        self.objects.shrink_to_fit();
        self.containers.len() + self.objects.len() + self.fragments.len() + self.patch_files.len()
            > 0
    }

    fn add_document(&mut self, root: &YamlNode, path: &str) {
        let earlier = self.fragments.len();
        self.patch_files.extend(kustomize::patch_files(root, path));
        self.add(root, path);
        // In a pipeline or a chart, one level may add to another's variables.
        let own = &mut self.fragments[earlier..];
        if own.iter().any(|it| it.has_list() && !it.has_proxy()) {
            for fragment in own.iter_mut().filter(|it| it.has_proxy() && !it.has_list()) {
                fragment
                    .is_partial_because
                    .get_or_insert("its list may be in another part of the file");
            }
        }
    }

    fn add(&mut self, object: &YamlNode, path: &str) {
        let kind = object.text_at(&["kind"]).unwrap_or_default();
        if kind.ends_with("List") || object.items().any(|item| item.get("kind").is_some()) {
            return object
                .items_at(&["items"])
                .chain(object.items())
                .for_each(|it| self.add(it, path));
        }
        self.documents += usize::from(object.children().next().is_some());
        let metadata = |key| object.text_at(&["metadata", key]).filter(|text| !text.is_empty());
        let name = shown(metadata("name").or(metadata("generateName")).unwrap_or_default());
        let namespace = metadata("namespace").map(shown);
        match kind {
            "ConfigMap" => self.add_object(object, ObjectKind::ConfigMap, name, namespace),
            "Secret" => self.add_object(object, ObjectKind::Secret, name, namespace),
            "SealedSecret" => {
                let keys = object.at(&["spec", "encryptedData"]).map(YamlNode::entries);
                let keys = keys.into_iter().flatten().map(|(key, _)| key);
                let sealed = keys.filter(|key| key.text().is_some_and(is_proxy_setting));
                self.not_read
                    .extend(sealed.map(|key| Broken::at(key.line, "its value is encrypted")));
            }
            // It describes settings, and has none.
            "CustomResourceDefinition" => {}
            _ => {
                let consumer = consumer_of(object, path);
                let kind = if kind.is_empty() { "object".to_owned() } else { shown(kind) };
                let owner = (namespace, Workload::object(&kind, &name));
                let mut search = Search {
                    object,
                    owner,
                    consumer,
                    stray: None,
                    depth: 0,
                    rules: PodRules::default(),
                };
                self.search(object, &mut search, None);
                let reason =
                    "a proxy setting is inside a script, a patch or other text, which is not read";
                self.not_read.extend(search.stray.map(|line| Broken::at(line, reason)));
            }
        }
    }

    fn add_object(
        &mut self,
        object: &YamlNode,
        kind: ObjectKind,
        name: String,
        namespace: Option<String>,
    ) {
        let (mut data, mut lines) = (ConfigMapData::new(), BTreeMap::new());
        for field in ["data", "stringData"] {
            for (key, value) in object.get(field).map(YamlNode::entries).unwrap_or_default() {
                let (name, mut text) = (key.text().unwrap_or_default(), text_of(value));
                if (kind, field) == (ObjectKind::Secret, "data") {
                    let Ok(bytes) = BASE64_STANDARD.decode(text.replace(['\n', '\r'], "")) else {
                        let reason = "a value of a Secret's data is not base64";
                        self.not_read.push(Broken::at(key.line, reason));
                        return;
                    };
                    text = String::from_utf8_lossy(&bytes).into_owned();
                }
                if !is_proxy_setting(name) && text.contains(['=', ':']) && mentions_proxy(&text) {
                    let reason =
                        "a file inside this object has a proxy setting; check it by itself";
                    self.not_read.push(Broken::at(key.line, reason));
                }
                data.insert(name.to_owned(), text);
                lines.insert(name.to_owned(), key.line);
            }
        }
        self.objects.push(WrittenObject {
            namespace,
            name: ObjectName { kind, name },
            data,
            lines,
        });
    }

    /// Any kind may hold the spec of a pod, so that is known by its shape. `partial` says why what is
    /// below `node` holds only a part of the settings, if it does.
    fn search(&mut self, node: &YamlNode, search: &mut Search<'_>, partial: Option<&'static str>) {
        let is_pod = |it: &YamlNode| {
            it.items_at(&["containers"]).any(|it| it.children().next().is_some())
                && search.object.get("kind").is_some()
        };
        if is_pod(node) {
            return self.add_pod(node, search);
        }
        if node.get("spec").is_some_and(is_pod) {
            search.rules =
                PodRules::parse(node.text_at(&["metadata", "annotations", PodRules::ANNOTATION]));
        }
        let has_file = ["env_file", "envFrom", "envs"].iter().any(|key| {
            node.get(key).is_some_and(|it| it.text().is_some() || it.children().next().is_some())
        });
        let partial = partial.or(kustomize::changes_another(node).then_some(IS_A_PATCH));
        let fragment = Fragment::of(node, search.consumer);
        // These repeat the spec, or only describe it.
        let repeats = ["metadata", "status"].map(|key| node.get(key).map(std::ptr::from_ref));
        let is_new = |it: &&YamlNode| {
            !repeats.contains(&Some(std::ptr::from_ref(*it)))
                && fragment.as_ref().is_none_or(|fragment| !fragment.has_line(it.line))
        };
        for child in node.children().filter(is_new) {
            let Some(text) = child.text() else {
                self.search(
                    child,
                    search,
                    partial.or(has_file
                        .then_some("a file or an object beside it may have further settings")),
                );
                continue;
            };
            let is_values = ["values", "valuesContent"]
                .iter()
                .any(|key| node.get(key).is_some_and(|it| std::ptr::eq(it, child)));
            match is_values.then(|| yaml::embedded(child)).flatten() {
                Some(values) if search.depth == 0 => {
                    search.depth += 1;
                    self.search(&values, search, partial);
                    search.depth -= 1;
                }
                _ if text.contains(['=', ':']) && mentions_proxy(text) => {
                    search.stray.get_or_insert(child.line);
                }
                _ => {}
            }
        }
        self.fragments.extend(fragment.map(|it| it.partial_because(partial)));
    }

    fn add_pod(&mut self, pod: &YamlNode, search: &mut Search<'_>) {
        let rules = std::mem::take(&mut search.rules);
        let (namespace, workload) = &search.owner;
        let containers: Vec<_> =
            pod.items_at(&["initContainers"]).chain(pod.items_at(&["containers"])).collect();
        let ports = containers.iter().flat_map(|container| container.items_at(&["ports"]));
        let ports = ports.filter_map(|port| port.text_at(&["containerPort"])?.parse().ok());
        let is_sidecar = |it: &YamlNode| it.text_at(&["restartPolicy"]) == Some("Always");
        let has_sidecar = pod.items_at(&["containers"]).nth(1).is_some()
            || pod.items_at(&["initContainers"]).any(is_sidecar);
        let is_false =
            |key| pod.get(key).is_some_and(|it| it.text().is_some() && !is_true(Some(it)));
        let traits = PodTraits::new(
            Loopback::new(is_true(pod.get("hostNetwork")), has_sidecar, ports),
            pod.text_at(&["serviceAccountName"])
                .filter(|_| !is_false("automountServiceAccountToken")),
        );
        let traits = PodTraits { rules, ..traits };
        for container in containers {
            let env = || container.items_at(&["env"]);
            let line_of = |entry: &YamlNode| {
                let name = entry.text_at(&["name"]).filter(|name| is_proxy_setting(name))?;
                Some((name.to_owned(), entry.line))
            };
            if let Some(odd) = container.get("env").filter(|env| !env.entries().is_empty()) {
                self.not_read.push(Broken::at(odd.line, "env must be a list of names and values"));
            }
            let probes =
                || COMMANDS.iter().filter_map(|(kind, path)| Some((*kind, container.at(path)?)));
            let written = ContainerParts {
                name: shown(container.text_at(&["name"]).unwrap_or_default()),
                image: container.text_at(&["image"]).unwrap_or_default().to_owned(),
                command: texts(container, "command"),
                arguments: texts(container, "args"),
                env: env().filter_map(variable).collect(),
                env_from: container.items_at(&["envFrom"]).filter_map(variables_from).collect(),
                probes: probes()
                    .map(|(kind, it)| (kind, it.items().map(text_of).collect()))
                    .collect(),
            };
            let probe_lines =
                probes().map(|(kind, command)| (kind.title().to_owned(), command.line));
            self.containers.push(WrittenContainer {
                namespace: namespace.clone(),
                workload: workload.clone(),
                line: container.line,
                is_partial: kustomize::is_partial(search.object, container),
                spec: ContainerSpec::new(written, traits.clone()),
                lines: env().filter_map(line_of).chain(probe_lines).collect(),
            });
        }
    }
}

fn consumer_of(root: &YamlNode, path: &str) -> Consumer {
    let name = base_name(path);
    let proxies = root.get("proxies").map(YamlNode::entries).unwrap_or_default();
    let is_of_daemon = |key: &YamlNode| key.text().is_some_and(|it| it.ends_with("-proxy"));
    let mut services = root.get("services").map(YamlNode::entries).unwrap_or_default().into_iter();
    if proxies.iter().any(|(key, _)| is_of_daemon(key)) {
        Consumer::Daemon
    } else if proxies.iter().any(|(_, it)| it.get("httpProxy").or(it.get("httpsProxy")).is_some()) {
        Consumer::DockerContainers
    } else if name.contains("compose")
        || services.any(|(_, it)| it.get("image").or(it.get("build")).is_some())
    {
        Consumer::Compose
    } else if root.get("configMapGenerator").or(root.get("secretGenerator")).is_some() {
        Consumer::Generator
    } else if root.get("kind").is_some() || name.contains("values") {
        Consumer::Pod
    } else {
        Consumer::Other
    }
}

fn variable(entry: &YamlNode) -> Option<SpecVariable> {
    let key_in = |field, kind| {
        let reference = entry.at(&["valueFrom", field])?;
        Some(SpecValue::Key {
            object: ObjectName { kind, name: shown(reference.text_at(&["name"])?) },
            key: reference.text_at(&["key"])?.to_owned(),
            is_optional: is_true(reference.get("optional")),
        })
    };
    let written = entry.text_at(&["value"]).unwrap_or_default();
    let has_source = entry.get("valueFrom").is_some_and(|from| from.children().next().is_some());
    let value = if written.is_empty() && has_source {
        key_in("configMapKeyRef", ObjectKind::ConfigMap)
            .or_else(|| key_in("secretKeyRef", ObjectKind::Secret))
            .unwrap_or(SpecValue::OfRunningPod)
    } else {
        SpecValue::Text(written.to_owned())
    };
    Some(SpecVariable { name: entry.text_at(&["name"])?.to_owned(), value })
}

fn variables_from(entry: &YamlNode) -> Option<VariablesFrom> {
    let named =
        |field, kind| Some(ObjectName { kind, name: shown(entry.text_at(&[field, "name"])?) });
    let object = named("configMapRef", ObjectKind::ConfigMap)
        .or_else(|| named("secretRef", ObjectKind::Secret))?;
    Some(VariablesFrom {
        object,
        prefix: entry.text_at(&["prefix"]).unwrap_or_default().to_owned(),
    })
}

fn texts(node: &YamlNode, key: &str) -> Vec<String> {
    node.items_at(&[key]).map(text_of).collect()
}

fn text_of(node: &YamlNode) -> String {
    node.text().unwrap_or_default().to_owned()
}

/// Kubernetes reads YAML 1.1, which has several words for it.
fn is_true(node: Option<&YamlNode>) -> bool {
    let text = node.and_then(YamlNode::text).unwrap_or_default();
    ["true", "yes", "on", "y"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// A name, safe to print and no longer than Kubernetes allows.
fn shown(name: &str) -> String {
    printable(&name.as_bytes()[..name.floor_char_boundary(253)])
}
