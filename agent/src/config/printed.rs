//! Which findings go to stdout.

use proxywatch_dialects::Fault;
use strum::{EnumString, VariantNames};

/// Which findings go to stdout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Printed {
    /// Those of every fault.
    #[default]
    All,
    /// Only misroutes.
    Misroutes,
}

impl Printed {
    /// Whether findings of this `fault` do.
    pub fn includes(self, fault: Fault) -> bool {
        self == Self::All || fault == Fault::Misroute
    }
}
