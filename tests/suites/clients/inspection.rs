//! Real clients behind a Squid that inspects TLS: each is reported, and its fix makes it succeed.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rig::Rig;
use rig::firewalled::{ExternalNames, Firewalled};
use rig::process::output;
use rig::proxies::Mode;

use crate::table::PROGRAMS;

const URL: &str = "https://open.example.com/";
const PROXY: &str = "http://proxy.corp.example:3129";
const JVM_PROXY: &str = "-Dhttps.proxyHost=proxy.corp.example -Dhttps.proxyPort=3129";

/// The programs, and what each one's fix must name.
const CLIENTS: [(&str, &str); 14] = [
    ("curl", "CURL_CA_BUNDLE"),
    ("git", "GIT_SSL_CAINFO"),
    ("gnu-wget", "ca_certificate"),
    ("go", "SSL_CERT_FILE"),
    ("urllib", "SSL_CERT_FILE"),
    ("requests", "REQUESTS_CA_BUNDLE"),
    ("httpx", "SSL_CERT_FILE"),
    ("aiohttp", "SSL_CERT_FILE"),
    ("undici", "NODE_EXTRA_CA_CERTS"),
    ("node-request", "NODE_EXTRA_CA_CERTS"),
    ("java-httpclient", "-Djavax.net.ssl.trustStore"),
    ("java-httpurlconnection", "-Djavax.net.ssl.trustStore"),
    ("ruby-net-http", "SSL_CERT_FILE"),
    ("perl-lwp", "PERL_LWP_SSL_CA_FILE"),
];

type Variables = BTreeMap<String, String>;

/// Whether the program called `name` gets the page.
fn fetch(network: &Firewalled<'_>, name: &str, further: &Variables) -> Result<bool> {
    let program = PROGRAMS.iter().find(|it| it.name == name).context("no such program")?;
    let mut words = program.command()?;
    // A test user has no wgetrc but the one that the fix makes.
    words.retain(|word| word != "--no-config");
    let mut client = network.client(&format!("{name}.service"), &words)?;
    for trusting in ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"] {
        client.env_remove(trusting);
    }
    // Ruby takes the proxy for HTTPS from `http_proxy`.
    client.envs([("https_proxy", PROXY), ("http_proxy", PROXY), ("JAVA_TOOL_OPTIONS", JVM_PROXY)]);
    let ran = client.arg(URL).envs(further).output()?;
    let said = String::from_utf8_lossy(&ran.stdout);
    Ok(ran.status.success() && (said.trim().is_empty() || said.starts_with("200")))
}

/// Does what `fix` says, and returns the variables that come of it.
fn follow(rig: &Rig, fix: &str, ca: &Path) -> Result<Variables> {
    let mut variables = Variables::new();
    for sentence in fix.split("Set ").skip(1) {
        let (name, _) = sentence.split_once(" to a PEM file").context("no variable")?;
        variables.insert(name.to_owned(), ca.display().to_string());
    }
    if fix.contains("`ca_certificate = FILE` to wgetrc") {
        let file = rig.file("wgetrc", format!("ca_certificate = {}\n", ca.display()))?;
        variables.insert("WGETRC".into(), file.display().to_string());
    }
    if fix.contains("copy of the JVM's lib/security/cacerts") {
        let java = output(Command::new("sh").args(["-c", r#"realpath "$(command -v java)""#]))?;
        let home = Path::new(java.trim()).ancestors().nth(2).context("no home")?;
        let store = rig.file("cacerts", fs::read(home.join("lib/security/cacerts"))?)?;
        let import = ["-importcert", "-noprompt", "-storepass", "changeit", "-file"];
        output(Command::new("keytool").args(import).arg(ca).arg("-keystore").arg(&store))?;
        let options = format!("{JVM_PROXY} -Djavax.net.ssl.trustStore={}", store.display());
        variables.insert("JAVA_TOOL_OPTIONS".into(), options);
    }
    Ok(variables)
}

#[test]
fn each_client_is_reported_and_its_fix_makes_it_succeed() -> Result<()> {
    let rig = Rig::new("ebpf")?;
    let mut network = Firewalled::new(&rig, ExternalNames::Resolve)?;
    network.start_proxy(Mode::Inspect, 3129)?;
    network.start_site("203.0.113.10", 443)?;
    let (agent, (ca, _)) = (rig.agent("")?, rig.company_ca()?);
    for (name, _) in CLIENTS {
        for _ in 0..3 {
            ensure!(!fetch(&network, name, &Variables::new())?, "{name} works without a fix");
        }
    }
    for (name, setting) in CLIENTS {
        let fault = agent.fault_of(&format!("{name}.service"))?;
        let (diagnosis, fix) =
            (&fault["diagnosis"], fault["diagnosis"]["fix"].as_str().unwrap_or_default());
        println!("{name}: {}, certain: {}: {fix}", fault["severity"], diagnosis["certain"]);
        ensure!(diagnosis["cause"] == "certificate_rejected" && fix.contains(setting), "{fault:#}");
        ensure!(fix.contains("public roots"), "{fault:#}");
        let is_hedged =
            diagnosis["summary"].to_string().contains("expired certificate or a wrong name");
        ensure!(diagnosis["certain"] != is_hedged, "{fault:#}");
        ensure!(
            fetch(&network, name, &follow(&rig, fix, &ca)?)?,
            "the fix fails for {name}: {fix}"
        );
    }
    Ok(())
}
