//! A watched node behind a firewall, and curl on it.

use anyhow::{Result, ensure};
use rig::agent::Agent;
use rig::firewalled::{ExternalNames, Firewalled, PROXY_URL};
use rig::{Rig, eventually};
use serde_json::Value;

pub const TOLD: &str = "--proxy 198.51.100.1:3128";
/// curl does not read this one for HTTP, so it goes direct though it has a proxy setting.
pub const UNREAD: (&str, &str) = ("HTTP_PROXY", PROXY_URL);

pub struct Node<'a> {
    pub network: Firewalled<'a>,
    pub agent: Agent<'a>,
}

impl<'a> Node<'a> {
    pub fn new(rig: &'a Rig, flags: &str, names: ExternalNames) -> Result<Self> {
        let network = Firewalled::new(rig, names)?;
        Ok(Self { network, agent: rig.agent(flags)? })
    }

    /// Runs curl, which must exit with `code`.
    pub fn curl(&self, variables: &[(&str, &str)], arguments: &str, code: i32) -> Result<()> {
        self.curl_in("app.service", variables, arguments, code)
    }

    pub fn curl_in(
        &self,
        unit: &str,
        variables: &[(&str, &str)],
        arguments: &str,
        code: i32,
    ) -> Result<()> {
        let words: Vec<_> =
            ["curl", "--disable", "--fail"].into_iter().chain(arguments.split(' ')).collect();
        let output = self.network.client(unit, &words)?.envs(variables.iter().copied()).output()?;
        ensure!(output.status.code() == Some(code), "curl {arguments}: {output:?}");
        Ok(())
    }

    pub fn await_bypass_watch(&self, state: &str, not_counted: u64) -> Result<()> {
        eventually(|| {
            let watch =
                &serde_json::from_str::<Value>(&self.agent.status("json")?)?["bypass_watch"];
            ensure!(watch["state"] == state && watch["not_counted"] == not_counted, "{watch}");
            Ok(())
        })?;
        self.agent
            .counts(&[(&format!(r#"bypass_watch{{state="{state}"}}"#), 1), ("bypass_watch", 1)])
            .map(drop)
    }

    /// An agent that stops judges all that is still waiting.
    pub fn expect_silence(mut self) -> Result<()> {
        self.agent.terminate()?;
        let findings = self.agent.printed()?;
        ensure!(findings.is_empty(), "{findings:#?}");
        Ok(())
    }
}

pub const NO_ADDRESS: i32 = 6;
pub const NO_CONNECTION: i32 = 7;
pub const REFUSED_BY_SERVER: i32 = 22;
pub const TIMED_OUT: i32 = 28;
pub const NO_TUNNEL: i32 = 56;
