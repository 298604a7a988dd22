//! `proxywatch run`: starts the agent's parts, and ends when told to or when one of them fails.

mod capture_loop;
mod cluster_proxies;
mod resolver;
mod settings;

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use capture_loop::{CaptureLoop, Links};
use jiff::Timestamp;
use proxywatch_core::traffic::analysis::Pipeline;
use proxywatch_core::traffic::classify::Classifier;
use proxywatch_core::traffic::proxies::Proxies;
use proxywatch_dialects::WANTED;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tracing::{info, warn};

use super::{Definition, Found};
use crate::capture::{BackendOptions, cgroup_lookup};
use crate::discovery::{Api, Discovery, HostReader, ProxyCache, SnapshotCache};
use crate::export::status::StatusSocket;
use crate::export::{Health, Metrics, QueuedStdout, events, http};
use crate::ledger::{Bookkeeper, Outlets, SharedLedger};

pub use settings::RunSettings;

pub const COMMAND: Definition = Definition {
    name: "run",
    about: "Watch this node",
    flags: settings::FLAGS,
    argument: None,
    examples: &[
        "sudo proxywatch run",
        "sudo proxywatch run --service-cidr 10.96.0.0/12 --pod-cidr 10.244.0.0/16",
        "sudo proxywatch run --proxy proxy.corp.example:3128 --backend netfilter",
    ],
    handler: |layers| run(RunSettings::new(layers)?).map(|()| Found(false)),
};

fn run(settings: RunSettings) -> Result<()> {
    abort_on_panic();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(4)
        .build()?;
    let result = runtime.block_on(serve(settings));
    // A name lookup cannot be cancelled, and may hang.
    runtime.shutdown_background();
    result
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
    let status_socket = StatusSocket::bind(&settings.status_socket)
        .inspect_err(|error| {
            warn!(
                "`proxywatch status` will not work: cannot listen on {}: {error:#}",
                settings.status_socket.display()
            );
        })
        .ok();
    for rule in settings.allow.iter().filter(|rule| rule.has_expired(Timestamp::now())) {
        warn!("the allow rule \"{}\" has expired, so what it covers is reported", rule.reason);
    }

    // None of these tasks ever ends by itself.
    let mut tasks = JoinSet::new();
    let node = settings.discovery.node.clone();
    let metrics = Arc::new(Metrics::new()?);
    let proxies = resolver::start(&settings.proxies, &mut tasks).await;
    let finds_proxies = watch::Sender::new(backend.finds_proxies());
    let found_proxies = watch::Sender::default();
    if backend.finds_proxies() {
        let cache = ProxyCache(settings.status_socket.with_file_name("proxies.json"));
        found_proxies.send_replace(cache.load());
        tasks.spawn(cache.keep_current(found_proxies.subscribe()));
    }
    let mut snapshots = watch::Sender::default();
    if let Some(api) = &api {
        let discovery = discover(api, &settings, &proxies, &metrics, &mut tasks);
        snapshots = discovery.snapshots();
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
        let (sender, findings) = mpsc::channel(256);
        tasks.spawn(events::publish(api.client, node.clone(), findings));
        outlets.events = Some(Box::new(sender));
    }

    let health = Arc::new(Health::new(backend.name(), Arc::clone(&metrics)));
    let ledger = SharedLedger::default();
    ledger.lock().allow_rules = settings.allow.iter().map(Into::into).collect();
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

    let status = async {
        match &status_socket {
            Some(socket) => socket.serve(&node, &health, &ledger).await,
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        result = capture.ended() => return result.context("the capture has failed"),
        Some(_) = tasks.join_next() => bail!("an internal task has ended"),
        never = http::serve(listener, Arc::clone(&health)) => match never {},
        never = status => match never {},
    }
    info!("stopping");
    capture.stop().await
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
