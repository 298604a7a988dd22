//! Turns flags, variables and the config file into checked values.

mod allow;
mod file;
mod format;
mod layers;
pub mod options;
mod printed;
mod shared;
pub mod values;
pub mod yaml;

pub use file::{read_text, read_verbatim};
pub use format::Output;
pub use layers::Layers;
pub use printed::Printed;
pub use shared::{Criteria, DiscoverySettings};
