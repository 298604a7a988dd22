//! Turns flags, variables and the config file into checked values. Each command gathers the ones
//! that it needs into a settings type of its own.

mod allow;
mod file;
mod format;
mod layers;
pub mod options;
mod printed;
mod shared;
pub mod values;
pub mod yaml;

pub use file::{read_settings, read_text, read_verbatim};
pub use format::{Format, Output};
pub use layers::Layers;
pub use printed::Printed;
pub use shared::DiscoverySettings;
