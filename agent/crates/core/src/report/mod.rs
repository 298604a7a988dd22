//! The whole cluster in one answer: what the agents saw and what the specs would do, grouped by the
//! thing to edit.

mod builder;
mod commands;
mod containers;
mod coverage;
mod on_nodes;
mod unit_command;

pub use builder::{ClusterName, Report, ReportBuilder, ReportScope};
pub use coverage::{NodeGap, ReportCoverage};
