//! Keeps what was found, folds repeats, and decides when each outlet is told.

mod bookkeeper;
mod finding_table;
mod listed_finding;
mod outlets;
mod tables;
mod tally;
mod workload_fixes;

pub use bookkeeper::Bookkeeper;
pub use listed_finding::ListedFinding;
pub use outlets::{Outlets, Printer};
pub use tables::{BlindSpot, Ledger, RuleMatches, SharedLedger};
pub use tally::Tally;
pub(crate) use tally::{IDLE_LIMIT, shift};
