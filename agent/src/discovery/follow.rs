//! The two ways a source is kept current, by watching and by polling, and what is done when they fail.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::StreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Resource, ResourceExt};
use proxywatch_core::cluster::{DiscoverySource, ObjectChange};
use serde::de::DeserializeOwned;
use tokio::time::Instant;
use tracing::{debug, info, warn};

use super::errors::{describe, status};
use super::pace::{Cost, Pace, jittered};

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(20);
/// A refusal will not change until someone edits a role or installs something.
const LONGEST_RETRY_WHEN_REFUSED: Duration = Duration::from_mins(30);
/// A failure this long after a retry is a new one, and its back-off starts afresh.
const RECOVERED_AFTER: Duration = Duration::from_mins(3);
const POLL_TIMEOUT: Duration = Duration::from_mins(2);

/// Is told whether a source's last read worked.
pub(super) type SourceObserver = Arc<dyn Fn(DiscoverySource, bool) + Send + Sync>;

/// One source's health and back-off.
pub(super) struct Follower {
    source: DiscoverySource,
    observer: SourceObserver,
    /// Whether the present failure, if there is one, is a refusal.
    failing: Option<bool>,
    retry: Duration,
    retried: Instant,
    /// Set for a watch whose list is large.
    pace: Option<Pace>,
    is_quiet: bool,
}

/// Gives up on a read that takes too long.
pub(super) async fn in_time<T>(read: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(POLL_TIMEOUT, read).await?
}

impl Follower {
    pub fn new(source: DiscoverySource, observer: &SourceObserver) -> Self {
        observer(source, false);
        Self {
            source,
            observer: Arc::clone(observer),
            failing: None,
            retry: FIRST_RETRY,
            retried: Instant::now(),
            pace: None,
            is_quiet: false,
        }
    }

    /// Makes a watch wait for its turn before every list. A restart of the API server expires the
    /// watches of all agents in the same moment.
    pub fn listing_in_turn(self, pace: Pace) -> Self {
        // A wait is reported as being down, which one that is in a hurry must not take for a result.
        Self { pace: Some(pace).filter(|pace| !pace.is_hurried()), ..self }
    }

    /// Keeps a refusal out of the log of a command, for a source that most clusters lack.
    pub fn quiet_if(self, is_quiet: bool) -> Self {
        Self { is_quiet, ..self }
    }

    fn succeeded(&mut self) {
        if self.failing.take().is_some() {
            info!(source = <&str>::from(self.source), "discovery works again");
        }
        (self.observer)(self.source, true);
    }

    /// Logs a failure unless it is more of the same, and waits.
    async fn failed(&mut self, error: &anyhow::Error) {
        let (status, source) = (status(error), <&str>::from(self.source));
        let refused = matches!(status, Some(403 | 404));
        if self.failing.replace(refused) != Some(refused) {
            if refused && self.is_quiet {
                debug!(source, "not read: {}", describe(error));
            } else if status == Some(404) {
                info!(source, "not in this cluster; going on without it");
            } else {
                warn!(source, "discovery failed; going on with what is known: {}", describe(error));
            }
        }
        (self.observer)(self.source, false);
        let longest = if refused { LONGEST_RETRY_WHEN_REFUSED } else { LONGEST_RETRY };
        if self.retried.elapsed() > RECOVERED_AFTER {
            self.retry = FIRST_RETRY;
        }
        tokio::time::sleep(jittered(self.retry.min(longest))).await;
        self.retried = Instant::now();
        self.retry = longest.min(self.retry * if refused { 4 } else { 2 });
    }

    /// Calls `read` until it works.
    pub async fn read<T, F: Future<Output = Result<T>>>(&mut self, read: impl Fn() -> F) -> T {
        loop {
            match read().await {
                Ok(value) => {
                    self.retry = FIRST_RETRY;
                    self.succeeded();
                    return value;
                }
                Err(error) => self.failed(&error).await,
            }
        }
    }

    /// Watches for ever. Each object is reduced by `slim` as soon as it arrives.
    pub async fn watch<K, T>(
        mut self,
        api: kube::Api<K>,
        config: watcher::Config,
        slim: impl Fn(K) -> T,
        mut changed: impl FnMut(ObjectChange<T>),
    ) where
        K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let client = api.clone().into_client();
        let mut events = pin!(watcher(api, config));
        let mut listing = Vec::new();
        while let Some(event) = events.next().await {
            let change = match event {
                Ok(Event::Init) => {
                    listing.clear();
                    if let Some(pace) = &self.pace {
                        (self.observer)(self.source, false);
                        pace.turn(Cost::WholeList).await;
                    }
                    continue;
                }
                Ok(Event::InitApply(object)) => {
                    listing.push(slim(object));
                    continue;
                }
                Ok(Event::InitDone) => ObjectChange::Listed(std::mem::take(&mut listing)),
                Ok(Event::Apply(object)) => ObjectChange::Applied(slim(object)),
                Ok(Event::Delete(object)) => ObjectChange::Deleted(slim(object)),
                // An expired watch is routine: the watcher lists again.
                Err(watcher::Error::WatchError(status)) if status.code == 410 => {
                    tokio::time::sleep(jittered(FIRST_RETRY)).await;
                    continue;
                }
                Err(error) => {
                    let (resumes, error) =
                        (!matches!(error, watcher::Error::InitialListFailed(_)), error.into());
                    self.failed(&error).await;
                    // A resumed watch says nothing until something changes, so ask whether the way is open.
                    let answers = async || {
                        matches!(
                            tokio::time::timeout(LONGEST_RETRY, client.apiserver_version()).await,
                            Ok(Ok(_))
                        )
                    };
                    if resumes && status(&error).is_none_or(|code| code >= 429) && answers().await {
                        self.succeeded();
                    }
                    continue;
                }
            };
            // A list that works must not hurry the retry of a watch that is refused after it.
            if !matches!(change, ObjectChange::Listed(_)) || self.failing != Some(true) {
                self.retry = FIRST_RETRY;
            }
            changed(change);
            self.succeeded();
        }
    }

    /// Watches a few objects, and passes on all of them whenever one changes.
    pub async fn mirror<K, T: Clone>(
        self,
        api: kube::Api<K>,
        config: watcher::Config,
        slim: impl Fn(K) -> T,
        mut changed: impl FnMut(Vec<T>),
    ) where
        K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let mut objects = BTreeMap::new();
        let keep = |change| {
            match change {
                ObjectChange::Listed(all) => objects = BTreeMap::from_iter(all),
                ObjectChange::Applied((name, object)) => drop(objects.insert(name, object)),
                ObjectChange::Deleted((name, _)) => drop(objects.remove(&name)),
            }
            changed(objects.values().cloned().collect());
        };
        self.watch(api, from_cache(config), |object| (object.name_any(), slim(object)), keep).await;
    }
}

/// Lists from the API server's cache. With a page size, kube would ask for a consistent list instead.
pub(super) fn from_cache(config: watcher::Config) -> watcher::Config {
    watcher::Config { page_size: None, ..config.any_semantic() }
}

#[cfg(test)]
mod tests;
