//! The one form of a problem, whether it was seen or is predicted, and its grouping by the thing to
//! edit.

mod few;
mod item;
mod origin;
mod owner;
mod record;
mod severity;
mod values;

pub use few::Few;
pub use item::{Affected, Item, Items};
pub(crate) use origin::{JVM_OPTIONS, deciding_key, setting_key};
pub use origin::{Location, OriginKind, SettingOrigin, VariableSources};
pub use owner::{Owner, origin_of};
pub use record::{Diagnostic, State};
pub use severity::{Grounds, Severity, severity};
pub use values::{Present, changes};
