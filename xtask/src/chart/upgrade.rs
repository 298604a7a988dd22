//! Shows what an upgrade from each released chart renders.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::Shell;

use super::{CHART, EXTRAS, copy_of_chart, printed, template_of};
use crate::releases;

/// What an operator may have set. The oldest release requires a proxy.
const SETTINGS: [&str; 4] = [
    "proxy=3128",
    "proxy=http://egress.test:3128,backend=netfilter,internal=corp.test",
    "proxy=3128,allow[0].reason=why,allow[0].kind=node,raiseMemlockLimit=true",
    "proxy=3128,serviceCIDR=10.96.0.0/12,kubernetesEvents=false,hostCgroup.enabled=false",
];

pub(super) fn the_released_values_give_what_a_new_install_gets(sh: &Shell) -> Result<()> {
    with_each_release(sh, compare_values)
}

/// Kubernetes refuses a change of either.
pub(super) fn the_selector_and_the_bound_roles_are_as_released(sh: &Shell) -> Result<()> {
    with_each_release(sh, compare_immutable_fields)
}

fn with_each_release(sh: &Shell, check: fn(&Shell, &Path) -> Result<()>) -> Result<()> {
    releases::COMMITS.iter().try_for_each(|commit| {
        let chart = releases::chart(sh, commit)?;
        check(sh, chart.path()).with_context(|| format!("release {commit}"))
    })
}

fn compare_values(sh: &Shell, released_chart: &Path) -> Result<()> {
    let released_values = released_chart.join("values.yaml");
    // With `--reuse-values`, Helm puts the old chart's defaults in place of the new chart's.
    let reusing = copy_of_chart(sh)?;
    sh.copy_file(&released_values, reusing.path().join("values.yaml"))?;
    for settings in SETTINGS {
        for platform in [&[][..], &["--api-versions=security.openshift.io/v1", "--set", EXTRAS]] {
            let helm = |chart| template_of(sh, chart).args(["--set", settings]).args(platform);
            let new = printed(helm(CHART.as_ref()))?;
            let with_file = printed(helm(CHART.as_ref()).arg("--values").arg(&released_values))?;
            ensure!(with_file == new, "the old values file changes the result of {settings}");
            let reused = printed(helm(reusing.path()))?;
            ensure!(reused == new, "--reuse-values changes the result of {settings}");
        }
    }
    Ok(())
}

fn compare_immutable_fields(sh: &Shell, released_chart: &Path) -> Result<()> {
    let [old, new] = [released_chart, CHART.as_ref()]
        .map(|chart| printed(template_of(sh, chart).args(["--set", SETTINGS[0]])));
    let (old, new) = (old?, new?);
    for key in ["  selector:", "roleRef:"] {
        let released = blocks(&old, key);
        ensure!(!released.is_empty() && released == blocks(&new, key), "{key} has changed");
    }
    Ok(())
}

/// The lines that are indented below each line `key`.
fn blocks<'a>(manifests: &'a str, key: &str) -> Vec<&'a str> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let start = format!("\n{key}\n");
    let block = |rest: &'a str| rest.lines().take_while(|line| indent(line) > indent(key));
    manifests.split(&start).skip(1).flat_map(block).collect()
}
