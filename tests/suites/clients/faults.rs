//! Real clients behind a firewall: each bypass and proxy failure is named, and its fix works.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rig::agent::Agent;
use rig::firewalled::{ExternalNames, Firewalled, PROXY_URL};
use rig::process::output;
use rig::proxies::{Mode, PASSWORD, USER};
use rig::{Rig, provided};
use serde_json::Value;

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/suites/clients/programs");
const POD: &str = "kubepods/pod00000001-0000-4000-8000-000000000000";

/// A client, its variables with `@` for the working proxy, its URL, and the outcome and the cause.
type Case = (&'static str, &'static str, &'static str, &'static str, &'static str);

struct Trial<'a> {
    network: Firewalled<'a>,
    agent: Agent<'a>,
    trust_store: String,
}

impl<'a> Trial<'a> {
    /// The agent is told nothing, and learns of the proxy from one client that uses it.
    fn new(rig: &'a Rig, external_names: ExternalNames) -> Result<Self> {
        let network = Firewalled::new(rig, external_names)?;
        let trust_store = rig.path("trust.p12").display().to_string();
        let import =
            ["-importcert", "-noprompt", "-storepass", "changeit", "-keystore", &trust_store];
        output(Command::new("keytool").args(import).arg("-file").arg(&network.certificate))?;
        let trial = Self { network, agent: rig.agent("")?, trust_store };
        ensure!(trial.fetch(
            "curl",
            "first",
            &variables("http_proxy=@"),
            "http://reset.example.com/"
        )?);
        Ok(trial)
    }

    /// Returns whether the request succeeded.
    fn fetch(
        &self,
        client: &str,
        cgroup: &str,
        variables: &BTreeMap<String, String>,
        url: &str,
    ) -> Result<bool> {
        let built = provided("RIG_BUILT_CLIENTS")?.display().to_string();
        let line = match client {
            "curl" => "curl --disable --fail --connect-timeout 1.5 --output /dev/null".to_owned(),
            "wget" => {
                "wget --no-config --no-check-certificate --tries=1 --output-document=/dev/null"
                    .to_owned()
            }
            "go" => format!("{built}/fetch"),
            "node" => format!("node {SCRIPTS}/fetch_builtin.js"),
            "python" => format!("python3 {SCRIPTS}/fetch_urllib.py"),
            _ => format!(
                "java -XX:-UsePerfData -Djavax.net.ssl.trustStore={} \
                 -Djavax.net.ssl.trustStorePassword=changeit -cp {built} FetchUrlConnection",
                self.trust_store
            ),
        };
        let words: Vec<_> = line.split(' ').chain([url]).collect();
        Ok(self.network.client(cgroup, &words)?.envs(variables).output()?.status.success())
    }

    /// Runs each case, checks its fault, applies the fix exactly, and runs it again.
    fn mend(&self, cases: &[Case]) -> Result<()> {
        for (n, (client, settings, url, ..)) in cases.iter().enumerate() {
            let worked =
                self.fetch(client, &format!("case-{n}.service"), &variables(settings), url)?;
            ensure!(!worked, "case {n} works without a fix");
        }
        for (n, &(client, settings, url, outcome, cause)) in cases.iter().enumerate() {
            let fault = self.agent.fault_of(&format!("case-{n}.service"))?;
            let found = (&fault["outcome"], &fault["diagnosis"]["cause"]);
            ensure!(found == (&outcome.into(), &cause.into()), "case {n}: {fault:#}");
            if fault["fault"] == "bypass" {
                ensure!(fault["target"]["host"].as_str() == url.split('/').nth(2), "{fault:#}");
            }
            self.prove_fix(client, settings, url, &fault)?;
        }
        let faults = self.agent.faults()?;
        ensure!(faults.len() == cases.len(), "a case has two faults: {faults:#?}");
        println!("{}", self.agent.status("text")?);
        Ok(())
    }

    /// The firewall lets nothing else through, so a request that succeeds has used the proxy.
    fn prove_fix(&self, client: &str, settings: &str, url: &str, fault: &Value) -> Result<()> {
        let mut variables = variables(settings);
        if client == "node" {
            // No edit is given, since this Node's version is not known.
            let fix = fault["diagnosis"]["fix"].as_str().unwrap_or_default();
            ensure!(fault["diagnosis"]["edits"] == Value::Array(Vec::new()), "{fault:#}");
            ensure!(fix.contains("or later, set NODE_USE_ENV_PROXY to 1"), "{fault:#}");
            ensure!(!settings.is_empty() || fix.contains(PROXY_URL), "{fault:#}");
            variables.extend(self::variables("NODE_USE_ENV_PROXY=1;HTTPS_PROXY=@"));
            ensure!(self.fetch(client, "mended", &variables, url)?, "the fix fails: {fault:#}");
            return Ok(());
        }
        let changes = fault["diagnosis"]["changes"].as_array();
        for change in changes.with_context(|| format!("no changes: {fault:#}"))? {
            let [name, value] =
                ["variable", "value"].map(|key| change[key].as_str().unwrap_or_default());
            if name.starts_with("-D") {
                variables
                    .entry("JAVA_TOOL_OPTIONS".into())
                    .or_default()
                    .extend([" ", name, "=", value]);
            } else {
                variables.insert(name.to_owned(), value.to_owned());
            }
        }
        ensure!(self.fetch(client, "mended", &variables, url)?, "the fix fails: {fault:#}");
        Ok(())
    }
}

fn variables(settings: &str) -> BTreeMap<String, String> {
    let pairs = settings.split(';').filter_map(|setting| setting.split_once('='));
    let expanded = |value: &str| if value == "@" { PROXY_URL } else { value }.to_owned();
    pairs.map(|(name, value)| (name.to_owned(), expanded(value))).collect()
}

#[test]
#[rustfmt::skip]
fn each_bypass_is_named_and_its_fix_sends_the_request_through_the_proxy() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let trial = Trial::new(&rig, ExternalNames::Resolve)?;
    // This setting belongs to the namespace, and makes the kernel give up within seconds.
    rig.node.sh("echo 1 >/proc/sys/net/ipv4/tcp_syn_retries")?;
    trial.mend(&[
        ("curl", "HTTP_PROXY=@", "http://dropped.example.com/", "abandoned", "variable_not_read"),
        ("curl", "HTTP_PROXY=@", "http://prohibited.example.com/", "unreachable", "variable_not_read"),
        ("curl", "", "http://rejected.example.com/", "refused", "proxy_unset"),
        ("curl", "", "https://cdn.example.com/", "refused", "proxy_unset"),
        ("curl", "https_proxy=@;no_proxy=*", "https://reset.example.com/", "refused", "list_too_broad"),
        ("wget", "HTTP_PROXY=@;HTTPS_PROXY=@", "http://prohibited.example.com/", "unreachable", "variable_not_read"),
        ("wget", "http_proxy=@", "https://reset.example.com/", "refused", "variable_not_read"),
        ("go", "", "http://rejected.example.com/", "refused", "proxy_unset"),
        ("go", "", "https://reset.example.com/", "refused", "proxy_unset"),
        ("go", "HTTP_PROXY=@", "https://reset.example.com/", "refused", "variable_not_read"),
        ("go", "HTTPS_PROXY=@;NO_PROXY=.svc,.example.com", "https://reset.example.com/", "refused", "list_too_broad"),
        ("python", "all_proxy=@", "http://reset.example.com/", "refused", "variable_not_read"),
        ("node", "HTTPS_PROXY=@", "https://reset.example.com/", "refused", "client_ignores_variables"),
        ("node", "", "https://reset.example.com/", "refused", "proxy_unset"),
        ("java", "https_proxy=@;no_proxy=.svc", "https://dropped.example.com/", "timed_out", "client_ignores_variables"),
        ("java", "https_proxy=@;no_proxy=example.com", "http://reset.example.com/", "refused", "client_ignores_variables"),
        ("java", "JAVA_TOOL_OPTIONS=-Dhttp.proxyHost=proxy.corp.example -Dhttp.proxyPort=3128", "https://reset.example.com/", "refused", "variable_not_read"),
        ("java", "", "https://reset.example.com/", "refused", "proxy_unset"),
    ])
}

#[test]
#[rustfmt::skip]
fn a_lookup_in_vain_is_a_bypass_where_no_external_name_resolves() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    Trial::new(&rig, ExternalNames::DoNotResolve)?.mend(&[
        ("curl", "HTTP_PROXY=@", "http://reset.example.com/", "no_such_name", "variable_not_read"),
        ("go", "http_proxy=@", "https://reset.example.com/", "no_such_name", "variable_not_read"),
        ("node", "https_proxy=@", "https://reset.example.com/", "no_such_name", "client_ignores_variables"),
        ("java", "https_proxy=@", "https://reset.example.com/", "no_such_name", "client_ignores_variables"),
    ])
}

#[test]
#[rustfmt::skip]
fn each_proxy_failure_is_named_and_its_fix_works() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let mut trial = Trial::new(&rig, ExternalNames::Resolve)?;
    let url = "https://reset.example.com/";
    trial.mend(&[
        ("curl", "https_proxy=http://proxy.corp.example:3182", url, "refused", "proxy_unreachable"),
        ("curl", "https_proxy=http://198.51.100.1:3130", url, "abandoned", "proxy_unreachable"),
        ("go", "HTTPS_PROXY=http://porxy.corp.example:3128", url, "no_such_name", "proxy_unreachable"),
        ("java", "JAVA_TOOL_OPTIONS=-Dhttps.proxyHost=proxy.corp.example -Dhttps.proxyPort=8080", url, "refused", "proxy_unreachable"),
        ("curl", "http_proxy=@;https_proxy=https://proxy.corp.example:3128", url, "failed", "proxy_scheme_wrong"),
        ("go", "HTTPS_PROXY=https://proxy.corp.example:3128", url, "failed", "proxy_scheme_wrong"),
    ])?;

    let on_loopback = "https_proxy=http://localhost:3128";
    ensure!(!trial.fetch("curl", POD, &variables(on_loopback), url)?);
    let fault = rig::eventually(|| {
        let mut faults = trial.agent.faults()?.into_iter();
        faults.find(|it| it["diagnosis"]["cause"] == "proxy_on_loopback").context("no such fault")
    })?;
    trial.prove_fix("curl", on_loopback, url, &fault)?;

    trial.network.start_proxy(Mode::Password, 3129)?;
    let with = |account: &str| variables(&format!("https_proxy=http://{account}proxy.corp.example:3129"));
    for (unit, account, advice) in [
        ("none.service", String::new(), "Put USER:PASSWORD@ before the host in https_proxy"),
        ("wrong.service", format!("{USER}:SESAME@"), "Check the user and the password in https_proxy"),
    ] {
        ensure!(!trial.fetch("curl", unit, &with(&account), url)?);
        let diagnosis = &trial.agent.fault_of(unit)?["diagnosis"];
        assert_eq!(diagnosis["cause"], "proxy_auth_failed");
        ensure!(diagnosis["fix"].as_str().is_some_and(|fix| fix.starts_with(advice)), "{diagnosis}");
    }
    ensure!(trial.fetch("curl", "mended", &with(&format!("{USER}:{PASSWORD}@")), url)?);
    ensure!(!trial.agent.status("json")?.contains("SESAME"));
    Ok(())
}
