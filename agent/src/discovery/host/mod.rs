//! Learns from the node's own files and interfaces, which are there before a cluster is.

mod addresses;
mod files;
mod formats;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use files::{Content, Files};
use proxywatch_core::cluster::{Facts, HostFacts, Node, Snapshot};
use proxywatch_dialects::Host;
use tokio::sync::watch;

/// The files appear one by one during an install, and a request may follow within seconds.
const INTERVAL: Duration = Duration::from_secs(1);
/// Listing the interfaces of a node with many pods costs more, so it is done every so many rounds.
const ROUNDS_BETWEEN_INTERFACES: u32 = 10;

/// What the files below `root` tell, if there is one.
pub fn host_snapshot(root: Option<PathBuf>) -> Snapshot {
    let host = root.map(|root| HostReader::new(root).read()).unwrap_or_default();
    Snapshot { host, ..Snapshot::default() }
}

/// Reads a node's files, and remembers what each has told.
pub struct HostReader {
    files: Files,
    /// The node, if the command runs on it. Its hosts are those of its interfaces.
    own: Option<Node>,
}

impl HostReader {
    /// A reader of the files below `root`.
    pub fn new(root: PathBuf) -> Self {
        Self { files: Files::new(root), own: None }
    }

    /// Whether Kubernetes has been installed there, or is being.
    pub fn is_node(&self) -> bool {
        self.files.has_kubernetes()
    }

    /// The same, for a command that runs on that node, which is called `name`.
    #[must_use]
    pub fn running_on(self, name: &str) -> Self {
        Self {
            own: Some(Node { name: name.to_owned(), hosts: addresses::own(), platform: None }),
            ..self
        }
    }

    /// What is known now.
    pub fn read(&mut self) -> Arc<HostFacts> {
        self.files.refresh();
        Arc::new(self.combine())
    }

    /// Publishes each change for as long as it is polled.
    pub async fn follow(mut self, snapshots: watch::Sender<Snapshot>) {
        for round in (0..ROUNDS_BETWEEN_INTERFACES).cycle() {
            tokio::time::sleep(INTERVAL).await;
            let mut has_changed = self.files.refresh();
            if let Some(own) = self.own.as_mut().filter(|_| has_changed || round == 0) {
                let now = addresses::own();
                has_changed |= std::mem::replace(&mut own.hosts, now) != own.hosts;
            }
            if has_changed {
                snapshots.send_modify(|snapshot| snapshot.host = Arc::new(self.combine()));
            }
        }
    }

    fn combine(&self) -> HostFacts {
        let (mut parts, mut rancher, mut lines) = (Vec::new(), Vec::new(), &[][..]);
        let mut unit_settings = BTreeMap::new();
        for content in self.files.contents() {
            match content {
                Content::Facts(facts) => parts.push(facts.clone()),
                Content::RancherSettings(settings) => rancher.extend(settings),
                Content::Hosts(all) => lines = all,
                Content::UnitSettings(unit, settings) => {
                    unit_settings.insert(unit.clone(), Arc::new(settings.clone()));
                }
            }
        }
        let mut facts: Facts =
            parts.into_iter().chain([formats::rancher_facts(&rancher)]).collect();
        let mut own = self.own.clone();
        if let Some(own) = &mut own {
            own.hosts.push(own.name.clone());
        }
        let mut names = BTreeMap::<_, Vec<_>>::new();
        for (address, aliases) in lines {
            // Debian gives the machine's own names a loopback address.
            let is_own = |node: &&mut Node| address.is_loopback() && aliases.contains(&node.name);
            if let Some(own) = own.as_mut().filter(is_own) {
                own.hosts.extend_from_slice(aliases);
            }
            let is_alias = |name: &str| aliases.contains(&Host::parse(name).to_string());
            let server = facts.api_servers.iter().find(|(name, _)| is_alias(name));
            facts.api_servers.extend(server.map(|(_, port)| (address.to_string(), *port)));
            for alias in aliases {
                names.entry(alias.clone()).or_default().push(*address);
            }
        }
        facts.nodes.extend(own);
        HostFacts { facts, names, unit_settings }
    }
}
