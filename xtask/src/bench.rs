//! Builds the released agent and the benchmark, and runs them as root.

use anyhow::Result;
use xshell::Shell;

use crate::{build, tools};

pub fn run(sh: &Shell, parts: &[String]) -> Result<()> {
    tools::apt(sh, &["iproute2", "tcpdump", "time", "tshark"])?;
    sh.set_var("RIG_AGENT", build::agent_under_test(sh)?);
    build::fast_rig_program(sh, "rig-client")?;
    Ok(tools::as_root(sh, build::fast_rig_program(sh, "bench")?).args(parts).run()?)
}
