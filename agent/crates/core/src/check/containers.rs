//! Examines the containers of manifests, with the objects that they take variables from.

use std::path::Path;

use foldhash::{HashMap, HashSet};
use proxywatch_dialects::{Environment, ListBound};

use super::examiner::{CheckSubject, Examiner, PlacedSetting};
use super::problem::Location;
use crate::attribute::{Source, SourceKind};
use crate::classify::Layout;
use crate::cluster::{ObjectName, Snapshot, Workload, is_proxy_setting};
use crate::settings::manifest::{Loopback, Manifests, WrittenContainer, WrittenObject};

/// `files` are in the order of their paths.
pub(super) fn examine(files: &[(String, Manifests)], layout: &Layout, examiner: &mut Examiner) {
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
            examine_container(container, file, &api_host, find, examiner);
        }
    }
    for (file, manifests) in files {
        for object in manifests.objects.iter().filter(|it| !used.contains(&std::ptr::from_ref(*it)))
        {
            examine_object(object, file, examiner);
        }
    }
}

fn examine_container<'a>(
    container: &WrittenContainer,
    file: &str,
    api_host: &str,
    find: impl Fn(&ObjectName) -> Option<FoundObject<'a>>,
    examiner: &mut Examiner,
) {
    let WrittenContainer { namespace, workload, spec, .. } = container;
    let resolved = spec.resolve(ListBound::Linux, Some(api_host), |name| Some(&find(name)?.1.data));
    let source = Source {
        kind: SourceKind::Pod,
        process: spec.program(),
        namespace: namespace.clone(),
        pod: matches!(workload, Workload::Object { kind, .. } if kind == "Pod")
            .then(|| workload.name().to_owned()),
        workload: Some(workload.clone()),
        container: Some(spec.name.clone()),
        ..Source::default()
    };
    let in_namespace = namespace.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
    let title = format!("{workload}{in_namespace} (container {})", spec.name);
    let location = Location { file: file.to_owned(), line: container.line };
    for gap in &resolved.gaps {
        let reason = format!("{title}: {}", gap.describe(|_| "is not in these files"));
        examiner.cannot_judge(&source, location.clone(), reason);
    }
    let settings = resolved.variables.iter().filter_map(|(name, variable)| {
        let in_object = variable.from.as_ref().and_then(|(object, key)| {
            let (file, object) = find(object)?;
            Some(Location { file: file.to_owned(), line: *object.lines.get(key)? })
        });
        let in_spec = || Some(Location { line: *container.lines.get(name)?, ..location.clone() });
        Some(PlacedSetting { name, value: &variable.value, location: in_object.or_else(in_spec)? })
    });
    examiner.examine(CheckSubject {
        source,
        title: Some(title),
        settings: settings.collect(),
        location,
        environment: resolved.environment,
        loopback: container.loopback.clone(),
        image: &container.image,
        probes: &container.probes,
    });
}

/// An object that nothing in these files uses is judged as if a container took all of it.
fn examine_object(object: &WrittenObject, file: &str, examiner: &mut Examiner) {
    let data = object.data.iter().zip(object.lines.values());
    let settings: Vec<_> = data
        .filter(|((name, _), _)| is_proxy_setting(name))
        .map(|((name, value), &line)| PlacedSetting {
            name,
            value,
            location: Location { file: file.to_owned(), line },
        })
        .collect();
    let Some(first) = settings.first() else { return };
    let variables = settings.iter().map(|it| format!("{}={}", it.name, it.value));
    examiner.examine(CheckSubject {
        source: Source { namespace: object.namespace.clone(), ..Source::default() },
        title: None,
        location: first.location.clone(),
        environment: Environment::within(ListBound::Linux, variables, true),
        settings,
        loopback: Loopback::Shared([].into()),
        image: "",
        probes: &[],
    });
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
