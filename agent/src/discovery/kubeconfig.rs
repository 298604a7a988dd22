//! Finds, merges and reads kubeconfigs as kubectl does.
//!
//! kube's own way to a `Config` reads the proxy variables, and fails if they are malformed. This
//! one reads none, so the agent can use it too.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use kube::Config;
use kube::config::{ExecAuthCluster, Kubeconfig};
use proxywatch_dialects::printable;
use secrecy::ExposeSecret;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;

use crate::config::{read_verbatim, yaml};

/// Room for thousands of clusters with their certificates.
const MAX_BYTES: u64 = 64 << 20;

/// The files in `KUBECONFIG` that exist, or else the one in the home folder if it does.
pub(super) fn usual_paths() -> Result<Vec<PathBuf>> {
    let Some(list) = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) else {
        let in_home = std::env::home_dir().map(|home| home.join(".kube/config"));
        return Ok(in_home.into_iter().filter(|path| path.exists()).collect());
    };
    let paths: Vec<_> = std::env::split_paths(&list).filter(|path| path.exists()).collect();
    if paths.is_empty() {
        bail!("no file in KUBECONFIG exists: {}", printable(list.as_encoded_bytes()));
    }
    Ok(paths)
}

/// kube's own reader bounds no file's size, and calls one with very many values invalid.
pub(super) fn read(path: &Path) -> Result<Kubeconfig> {
    let text = read_verbatim(File::open(path).context("cannot read it")?, MAX_BYTES)?;
    let documents = yaml::documents_or(&text, |_| {
        "it is not a valid kubeconfig; check it with `kubectl config view`".to_owned()
    })?;
    let mut documents = documents.into_iter().map(without_empty_values);
    let mut kubeconfig = documents.try_fold(Kubeconfig::default(), Kubeconfig::merge)?;
    let folder = path.parent().unwrap_or(path);
    for file in named_files(&mut kubeconfig) {
        // An absolute path stays as it is.
        *file = folder.join(&file).to_string_lossy().into_owned();
    }
    Ok(kubeconfig)
}

/// To kubectl, an empty value is none. To kube, it would hide the one that is to count.
fn without_empty_values(mut kubeconfig: Kubeconfig) -> Kubeconfig {
    kubeconfig.current_context.take_if(|it| it.is_empty());
    for user in kubeconfig.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        for secret in [&mut user.token, &mut user.password, &mut user.client_key_data] {
            secret.take_if(|it| it.expose_secret().is_empty());
        }
        let files = [&mut user.token_file, &mut user.client_certificate, &mut user.client_key];
        for text in files.into_iter().chain([&mut user.username, &mut user.client_certificate_data])
        {
            text.take_if(|it| it.is_empty());
        }
    }
    kubeconfig
}

/// The paths that start at the kubeconfig's own folder, if they are relative.
fn named_files(kubeconfig: &mut Kubeconfig) -> impl Iterator<Item = &mut String> {
    let clusters = kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut());
    let authorities = clusters.map(|cluster| cluster.certificate_authority.as_mut());
    let users = kubeconfig.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut());
    let credentials = users.flat_map(|user| {
        // A plugin's bare name is looked for on the `PATH`.
        let plugin = user.exec.as_mut().and_then(|plugin| plugin.command.as_mut());
        [
            user.client_certificate.as_mut(),
            user.client_key.as_mut(),
            user.token_file.as_mut(),
            plugin.filter(|command| command.contains('/')),
        ]
    });
    authorities.chain(credentials).flatten()
}

/// One context of a kubeconfig.
pub(super) struct ChosenContext {
    pub name: String,
    /// Its settings, without a proxy.
    pub config: Config,
    /// The `proxy-url` of its cluster.
    pub proxy_url: Option<String>,
}

pub(super) fn certificates(pem: &[u8]) -> Result<Vec<Vec<u8>>> {
    let certificates = CertificateDer::pem_slice_iter(pem).map(|it| it.map(|der| der.to_vec()));
    certificates.collect::<Result<_, _>>().ok().context("its certificate authority is not PEM")
}

/// The context that has this `name`, or else the current one.
pub(super) fn context_in(kubeconfig: Kubeconfig, name: Option<&str>) -> Result<ChosenContext> {
    let Kubeconfig { current_context, contexts, clusters, auth_infos, .. } = kubeconfig;
    let name = name.or(current_context.as_deref()).context("it has no current context")?;
    let names: Vec<_> = contexts.iter().map(|it| printable(it.name.as_bytes())).collect();
    let context = contexts.into_iter().find(|it| it.name == name).and_then(|it| it.context);
    let name = printable(name.as_bytes());
    let context = context
        .with_context(|| format!("it has no context `{name}`; it has {}", names.join(", ")))?;
    let cluster = clusters.into_iter().find(|it| it.name == context.cluster);
    let cluster = cluster
        .and_then(|it| it.cluster)
        .with_context(|| format!("it lacks the cluster of context `{name}`"))?;
    let user = auth_infos.into_iter().find(|it| Some(&it.name) == context.user.as_ref());

    let server = cluster.server.as_ref().context("its cluster has no server")?;
    let mut config = Config::new(server.parse().context("its cluster's server is not a URL")?);
    let for_plugin = ExecAuthCluster::try_from(&cluster).map_err(|error| anyhow!("{error}"))?;
    config.root_cert =
        for_plugin.certificate_authority_data.as_deref().map(certificates).transpose()?;
    config.auth_info = user.and_then(|it| it.auth_info).unwrap_or_default();
    if let Some(plugin) = config.auth_info.exec.as_mut().filter(|it| it.provide_cluster_info) {
        plugin.cluster = Some(for_plugin);
    }
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
    config.disable_compression = cluster.disable_compression.unwrap_or(false);
    config.tls_server_name = cluster.tls_server_name;
    if let Some(namespace) = context.namespace.filter(|it| !it.is_empty()) {
        config.default_namespace = namespace;
    }
    Ok(ChosenContext { name, config, proxy_url: cluster.proxy_url.filter(|url| !url.is_empty()) })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::read;

    #[test]
    fn a_relative_path_starts_at_the_kubeconfigs_folder() {
        let folder = tempfile::tempdir().unwrap();
        let kubeconfig = |start: &str| {
            let file = |name| format!("{start}{name}");
            json!({
                "clusters": [{"name": "c", "cluster": {"certificate-authority": file("ca")}}],
                "users": [
                    {"name": "a", "user": {"client-certificate": file("crt"), "client-key": file("key")}},
                    {"name": "b", "user": {"tokenFile": file("token"), "exec": {"command": file("bin/login")}}},
                    {"name": "c", "user": {"tokenFile": "/run/token", "exec": {"command": "login"}}},
                ],
            })
        };
        let path = folder.path().join("config");
        std::fs::write(&path, kubeconfig("").to_string()).unwrap();
        let want = kubeconfig(&format!("{}/", folder.path().display()));
        let want: super::Kubeconfig = serde_json::from_value(want).unwrap();
        assert_eq!(json!(read(&path).unwrap()), json!(want));
    }
}
