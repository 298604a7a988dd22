//! Surveys the containers of manifests, with the objects that they take variables from.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use proxywatch_dialects::{Environment, ListBound, Value, is_proxy_setting};

use super::kustomize::{self, IS_A_PATCH};
use super::manifest::{Manifests, WrittenContainer, WrittenObject};
use super::placeholder::is_placeholder_in_yaml;
use super::text::mentions_proxy;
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
    let patches: HashSet<_> = files.iter().flat_map(|(_, it)| &it.patch_files).collect();
    let is_patch = |file: &str| {
        !patches.is_empty() && patches.contains(&kustomize::normalised(Path::new(file)))
    };
    for (file, manifests) in files {
        for fragment in &manifests.fragments {
            fragment.add_to(survey, file, is_patch(file).then_some(IS_A_PATCH));
        }
        for container in &manifests.containers {
            let find = |name: &ObjectName| objects.find(name, container.namespace.as_deref(), file);
            used.extend(
                container.spec.objects().filter_map(find).map(|it| std::ptr::from_ref(it.1)),
            );
            let subject = of_container(container, file, &api_host, find);
            add(subject, container.is_partial || is_patch(file), survey);
        }
    }
    for (file, manifests) in files {
        for object in manifests.objects.iter().filter(|it| !used.contains(&std::ptr::from_ref(*it)))
        {
            add(of_object(object, file), is_patch(file), survey);
        }
    }
}

/// A subject, with what only its file shows.
struct SubjectInFile {
    subject: Subject,
    doubts: Vec<String>,
    has_placeholder: bool,
}

fn of_container<'a>(
    container: &WrittenContainer,
    file: &str,
    api_host: &str,
    find: impl Fn(&ObjectName) -> Option<FoundObject<'a>>,
) -> SubjectInFile {
    let WrittenContainer { namespace, workload, spec, line, lines, .. } = container;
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
    let has_placeholder =
        resolved.variables.iter().any(|(name, it)| has_placeholder(name, &it.value));
    SubjectInFile { subject, doubts: resolved.doubts(|_| "is not in these files"), has_placeholder }
}

/// An object that nothing in these files uses is judged as if a container took all of it.
fn of_object(object: &WrittenObject, file: &str) -> SubjectInFile {
    let at = |line| Location { file: file.to_owned(), line };
    let settings = object.data.iter().filter(|(name, _)| is_proxy_setting(name));
    let settings: BTreeMap<_, Value> =
        settings.map(|(name, it)| (&**name, (&**it).into())).collect();
    let lines = object.lines.iter().filter(|(name, _)| is_proxy_setting(name));
    let values = settings.iter().map(|(name, value)| (*name, value));
    let source =
        Source { kind: SourceKind::Pod, namespace: object.namespace.clone(), ..Source::default() };
    let subject = Subject {
        traits: PodTraits::new(Loopback::Shared([].into()), None),
        start: lines.clone().map(|(_, &line)| at(line)).min(),
        lines: lines.map(|(name, &line)| (setting_key(name).to_owned(), at(line))).collect(),
        ..Subject::of_process(source, Environment::of_values(ListBound::Linux, values, true))
    };
    let has_placeholder = settings.iter().any(|(name, value)| has_placeholder(name, value));
    SubjectInFile { subject, doubts: Vec::new(), has_placeholder }
}

/// A JVM's options have many uses for a `$`.
fn has_placeholder(name: &str, value: &Value) -> bool {
    let is_of_proxy = !name.contains("JAVA_") || mentions_proxy(value.start());
    is_of_proxy
        && [value.start(), value.end()].iter().any(|text| is_placeholder_in_yaml(name, text))
}

fn add(
    SubjectInFile { mut subject, mut doubts, has_placeholder }: SubjectInFile,
    is_patch: bool,
    survey: &mut Survey,
) {
    let has_setting = subject.environment.names().next().is_some();
    if has_setting && has_placeholder {
        return survey.cannot_judge(
            &subject,
            "a proxy setting has a placeholder that is yet to be filled in",
        );
    } else if has_setting && is_patch {
        doubts = vec![IS_A_PATCH.to_owned()];
        subject.environment = Arc::new(subject.environment.in_part());
    }
    for doubt in doubts {
        survey.cannot_judge(&subject, doubt);
    }
    survey.add(subject);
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
