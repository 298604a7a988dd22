//! Turns flags, variables and the config file into checked values.

mod file;
mod format;
mod layers;
pub mod options;
mod printed;
mod shared;

pub use file::{read_text, read_verbatim};
pub use format::Output;
pub use layers::Layers;
pub use printed::Printed;
pub use proxywatch_core::config::{values, yaml};
pub use shared::{Criteria, DiscoverySettings};
