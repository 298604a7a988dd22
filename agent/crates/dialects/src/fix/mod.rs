//! A fix as a set of edits: how one is found, put into words, and applied to a value.

mod additions;
mod apply;
mod edit;
mod mending;
mod planner;
mod words;

pub(crate) use additions::{Addition, additions, why_it_will_not_last};
pub use additions::{Surroundings, TargetRole};
pub(crate) use apply::edited;
pub use apply::{Change, apply, is_made};
pub use edit::{Edit, Fix};
pub(crate) use mending::{additions_to, mending, repairs};
pub(crate) use planner::Planner;
pub use words::{Difference, sentences, take_differences};
