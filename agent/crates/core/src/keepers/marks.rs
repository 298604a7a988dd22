//! The traces that a keeper leaves on the objects that it writes.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{
    ManagedFieldsEntry, ObjectMeta, OwnerReference,
};

/// An owner of one of these versions only has its object deleted with it, or is the workload itself.
const BUILT_IN: [&str; 3] = ["v1", "apps/v1", "batch/v1"];

/// Each gives the keeper's name, and perhaps its namespace.
#[derive(Debug)]
pub(super) enum Mark {
    /// The first label or annotation has the name, and the second the namespace.
    Keys(&'static str, &'static str),
    /// This label or annotation is present, with this value if one is given. The name is fixed.
    Present { key: &'static str, value: Option<&'static str>, name: &'static str },
    /// Argo CD's `[namespace_]application:group/Kind:namespace/name`.
    TrackingId(&'static str),
    /// A field manager starts with this, and the label has the name if it is there.
    Manager(&'static str, &'static str),
    /// A custom resource of this kind, or else of any, owns the object.
    CustomOwner(Option<&'static str>),
    /// A manager applies the object on the server's side, so a patch would make its next apply fail.
    AnyApplier,
    /// A manager that is named as controllers are.
    AnyController,
}

impl Mark {
    pub fn read(&self, meta: &ObjectMeta) -> Option<(String, Option<String>)> {
        let get = |key: &str| {
            [&meta.annotations, &meta.labels]
                .into_iter()
                .flatten()
                .find_map(|it| it.get(key))
                .cloned()
        };
        let manager = |is_it: &dyn Fn(&str, &ManagedFieldsEntry) -> bool| {
            let mut writers = meta.managed_fields.iter().flatten().filter(|it| writes_settings(it));
            writers.find_map(|it| it.manager.clone().filter(|name| is_it(name, it)))
        };
        Some(match *self {
            Self::Keys(name, namespace) => (get(name)?, get(namespace)),
            Self::Present { key, value, name } => {
                get(key).filter(|found| value.is_none_or(|value| found == value))?;
                (name.to_owned(), None)
            }
            Self::TrackingId(key) => {
                let application = get(key)?.split_once(':')?.0.to_owned();
                match application.split_once('_') {
                    Some((namespace, name)) => (name.to_owned(), Some(namespace.to_owned())),
                    None => (application, None),
                }
            }
            Self::Manager(start, label) => {
                let manager = manager(&|name, _| name.starts_with(start))?;
                (get(label).unwrap_or(manager), None)
            }
            Self::CustomOwner(kind) => {
                let is_it = |it: &&OwnerReference| {
                    !BUILT_IN.contains(&&*it.api_version) && kind.is_none_or(|kind| it.kind == kind)
                };
                let owners = meta.owner_references.iter().flatten().filter(is_it);
                let owner = owners.min_by_key(|it| it.controller != Some(true))?;
                (format!("{}/{}", owner.kind, owner.name), meta.namespace.clone())
            }
            Self::AnyApplier => (manager(&|_, it| it.operation.as_deref() == Some("Apply"))?, None),
            Self::AnyController => {
                let is_so_named = |name: &str| {
                    name == "manager"
                        || ["operator", "controller"].iter().any(|it| name.contains(it))
                };
                (manager(&|name, _| is_so_named(name))?, None)
            }
        })
    }
}

/// Whether it manages a `ConfigMap`'s data or a template's containers, and not just a label or a scale.
fn writes_settings(entry: &ManagedFieldsEntry) -> bool {
    const PLACES: [&str; 4] = [
        "/f:data",
        "/f:spec/f:containers",
        "/f:spec/f:template/f:spec/f:containers",
        "/f:spec/f:jobTemplate",
    ];
    let fields = entry.fields_v1.as_ref();
    entry.subresource.as_deref().unwrap_or_default().is_empty()
        && fields.is_none_or(|fields| PLACES.iter().any(|it| fields.0.pointer(it).is_some()))
}
