//! Finds the node's files, and reads each again when it has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use proxywatch_core::cluster::Facts;
use proxywatch_core::files::read_settings;
use proxywatch_dialects::{Environment, printable};
use serde_json::Value;
use tracing::warn;

use super::super::documents::kubeconfig;
use super::formats::{self, RancherSetting};
use crate::config::{read_text, yaml};

const MAX_FILES_A_FOLDER: usize = 64;

#[derive(Clone, Copy, Debug)]
enum HostFileKind {
    Kubeconfig,
    StaticPod,
    RancherConfig,
    Hosts,
    /// The variables of a systemd unit. k3s keeps its proxy there, and erases its own environment.
    UnitVariables,
}

/// The folders and files that are read. Later settings of k3s and RKE2 override earlier ones.
const PLACES: [(&str, HostFileKind); 12] = [
    ("etc/hosts", HostFileKind::Hosts),
    ("etc/kubernetes", HostFileKind::Kubeconfig),
    ("etc/kubernetes/manifests", HostFileKind::StaticPod),
    ("etc/rancher/k3s/k3s.yaml", HostFileKind::Kubeconfig),
    ("etc/rancher/k3s/config.yaml", HostFileKind::RancherConfig),
    ("etc/rancher/k3s/config.yaml.d", HostFileKind::RancherConfig),
    ("etc/rancher/rke2/rke2.yaml", HostFileKind::Kubeconfig),
    ("etc/rancher/rke2/config.yaml", HostFileKind::RancherConfig),
    ("etc/rancher/rke2/config.yaml.d", HostFileKind::RancherConfig),
    ("etc/systemd/system/k3s.service.env", HostFileKind::UnitVariables),
    ("etc/systemd/system/k3s-agent.service.env", HostFileKind::UnitVariables),
    ("var/lib/rancher/rke2/agent/pod-manifests", HostFileKind::StaticPod),
];

/// All that is kept of a file.
pub(super) enum Content {
    Facts(Facts),
    RancherSettings(Vec<RancherSetting>),
    /// Each address with its names.
    Hosts(Vec<(IpAddr, Vec<String>)>),
    /// A unit, and its proxy settings.
    UnitSettings(String, Environment),
}

impl HostFileKind {
    /// Whether a file of this name in one of the folders is of this kind.
    fn has_name(self, name: &str) -> bool {
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        match self {
            _ if name.starts_with('.') => false,
            // A cloud provider's `cloud.conf` is in another format.
            Self::Kubeconfig if name.starts_with("cloud") => false,
            // The API server reaches its webhooks with kubeconfigs too.
            Self::Kubeconfig if name.contains("webhook") || name.contains("audit") => false,
            Self::Kubeconfig => extension == "conf" || name.contains("kubeconfig"),
            _ => ["yaml", "yml", "json"].contains(&extension),
        }
    }

    fn read(self, path: &Path) -> Result<Content> {
        let text = read_text(path)?;
        let facts =
            |of: fn(&Value) -> Facts| Ok(Content::Facts(mappings(&text)?.iter().map(of).collect()));
        match self {
            Self::Kubeconfig => facts(kubeconfig),
            Self::StaticPod => facts(formats::static_pod),
            Self::RancherConfig => Ok(Content::RancherSettings(
                mappings(&text)?.iter().flat_map(formats::rancher_settings).collect(),
            )),
            Self::UnitVariables => {
                let unit = printable(path.file_stem().unwrap_or_default().as_encoded_bytes());
                let settings = read_settings(&path.to_string_lossy(), &text)?;
                Ok(Content::UnitSettings(unit, settings.environment()))
            }
            Self::Hosts => Ok(Content::Hosts(formats::hosts(&text))),
        }
    }
}

fn mappings(text: &str) -> Result<Vec<Value>> {
    let documents: Vec<Value> = yaml::documents(text)?;
    let is_mapping = |document: &Value| document.is_object() || document.is_null();
    ensure!(documents.iter().all(is_mapping), "it does not hold lines of the form `key: value`");
    Ok(documents)
}

/// Changes whenever the file's content or its permissions do.
type Version = (u64, u64, i64, i64);

#[derive(Default)]
struct KnownFile {
    version: Version,
    /// What it told when it was last read whole. An installer may be halfway through rewriting it.
    content: Option<Content>,
}

pub(super) struct Files {
    root: PathBuf,
    /// By their place in `PLACES`, and then by name.
    known: BTreeMap<(usize, PathBuf), KnownFile>,
    /// What has been warned of, and has not been readable since.
    failing: BTreeSet<PathBuf>,
}

impl Files {
    pub fn new(root: PathBuf) -> Self {
        Self { root, known: BTreeMap::new(), failing: BTreeSet::new() }
    }

    pub fn has_kubernetes(&self) -> bool {
        ["etc/kubernetes", "etc/rancher"].iter().any(|folder| self.root.join(folder).is_dir())
    }

    pub fn contents(&self) -> impl Iterator<Item = &Content> {
        self.known.values().filter_map(|file| file.content.as_ref())
    }

    /// Reads what is new, forgets what is gone, and returns whether there was either.
    pub fn refresh(&mut self) -> bool {
        let mut before = std::mem::take(&mut self.known);
        let mut has_changed = false;
        for (index, (place, kind)) in PLACES.into_iter().enumerate() {
            let place = self.root.join(place);
            let listed = list(&place, kind).unwrap_or_else(|error| {
                if ![ErrorKind::NotFound, ErrorKind::NotADirectory].contains(&error.kind()) {
                    self.warn_once(&place, &error.into());
                }
                Vec::new()
            });
            for (path, version) in listed {
                let key = (index, path);
                let mut file = before.remove(&key).unwrap_or_default();
                if std::mem::replace(&mut file.version, version) != version {
                    has_changed = true;
                    match kind.read(&key.1) {
                        Ok(content) => {
                            file.content = Some(content);
                            self.failing.remove(&key.1);
                        }
                        Err(error) => self.warn_once(&key.1, &error),
                    }
                }
                self.known.insert(key, file);
            }
        }
        for (_, gone) in before.keys() {
            self.failing.remove(gone);
        }
        has_changed || !before.is_empty()
    }

    fn warn_once(&mut self, path: &Path, error: &anyhow::Error) {
        if self.failing.insert(path.to_owned()) {
            warn!("going on without {}: {error:#}", printable(path.as_os_str().as_encoded_bytes()));
        }
    }
}

/// The file at `place`, or those of this `kind` in the folder. A pipe or a device is no file.
fn list(place: &Path, kind: HostFileKind) -> io::Result<Vec<(PathBuf, Version)>> {
    let mut paths = vec![place.to_owned()];
    if fs::metadata(place)?.is_dir() {
        let entries = fs::read_dir(place)?.flatten();
        let named = entries.filter(|entry| kind.has_name(&entry.file_name().to_string_lossy()));
        paths = named.map(|entry| entry.path()).take(MAX_FILES_A_FOLDER).collect();
    }
    let with_version = |path: PathBuf| {
        let file = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?;
        Some((path, version(&file)))
    };
    Ok(paths.into_iter().filter_map(with_version).collect())
}

#[cfg(unix)]
fn version(file: &fs::Metadata) -> Version {
    use std::os::unix::fs::MetadataExt;
    (file.ino(), file.size(), file.ctime(), file.ctime_nsec())
}

/// Only the agent reads a file a second time.
#[cfg(not(unix))]
fn version(_: &fs::Metadata) -> Version {
    Version::default()
}
