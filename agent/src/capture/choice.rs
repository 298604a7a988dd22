//! The names of the back ends.

use strum::{EnumString, VariantNames};

/// Which back end to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum BackendChoice {
    /// eBPF, or else netfilter.
    #[default]
    Auto,
    /// eBPF.
    Ebpf,
    /// netfilter.
    Netfilter,
}
