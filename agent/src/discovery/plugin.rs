//! Runs a kubeconfig's credential plugin once, for a command that ends before its answer expires.
//!
//! kube runs it three times for each client, and a plugin may ask for a password every time. No error
//! repeats what a plugin printed, or its arguments.

use std::io::{self, IsTerminal};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Error, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use proxywatch_dialects::printable;
use serde::Deserialize;
use serde_json::json;

use crate::config::yaml;

#[derive(Deserialize)]
struct ExecCredential {
    status: Credentials,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Credentials {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
}

/// Puts the plugin's answer in its place. As with kubectl, a token or a password comes first.
pub(super) fn run_once(user: &mut AuthInfo) -> Result<()> {
    let has_other = user.token.is_some() || user.token_file.is_some() || user.password.is_some();
    let Some(plugin) = user.exec.take().filter(|_| !has_other) else { return Ok(()) };
    let interactive =
        plugin.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
    let mut question = json!({
        "apiVersion": plugin.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": interactive},
    });
    if let Some(cluster) = &plugin.cluster {
        question["spec"]["cluster"] = json!(cluster);
    }
    let variables =
        plugin.env.iter().flatten().filter_map(|it| it.get("name").zip(it.get("value")));
    let output = Command::new(plugin.command.as_deref().unwrap_or_default())
        .args(plugin.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", question.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stderr(Stdio::inherit())
        .output()
        .map_err(|cause| not_started(&plugin, &cause))?;
    if !output.status.success() {
        return Err(failed(&plugin, output.status));
    }
    let answer =
        yaml::documents(&String::from_utf8_lossy(&output.stdout)).ok().and_then(|mut it| it.pop());
    let ExecCredential { status } = answer.with_context(|| {
        format!("its credential plugin `{}` printed no ExecCredential", name(&plugin))
    })?;
    let given = |text: Option<String>| text.filter(|it| !it.is_empty());
    user.token = given(status.token).map(Into::into);
    if let Some((certificate, key)) =
        given(status.client_certificate_data).zip(status.client_key_data)
    {
        user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
        user.client_key_data = Some(BASE64_STANDARD.encode(key).into());
    }
    Ok(())
}

fn name(plugin: &ExecConfig) -> String {
    printable(plugin.command.as_deref().unwrap_or_default().trim().as_bytes())
}

pub(super) fn not_started(plugin: &ExecConfig, cause: &io::Error) -> Error {
    let hint =
        plugin.install_hint.as_ref().map(|it| it.split_whitespace().collect::<Vec<_>>().join(" "));
    let remedy =
        hint.map_or("install it, or put it on the PATH".into(), |it| printable(it.as_bytes()));
    anyhow!("its credential plugin `{}` cannot be started ({cause}); {remedy}", name(plugin))
}

pub(super) fn failed(plugin: &ExecConfig, status: ExitStatus) -> Error {
    anyhow!("its credential plugin `{}` failed ({status})", name(plugin))
}
