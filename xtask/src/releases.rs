//! The releases that users may upgrade from, and their charts, which git's history holds.

use anyhow::{Context, Result};
use xshell::{Shell, TempDir, cmd};

/// The commit of each release, the oldest first.
pub const COMMITS: &[&str] =
    &["f40cc1f063e4952a4896b50ec86e92ee93908030", "78bba2ecfe4f5a2ee0c984062f27c4dec047fa1f"];

/// A folder that holds the chart as it was at `commit`.
pub fn chart(sh: &Shell, commit: &str) -> Result<TempDir> {
    let archive = cmd!(sh, "git archive {commit}:deploy/chart").output().with_context(|| {
        format!(
            "cannot take the chart of release {commit} from git's history; \
             use a full clone, or run `git fetch --unshallow`"
        )
    })?;
    let folder = sh.create_temp_dir()?;
    cmd!(sh, "tar --extract --directory").arg(folder.path()).stdin(archive.stdout).quiet().run()?;
    Ok(folder)
}
