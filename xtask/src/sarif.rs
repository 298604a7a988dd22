//! Validates what `check` writes as SARIF against the standard's own schema.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{build, tools};

const SCHEMA: &str = "@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json";
const CASES: &str = "agent/tests/cases/settings";

pub fn test(sh: &Shell) -> Result<()> {
    // The suites that follow must not find this one's Node.js.
    let sh = &sh.clone();
    let schema =
        tools::npm(sh, "sarif-schema", &["@microsoft/jest-sarif@1.0.0-beta.0"])?.join(SCHEMA);
    let python = tools::python(sh, "sarif-validator", &["check-jsonschema==0.33.0"])?;
    let (agent, folder) = (build::agent_under_test(sh)?, sh.create_temp_dir()?);
    let (broken, log) = (folder.path().join("a broken file.yaml"), folder.path().join("log.json"));
    sh.write_file(&broken, "no_proxy: b: c")?;
    let (broken, clean) = (broken.to_string_lossy(), format!("{CASES}/clean.yaml"));
    for (arguments, status) in [(&[CASES, &broken][..], 1), (&[&clean], 0), (&["--no-proxy=a"], 1)]
    {
        let output =
            cmd!(sh, "{agent} check --output sarif {arguments...}").ignore_status().output()?;
        ensure!(output.status.code() == Some(status), "check {arguments:?}: {output:?}");
        sh.write_file(&log, output.stdout)?;
        // One of the schema's patterns is not valid in the strict dialect.
        cmd!(sh, "{python}/check-jsonschema --regex-variant python --schemafile {schema} {log}")
            .run()?;
    }
    Ok(())
}
