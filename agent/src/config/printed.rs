//! Which findings go to stdout.

use anyhow::Result;
use proxywatch_dialects::Fault;
use strum::{EnumString, VariantNames};

use super::{Format, Layers, options};

/// Which findings go to stdout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Printed {
    /// Those of every fault.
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

impl Layers<'_> {
    /// A reader of JSON lines may take each for a misroute, so it gets the others only by asking.
    pub fn printed(&self) -> Result<Printed> {
        let default =
            if self.output()? == Format::Text { Printed::All } else { Printed::Misroutes };
        Ok(self.one(&options::PRINT)?.unwrap_or(default))
    }
}
