//! Surveys the containers of manifests, with the objects that they take variables from.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use proxywatch_dialects::{Environment, ListBound, Value, is_proxy_setting};

use super::manifest::{Manifests, WrittenContainer, WrittenObject};
use crate::cluster::{ContainerName, Loopback, ObjectName, PodTraits, Snapshot};
use crate::diagnostic::{Location, setting_key};
use crate::predict::{Subject, Survey};
use crate::traffic::attribute::{Source, SourceKind};
use crate::traffic::classify::Layout;

/// `files` are in the order of their paths.
pub(super) fn survey(files: &[(String, Manifests)], layout: &Layout, survey: &mut Survey) {
    // Where the address is not known, a name that every list needs anyway stands in for it.
    let addresses = layout.api_service_addresses(&Snapshot::default());
    let api_host = addresses.first().map_or("kubernetes.default.svc".into(), ToString::to_string);
    let (objects, mut used) = (Objects::new(files), HashSet::default());
    for (file, manifests) in files {
        for container in &manifests.containers {
            let find = |name: &ObjectName| objects.find(name, container.namespace.as_deref(), file);
            used.extend(
                container.spec.objects().filter_map(find).map(|it| std::ptr::from_ref(it.1)),
            );
            add_container(container, file, &api_host, find, survey);
        }
    }
    for (file, manifests) in files {
        for object in manifests.objects.iter().filter(|it| !used.contains(&std::ptr::from_ref(*it)))
        {
            add_object(object, file, survey);
        }
    }
}

fn add_container<'a>(
    container: &WrittenContainer,
    file: &str,
    api_host: &str,
    find: impl Fn(&ObjectName) -> Option<FoundObject<'a>>,
    survey: &mut Survey,
) {
    let WrittenContainer { namespace, workload, spec, line, lines } = container;
    let at = |file: &str, line| Location { file: file.to_owned(), line };
    let resolved = spec.resolve(ListBound::Linux, Some(api_host), |name| Some(&find(name)?.1.data));
    let in_spec = lines.iter().map(|(name, &line)| (setting_key(name).to_owned(), at(file, line)));
    let in_objects = resolved.variables.iter().filter_map(|(name, variable)| {
        let (object, key) = variable.from.as_ref()?;
        let (file, object) = find(object)?;
        Some((setting_key(name).to_owned(), at(file, *object.lines.get(key)?)))
    });
    let name = ContainerName {
        namespace: namespace.clone().unwrap_or_default(),
        workload: workload.clone(),
        container: spec.name.clone(),
    };
    let subject = Subject {
        start: Some(at(file, *line)),
        lines: in_spec.chain(in_objects).collect(),
        ..Subject::of_container(&name, spec, &resolved)
    };
    for gap in &resolved.gaps {
        survey.cannot_judge(&subject, gap.describe(|_| "is not in these files"));
    }
    add(subject, resolved.variables.values().map(|it| &it.value), survey);
}

/// An object that nothing in these files uses is judged as if a container took all of it.
fn add_object(object: &WrittenObject, file: &str, survey: &mut Survey) {
    let at = |line| Location { file: file.to_owned(), line };
    let settings = object.data.iter().filter(|(name, _)| is_proxy_setting(name));
    let settings: BTreeMap<_, Value> =
        settings.map(|(name, it)| (&**name, (&**it).into())).collect();
    let lines = object.lines.iter().filter(|(name, _)| is_proxy_setting(name));
    let values = settings.iter().map(|(name, value)| (*name, value));
    let subject = Subject {
        source: Source {
            kind: SourceKind::Pod,
            namespace: object.namespace.clone(),
            ..Source::default()
        },
        environment: Arc::new(Environment::of_values(ListBound::Linux, values, true)),
        traits: PodTraits::new(Loopback::Shared([].into()), None),
        of_template: None,
        calls: Vec::new(),
        start: lines.clone().map(|(_, &line)| at(line)).min(),
        lines: lines.map(|(name, &line)| (setting_key(name).to_owned(), at(line))).collect(),
    };
    add(subject, settings.values(), survey);
}

/// Kubernetes has no `${NAME}`, so in a file it is there for a tool to fill in.
fn add<'a>(subject: Subject, mut values: impl Iterator<Item = &'a Value>, survey: &mut Survey) {
    if subject.environment.names_proxy() && values.any(|it| it.start().contains("${")) {
        survey.cannot_judge(&subject, "a proxy setting has a ${...} that is yet to be filled in");
    } else {
        survey.add(subject);
    }
}

/// An object, after the path of its file.
type FoundObject<'a> = (&'a str, &'a WrittenObject);

/// The objects of all files, each list in the order of their paths.
#[derive(Default)]
struct Objects<'a> {
    by_name: HashMap<ObjectName, Vec<FoundObject<'a>>>,
    by_namespace: HashMap<(Option<String>, ObjectName), Vec<FoundObject<'a>>>,
}

impl<'a> Objects<'a> {
    fn new(files: &'a [(String, Manifests)]) -> Self {
        let mut all = Self::default();
        for (file, manifests) in files {
            for object in &manifests.objects {
                let in_namespace = (object.namespace.clone(), object.name.clone());
                all.by_namespace.entry(in_namespace).or_default().push((file, object));
                all.by_name.entry(object.name.clone()).or_default().push((file, object));
            }
        }
        all
    }

    /// A manifest without a namespace can be applied to any. Of several objects that fit, as in
    /// the overlays of two environments, the one nearest to `file` counts.
    fn find(
        &self,
        name: &ObjectName,
        namespace: Option<&str>,
        file: &str,
    ) -> Option<FoundObject<'a>> {
        let within =
            |it: Option<&str>| self.by_namespace.get(&(it.map(str::to_owned), name.clone()));
        let anywhere = || self.by_name.get(name).filter(|_| namespace.is_none());
        let fitting = within(namespace).or_else(|| within(None)).or_else(anywhere)?;
        let after = fitting.partition_point(|(path, _)| *path <= file);
        let neighbours = fitting[after.saturating_sub(1)..].iter().take(2).rev();
        let shared_parts = |(path, _): &&FoundObject<'a>| {
            Path::new(path).iter().zip(Path::new(file)).take_while(|(a, b)| a == b).count()
        };
        neighbours.max_by_key(shared_parts).copied()
    }
}
