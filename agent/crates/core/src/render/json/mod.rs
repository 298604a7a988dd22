//! The JSON that scripts read.

mod advice;
mod audit;
mod check;
mod finding;
mod report;

pub use advice::{Advice, WrittenDiagnosis};
pub use audit::audit;
pub(super) use check::{FileProblem, file_problems};
pub use check::{check, unread};
pub use finding::WrittenFinding;
pub use report::report;
