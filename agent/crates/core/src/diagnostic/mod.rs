//! The one form of a problem, whether it was seen or is predicted, and its grouping by the thing to
//! edit.

mod digests;
mod few;
mod item;
mod origin;
mod owner;
mod provenance;
mod record;
mod severity;
mod values;

pub(crate) use digests::{DIGEST_LENGTH, digest, long_digest};
pub use digests::{Digests, digests};
pub use few::Few;
pub use item::{Affected, Item, Items};
pub use origin::{Access, Location, OriginKind, SettingOrigin, VariableSources};
pub(crate) use origin::{JVM_OPTIONS, deciding_name, setting_key};
pub(crate) use owner::OUTSIDE_KUBERNETES;
pub use owner::Owner;
pub use provenance::{on_node, origin_of};
pub use record::{Diagnostic, State};
pub use severity::{Grounds, Severity, severity};
pub use values::{Present, changes};
