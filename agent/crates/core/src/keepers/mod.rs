//! Whatever writes a setting and would undo a change that is made by hand: a Helm release, a `GitOps`
//! source, an operator, admission, or a node's platform. Each is one entry of data.

mod keeper;
mod marks;
mod platforms;
mod terms;
mod tools;

pub use keeper::Keeper;
pub use platforms::{NodePart, Platform};
pub use terms::KeeperKind;
