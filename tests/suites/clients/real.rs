//! Finds the real clients and their versions, and sees where each sends a request.

use std::ffi::OsString;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context as _, Result, ensure};
use proxywatch_dialects::{Client, Route};

use crate::generate::Case;
use crate::proxy::Proxy;

/// The exit status with which the programs report a refusal.
const REFUSED: &[i32] = &[3];

pub struct Real {
    pub client: Client,
    pub user_agent: String,
    program: OsString,
    arguments: &'static [&'static str],
    /// The exit statuses that mean it tried the destination and could not reach it.
    unreachable: &'static [i32],
}

impl Real {
    pub fn curl() -> Result<Self> {
        let version = word(Command::new("curl").arg("--version"), 1)?;
        let arguments = &["--disable", "--silent", "--show-error", "--globoff", "--max-time", "5"];
        Ok(Self {
            unreachable: &[6, 7],
            ..Self::new("curl", "curl", &version, "curl".into(), arguments)?
        })
    }

    pub fn wget() -> Result<Self> {
        let version = word(Command::new("wget").arg("--version"), 2)?;
        let arguments =
            &["--no-config", "--no-hsts", "--tries=1", "--timeout=5", "--output-document=-"];
        Ok(Self {
            unreachable: &[4],
            ..Self::new("gnu-wget", "Wget", &version, "wget".into(), arguments)?
        })
    }

    pub fn urllib() -> Result<Self> {
        let python = rig::provided("RIG_PYTHON_BIN")?.join("python").into();
        let version = word(Command::new(&python).arg("--version"), 1)?;
        let arguments = &["-c", include_str!("programs/fetch_urllib.py")];
        Self::new("python-urllib", "Python-urllib", &version, python, arguments)
    }

    pub fn requests() -> Result<Self> {
        let python = rig::provided("RIG_PYTHON_BIN")?.join("python").into();
        let version = word(
            Command::new(&python).args(["-c", "import requests; print(requests.__version__)"]),
            0,
        )?;
        let arguments = &["-c", include_str!("programs/fetch_requests.py")];
        Self::new("python-requests", "python-requests", &version, python, arguments)
    }

    pub fn go() -> Result<Self> {
        let built = rig::provided("RIG_BUILT_CLIENTS")?;
        let version = fs::read_to_string(built.join("go-version"))?;
        let program = built.join("fetch").into();
        Self::new("go", "Go-http-client", version.trim_start_matches("go"), program, &[])
    }

    fn new(
        name: &str,
        product: &str,
        version: &str,
        program: OsString,
        arguments: &'static [&str],
    ) -> Result<Self> {
        let client = format!("{name}@{version}").parse().map_err(anyhow::Error::msg)?;
        let user_agent = format!("{product}/{version}");
        Ok(Self { client, user_agent, program, arguments, unreachable: REFUSED })
    }

    /// The command, which takes a URL after it.
    pub fn words(&self) -> Vec<OsString> {
        [self.program.clone()].into_iter().chain(self.arguments.iter().map(Into::into)).collect()
    }

    pub fn run(&self, case: &Case, proxy: &Proxy) -> Result<Route> {
        let before = proxy.requests();
        let mut command = Command::new(&self.program);
        command.env_clear().env("PATH", tool("PATH")?).envs(&case.variables);
        let status = command
            .args(self.arguments)
            .arg(&case.url)
            .output()
            .context("running the client")?
            .status;
        Ok(if proxy.requests() > before {
            Route::Proxy
        } else if status.code().is_some_and(|code| self.unreachable.contains(&code)) {
            Route::Direct
        } else {
            Route::Error
        })
    }
}

fn tool(variable: &str) -> Result<OsString> {
    env::var_os(variable).with_context(|| format!("{variable} is not set"))
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("running {command:?}"))?;
    ensure!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}

fn word(command: &mut Command, index: usize) -> Result<String> {
    let text = output(command)?;
    let word = text.split_whitespace().nth(index).map(str::to_owned);
    word.with_context(|| format!("{command:?} printed no version"))
}
