//! Keeps the proxies that were found in a file. After a restart, a client that keeps its connection
//! open gives no new occasion to find its proxy.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::stored;

/// Every release must read every earlier version; `tests/cases` holds a file of each.
const VERSION: u32 = 1;
const LEAST_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
struct StoredProxies {
    version: u32,
    proxies: BTreeSet<SocketAddr>,
}

/// The path of the file.
#[derive(Clone, Debug)]
pub struct ProxyCache(pub PathBuf);

impl ProxyCache {
    /// The proxies that were last known, or none.
    pub fn load(&self) -> BTreeSet<SocketAddr> {
        let take = |StoredProxies { version, proxies }| {
            stored::ensure_version(version, VERSION).map(|()| proxies)
        };
        stored::load(&self.0, take).unwrap_or_default()
    }

    /// Writes each change, for as long as it is polled.
    pub async fn keep_current(self, mut found: watch::Receiver<BTreeSet<SocketAddr>>) {
        let mut warned = false;
        while found.changed().await.is_ok() {
            let proxies = found.borrow_and_update().clone();
            let result = stored::save(&self.0, &StoredProxies { version: VERSION, proxies });
            stored::warn_once(result, &self.0, &mut warned);
            tokio::time::sleep(LEAST_INTERVAL).await;
        }
        std::future::pending::<()>().await;
    }
}
