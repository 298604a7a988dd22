//! Parses settings as people write them, in the config file and in a pod's annotation.

pub mod allow;
mod mapping;
mod pod_rules;
pub mod values;
pub mod yaml;

pub use mapping::Mapping;
pub use pod_rules::PodRules;
