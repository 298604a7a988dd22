//! Keeps the proxies' names resolved.

use std::time::Duration;

use proxywatch_core::traffic::proxies::{Proxies, Proxy};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tracing::{info, warn};

use crate::capture;

const INTERVAL: Duration = Duration::from_secs(15);
const FIRST_RETRY: Duration = Duration::from_secs(1);
/// How long the start waits for DNS. Without an answer, the port is watched on every address.
const START_PATIENCE: Duration = Duration::from_millis(200);

pub async fn start(proxies: &[Proxy], tasks: &mut JoinSet<()>) -> watch::Sender<Proxies> {
    let (sender, mut receiver) = watch::channel(Proxies::new(proxies.iter().cloned()));
    let named = || proxies.iter().filter(|proxy| matches!(proxy, Proxy::Named(..)));
    for proxy in proxies {
        keep_resolved(proxy, &sender, tasks);
    }
    let resolved =
        |all: &Proxies| named().flat_map(|p| all.endpoints_of(p)).all(|e| e.address.is_some());
    let _ = tokio::time::timeout(START_PATIENCE, receiver.wait_for(resolved)).await;
    sender
}

/// If `proxy` has a name, looks it up for as long as `tasks` run.
pub fn keep_resolved(proxy: &Proxy, proxies: &watch::Sender<Proxies>, tasks: &mut JoinSet<()>) {
    if matches!(proxy, Proxy::Named(..)) {
        tasks.spawn(follow(proxy.clone(), proxies.clone()));
    }
}

async fn follow(proxy: Proxy, proxies: watch::Sender<Proxies>) {
    let mut retry = None;
    loop {
        match tokio::net::lookup_host(proxy.to_string()).await {
            Ok(found) => {
                proxies
                    .send_modify(|all| all.resolved(&proxy, found.map(|a| a.ip()), capture::now()));
                if retry.take().is_some() {
                    info!("{proxy} resolves again");
                }
            }
            Err(error) => {
                if retry.is_none() {
                    let otherwise = if proxies.borrow().is_configured(&proxy) {
                        "or else its port on every address"
                    } else {
                        "if it had any"
                    };
                    warn!(
                        "cannot resolve {proxy} ({error}); watching its last addresses, {otherwise}"
                    );
                }
                retry = Some(retry.map_or(FIRST_RETRY, |wait: Duration| INTERVAL.min(wait * 2)));
            }
        }
        tokio::time::sleep(retry.unwrap_or(INTERVAL)).await;
    }
}
