//! The commands. Each module has one: its flags, its settings, and what it does with them.

mod audit;
mod check;
mod definition;
mod explain;
mod print;
mod processes;
mod progress;
mod replay;
mod report;
mod run;
mod status;
mod survey;

use print::{print, print_json, print_styled};

pub use definition::{Definition, Found};
pub(crate) use print::written;
pub use run::RunSettings;

/// Every command, in the order of the help.
pub const ALL: [Definition; 7] = [
    report::COMMAND,
    run::COMMAND,
    status::COMMAND,
    replay::COMMAND,
    explain::COMMAND,
    audit::COMMAND,
    check::COMMAND,
];
