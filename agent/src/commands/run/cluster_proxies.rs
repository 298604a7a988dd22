//! Watches the proxies that the cluster's objects name, when the back end cannot find any itself.

use std::collections::BTreeMap;

use proxywatch_core::traffic::proxies::{Proxies, Proxy};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::resolver;
use crate::discovery::Discovery;

/// Adds them to `proxies` from the moment that `backend_finds` is false. It never returns.
pub async fn follow(
    discovery: Discovery,
    proxies: watch::Sender<Proxies>,
    mut backend_finds: watch::Receiver<bool>,
) {
    let mut sources = JoinSet::new();
    if backend_finds.wait_for(|finds| !finds).await.is_err() {
        return std::future::pending().await;
    }
    discovery.follow_cluster_proxy(&mut sources);
    let mut snapshots = discovery.snapshots().subscribe();
    snapshots.mark_changed();
    // Dropping a proxy's tasks ends them.
    let mut followers = BTreeMap::<Proxy, JoinSet<()>>::new();
    while snapshots.changed().await.is_ok() {
        let mut named = snapshots.borrow_and_update().proxies();
        named.retain(|proxy| !proxies.borrow().is_configured(proxy));
        if followers.keys().eq(&named) {
            continue;
        }
        followers.retain(|proxy, _| named.contains(proxy));
        proxies.send_modify(|all| all.set_discovered(&named));
        for proxy in named {
            followers.entry(proxy.clone()).or_insert_with(|| {
                let mut tasks = JoinSet::new();
                resolver::keep_resolved(&proxy, &proxies, &mut tasks);
                discovery.follow_proxy(proxy, proxies.clone(), &mut tasks);
                tasks
            });
        }
    }
}
