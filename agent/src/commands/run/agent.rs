//! Starts the agent's parts, and ends when told to or when one of them fails.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures_util::future::OptionFuture;
use jiff::Timestamp;
use proxywatch_core::traffic::analysis::Pipeline;
use proxywatch_core::traffic::classify::Classifier;
use proxywatch_core::traffic::proxies::Proxies;
use proxywatch_dialects::WANTED;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tracing::{info, warn};

use super::capture_loop::{CaptureLoop, Links};
use super::settings::RunSettings;
use super::{cluster_proxies, resolver};
use crate::capture::{BackendOptions, cgroup_lookup};
use crate::discovery::{Api, Discovery, HostReader, ProxyCache, SnapshotCache};
use crate::export::status::StatusSocket;
use crate::export::{Health, Metrics, QueuedStdout, events, http};
use crate::ledger::{Bookkeeper, Outlets, SharedLedger};
use crate::store::{AgentState, StoreSettings, StoreWriter, expire};

/// What finds no room stays owed in the ledger.
const QUEUED_FINDINGS: usize = 128;

pub(super) fn run(settings: RunSettings) -> Result<()> {
    abort_on_panic();
    return_large_blocks();
    for rule in settings.allow.iter().filter(|rule| rule.has_expired(Timestamp::now())) {
        warn!("the allow rule \"{}\" has expired, so what it covers is reported", rule.reason);
    }
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(4)
        .build()?;
    let result = runtime.block_on(serve(settings));
    // A name lookup cannot be cancelled, and may hang.
    runtime.shutdown_background();
    result
}

/// Once one large block has been freed, glibc would keep the next ones from the system.
fn return_large_blocks() {
    #[cfg(target_env = "gnu")]
    #[expect(unsafe_code, reason = "a call into the C library")]
    // SAFETY: it only changes a tuning setting, under the allocator's lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
    }
}

/// Whatever the build profile, a thread or task that dies must not leave the agent alive and blind.
fn abort_on_panic() {
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print_panic(panic);
        std::process::abort();
    }));
}

async fn serve(settings: RunSettings) -> Result<()> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let api = Api::new(settings.discovery.kubeconfig.as_deref()).await?;
    let listener = http::bind(settings.listen).await?;
    let wanted = settings.read_process.then_some(WANTED);
    let (backend, cgroup) = settings.backend.start(BackendOptions {
        cgroup: settings.cgroup.as_deref(),
        wanted,
        find_proxies: settings.find_proxies,
        find_bypasses: settings.find_bypasses,
        nflog_group: settings.nflog_group,
    })?;
    info!(backend = backend.name(), "listening on {}", listener.local_addr()?);
    let status_socket = bind_status_socket(&settings.status_socket);

    // None of these tasks ever ends by itself.
    let mut tasks = JoinSet::new();
    let node = settings.discovery.node.clone();
    let metrics = Arc::new(Metrics::new()?);
    let proxies = resolver::start(&settings.proxies, &mut tasks).await;
    let finds_proxies = watch::Sender::new(backend.finds_proxies());
    let found_proxies = if backend.finds_proxies() {
        recall_proxies(&settings, &mut tasks)
    } else {
        watch::Sender::default()
    };
    let (mut snapshots, mut store) = (watch::Sender::default(), None);
    if let Some(api) = &api {
        let discovery = discover(api, &settings, &proxies, &metrics, &mut tasks);
        snapshots = discovery.snapshots();
        store = settings.retention.map(|retention| StoreSettings {
            client: api.client.clone(),
            node: node.clone(),
            nodes: discovery.node_count(),
            retention,
        });
        if settings.find_proxies {
            let finds = finds_proxies.subscribe();
            tasks.spawn(cluster_proxies::follow(discovery, proxies.clone(), finds));
        }
    }
    let mut host = HostReader::new(settings.host_root.clone()).running_on(&node);
    snapshots.send_modify(|snapshot| snapshot.host = host.read());
    tasks.spawn(host.follow(snapshots.clone()));
    let has_discovery = api.is_some();
    let stdout = QueuedStdout::spawn(settings.output, node.clone(), std::io::stdout())?;
    let mut outlets = Outlets::new(stdout);
    outlets.printed = settings.printed;
    if let Some(api) = api.filter(|_| settings.kubernetes_events) {
        let (sender, findings) = mpsc::channel(QUEUED_FINDINGS);
        tasks.spawn(events::publish(api.client, node.clone(), findings, snapshots.subscribe()));
        outlets.events = Some(Box::new(sender));
    }

    let health = Arc::new(Health::new(backend.name(), Arc::clone(&metrics)));
    let ledger = SharedLedger::default();
    ledger.lock().allow_rules = settings.allow.iter().map(Into::into).collect();
    let mut writer = store.map(|store| {
        let (sender, findings) = mpsc::channel(QUEUED_FINDINGS);
        outlets.store = Some(Box::new(sender));
        tasks.spawn(expire(store.clone(), Timestamp::now));
        let (health, ledger, layout) =
            (Arc::clone(&health), ledger.clone(), settings.layout.clone());
        StoreWriter::new(
            store,
            AgentState { health, ledger, layout, snapshots: snapshots.subscribe() },
            findings,
        )
    });
    let mut news = snapshots.subscribe();
    let classifier = Classifier::new(settings.layout, news.borrow_and_update().clone());
    let pipeline = Pipeline::new(
        classifier,
        settings.allow,
        cgroup.map(cgroup_lookup),
        Bookkeeper::new(metrics, ledger.clone(), outlets),
        crate::capture::now,
    );
    let links = Links {
        proxies: proxies.subscribe(),
        snapshots: news,
        finds_proxies,
        found_proxies,
        has_discovery,
    };
    let mut capture = CaptureLoop::spawn(backend, pipeline, Arc::clone(&health), links)?;

    let status =
        OptionFuture::from(status_socket.as_ref().map(|it| it.serve(&node, &health, &ledger)));
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        result = capture.ended() => return result.context("the capture has failed"),
        Some(_) = tasks.join_next() => bail!("an internal task has ended"),
        never = http::serve(listener, Arc::clone(&health)) => match never {},
        Some(never) = status => match never {},
        Some(never) = OptionFuture::from(writer.as_mut().map(StoreWriter::run)) => match never {},
    }
    info!("stopping");
    let stopped = capture.stop().await;
    OptionFuture::from(writer.map(StoreWriter::finish)).await;
    stopped
}

fn bind_status_socket(path: &Path) -> Option<StatusSocket> {
    let complain = |error: &anyhow::Error| {
        warn!("`proxywatch status` will not work: cannot listen on {}: {error:#}", path.display());
    };
    StatusSocket::bind(path).inspect_err(complain).ok()
}

/// The proxies that an earlier run has found. Those that are sent are kept for the next.
fn recall_proxies(
    settings: &RunSettings,
    tasks: &mut JoinSet<()>,
) -> watch::Sender<BTreeSet<SocketAddr>> {
    let cache = ProxyCache(settings.status_socket.with_file_name("proxies.json"));
    let found = watch::Sender::new(cache.load());
    tasks.spawn(cache.keep_current(found.subscribe()));
    found
}

/// Starts discovery from what was last learned.
fn discover(
    api: &Api,
    settings: &RunSettings,
    proxies: &watch::Sender<Proxies>,
    metrics: &Arc<Metrics>,
    tasks: &mut JoinSet<()>,
) -> Discovery {
    let cache = SnapshotCache {
        path: settings.status_socket.with_file_name("discovery.json"),
        cluster: api.url(),
    };
    let snapshots = watch::Sender::new(cache.load());
    tasks.spawn(cache.keep_current(snapshots.subscribe()));
    let metrics = Arc::clone(metrics);
    let discovery = Discovery::new(api.clone(), snapshots, move |source, up| {
        metrics.set_discovery_up(source.into(), up);
    });
    discovery.follow_node(&settings.discovery.node, tasks);
    discovery.follow_layout(settings.discovery.max_nodes, tasks);
    discovery.follow_entrances(tasks);
    for proxy in &settings.proxies {
        discovery.follow_proxy(proxy.clone(), proxies.clone(), tasks);
    }
    discovery
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;

    use rustix::process::{Resource, Rlimit, Signal, setrlimit};

    #[test]
    fn a_panic_in_a_task_ends_the_process() {
        const IS_CHILD: &str = "PANIC_IN_A_TASK";
        if std::env::var_os(IS_CHILD).is_some() {
            setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).unwrap();
            super::abort_on_panic();
            let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
            // Left alone, the runtime would catch it.
            return drop(runtime.block_on(runtime.spawn(async { panic!("on purpose") })));
        }
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child.arg("a_panic_in_a_task").env(IS_CHILD, "1").output().unwrap();
        assert_eq!(output.status.signal(), Some(Signal::ABORT.as_raw()));
    }
}
