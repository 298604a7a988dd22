//! Shows what an upgrade from the released chart renders.

use anyhow::{Result, ensure};
use xshell::Shell;

use super::{CHART, EXTRAS, copy_of_chart, printed, template_of};

const RELEASED: &str = "tests/released-chart";
const RELEASED_VALUES: &str = "tests/released-chart/values.yaml";
/// What an operator of the release may have set. It required a proxy.
const SETTINGS: [&str; 4] = [
    "proxy=3128",
    "proxy=http://egress.test:3128,backend=netfilter,internal=corp.test",
    "proxy=3128,allow[0].reason=why,allow[0].kind=node,raiseMemlockLimit=true",
    "proxy=3128,serviceCIDR=10.96.0.0/12,kubernetesEvents=false,hostCgroup.enabled=false",
];

pub(super) fn the_released_values_give_what_a_new_install_gets(sh: &Shell) -> Result<()> {
    // With `--reuse-values`, Helm puts the old chart's defaults in place of the new chart's.
    let reusing = copy_of_chart(sh)?;
    sh.copy_file(RELEASED_VALUES, reusing.path().join("values.yaml"))?;
    for settings in SETTINGS {
        for platform in [&[][..], &["--api-versions=security.openshift.io/v1", "--set", EXTRAS]] {
            let helm = |chart| template_of(sh, chart).args(["--set", settings]).args(platform);
            let new = printed(helm(CHART.as_ref()))?;
            let with_file = printed(helm(CHART.as_ref()).args(["--values", RELEASED_VALUES]))?;
            ensure!(with_file == new, "the old values file changes the result of {settings}");
            let reused = printed(helm(reusing.path()))?;
            ensure!(reused == new, "--reuse-values changes the result of {settings}");
        }
    }
    Ok(())
}

/// Kubernetes refuses a change of either.
pub(super) fn the_selector_and_the_bound_roles_are_as_released(sh: &Shell) -> Result<()> {
    let [old, new] = [RELEASED, CHART]
        .map(|chart| printed(template_of(sh, chart.as_ref()).args(["--set", SETTINGS[0]])));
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
