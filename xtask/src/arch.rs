//! The processor architectures that the agent is released for, and the names that each goes by.

use std::env;

use anyhow::{Result, anyhow};
use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Arch {
    #[value(name = "x86_64", alias = "amd64")]
    X86_64,
    #[value(alias = "arm64")]
    Aarch64,
}

impl Arch {
    /// This machine's.
    pub fn host() -> Result<Self> {
        let name = env::consts::ARCH;
        Self::from_str(name, false).map_err(|_| anyhow!("the agent is not released for {name}"))
    }

    /// Each of `chosen` once, however often a command line named it.
    pub fn distinct(chosen: &[Self]) -> Vec<Self> {
        Self::value_variants().iter().copied().filter(|arch| chosen.contains(arch)).collect()
    }

    /// The name that `uname -m`, Rust and GCC use.
    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
        }
    }

    /// The name that Debian's packages and container images use.
    pub fn package_name(self) -> &'static str {
        match self {
            Self::X86_64 => "amd64",
            Self::Aarch64 => "arm64",
        }
    }
}
