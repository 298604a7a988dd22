//! `proxywatch replay`: the analysis of `run`, on a capture file and by its clock.

mod pace;
mod stdout;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::net::ToSocketAddrs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clap::{arg, value_parser};
use pace::Pace;
use proxywatch_core::analysis::{Pipeline, Trust, Verdict};
use proxywatch_core::attribute::Attributor;
use proxywatch_core::classify::{AllowRule, Classifier, Layout};
use proxywatch_core::cluster::Snapshot;
use proxywatch_core::decode::Unreadable;
use proxywatch_core::observation::Time;
use proxywatch_core::page::counted;
use proxywatch_core::proxies::{Proxies, Proxy, ProxyOrigin};
use stdout::Stdout;
use strum::IntoEnumIterator;
use tracing::warn;

use super::{Definition, Found};
use crate::capture;
use crate::capture::file::{CaptureFile, Frame};
use crate::capture::tcp::{Arrival, Flows, Packet, REORDER_WINDOW, Skipped};
use crate::config::{Format, Layers, Printed, options};
use crate::discovery::HostReader;
use crate::report::{KnownRanges, Metrics, Outlets, ProxyList, Reporter, SharedLedger};

const TICK: Duration = Duration::from_secs(1);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

pub const COMMAND: Definition = Definition {
    name: "replay",
    about: "Find misroutes and proxy failures in a pcap or pcapng file",
    flags: &[
        &[options::PROXY.flag, options::FIND_PROXIES.flag, options::PRINT.flag],
        options::LAYOUT,
        &[options::NODE_NAME.flag],
    ],
    argument: Some(|| {
        arg!(<FILE> "The capture, plain or gzipped, or - for standard input")
            .value_parser(value_parser!(PathBuf))
    }),
    examples: &[
        "proxywatch replay node.pcap --service-cidr 10.96.0.0/12",
        "sudo tcpdump -i any -U -w - port 3128 | proxywatch replay - --proxy 3128",
    ],
    handler: |layers| run(ReplaySettings::new(layers)?),
};

struct ReplaySettings {
    file: PathBuf,
    proxies: Vec<Proxy>,
    find_proxies: bool,
    trust: Trust,
    layout: Layout,
    host_root: Option<PathBuf>,
    allow: Vec<AllowRule>,
    node_name: Option<String>,
    output: Format,
    printed: Printed,
}

impl ReplaySettings {
    fn new(mut layers: Layers<'_>) -> Result<Self> {
        let proxies = layers.proxies()?;
        Ok(Self {
            file: layers.matches.get_one::<PathBuf>("FILE").context("no file")?.clone(),
            layout: layers.layout()?,
            host_root: layers.host_root()?,
            allow: layers.allow_rules(Some(&proxies))?,
            find_proxies: layers.find_proxies(&proxies)?,
            // The proxy of the machine that reads the file need not be the one in it.
            trust: if layers.list(&options::PROXY)?.is_empty() {
                Trust::Bytes
            } else {
                Trust::Settings
            },
            proxies,
            node_name: layers.one(&options::NODE_NAME)?,
            output: layers.output()?,
            printed: layers.printed()?,
        })
    }
}

struct Replay {
    flows: Flows,
    pipeline: Pipeline<Reporter>,
    /// The latest time in the capture so far.
    now: Time,
    last_tick: Time,
    /// Only what comes through a pipe can be live.
    pace: Option<Pace>,
    packets: u64,
    proxy_packets: u64,
    unknown_links: BTreeSet<u32>,
    skipped: BTreeMap<Skipped, u64>,
    write_failures: Receiver<anyhow::Error>,
}

fn run(settings: ReplaySettings) -> Result<Found> {
    let path = &settings.file.clone();
    let cannot_read = || format!("cannot read {}", path.display());
    let (input, size): (Box<dyn Read>, _) = if path == "-" {
        (Box::new(io::stdin().lock()), None)
    } else {
        let file = File::open(path).with_context(cannot_read)?;
        let size = file.metadata().ok().map(|file| file.len()).filter(|&size| size > 0);
        (Box::new(file), size)
    };
    let mut file = CaptureFile::open(input).with_context(cannot_read)?;
    let metrics = Arc::new(Metrics::new()?);
    let ledger = SharedLedger::default();
    let mut replay = Replay::new(settings, &metrics, ledger.clone(), size.is_none());
    let size = size.filter(|_| !file.is_compressed());

    let (show_progress, mut shown) = (io::stderr().is_terminal(), Instant::now());
    let damage = loop {
        match file.next(|frame| replay.take(&frame)) {
            Ok(true) => {}
            ended => break ended.err(),
        }
        if let Ok(error) = replay.write_failures.try_recv() {
            return Err(error);
        }
        if show_progress
            && replay.packets.is_multiple_of(1024)
            && shown.elapsed() > PROGRESS_INTERVAL
        {
            let share =
                size.map(|size| format!("{}%, ", file.position() * 100 / size)).unwrap_or_default();
            let _ = write!(
                io::stderr(),
                "\r{share}{} MiB, {} packets\x1b[K",
                file.position() >> 20,
                replay.packets
            );
            shown = Instant::now();
        }
    };
    let Replay {
        flows,
        mut pipeline,
        packets,
        proxy_packets,
        unknown_links,
        skipped,
        write_failures,
        ..
    } = replay;
    let gap = KnownRanges::of(pipeline.classifier()).gap();
    flows.finish(&mut pipeline);
    pipeline.finish();
    clear_progress();
    if let Ok(error) = write_failures.try_recv() {
        return Err(error);
    }
    let proxies = found_proxies(&ledger.lock().proxies);
    let _ = writeln!(
        io::stderr(),
        "{proxies}{packets} packets, {proxy_packets} to or from a proxy; {}",
        summary(&metrics, &ledger, &skipped)
    );
    if let Some(error) = damage {
        let cause = match error.root_cause().downcast_ref::<io::Error>().map(io::Error::kind) {
            Some(io::ErrorKind::UnexpectedEof) => "it ends in the middle of a record".to_owned(),
            _ => error.root_cause().to_string(),
        };
        let unpacked = if file.is_compressed() { " of the unpacked capture" } else { "" };
        bail!(
            "{} is damaged: stopped at byte {}{unpacked}, after packet {packets}: {cause}",
            path.display(),
            file.position()
        );
    }
    if let Some(&unknown_packets) = skipped.get(&Skipped::UnknownLink) {
        let complaint = format!(
            "{unknown_packets} packets are of a link type that cannot be read: {unknown_links:?}"
        );
        if unknown_packets == packets {
            bail!("{complaint}; record with `tcpdump -i any`");
        }
        warn!("{complaint}");
    }
    if let Some(gap) = gap {
        warn!("{gap}, or --host-root with a copy of a node's files");
    }
    Ok(Found(metrics.requests(Verdict::Misrouted) > 0))
}

impl Replay {
    fn new(
        settings: ReplaySettings,
        metrics: &Arc<Metrics>,
        ledger: SharedLedger,
        is_live: bool,
    ) -> Self {
        let mut proxies = Proxies::new(settings.proxies.iter().cloned());
        for proxy in settings.proxies.iter().filter(|proxy| matches!(proxy, Proxy::Named(..))) {
            match proxy.to_string().to_socket_addrs() {
                Ok(found) => proxies.resolved(proxy, found.map(|socket| socket.ip()), Time::ZERO),
                Err(error) => {
                    warn!("cannot resolve {proxy} ({error}); taking its port on every address");
                }
            }
        }
        let mut flows = Flows::new(Arrival::Shuffled);
        flows.watch(&proxies.endpoints());
        if settings.find_proxies {
            flows.find_proxies();
        }
        let (failures, write_failures) = mpsc::sync_channel(1);
        let stdout = Stdout::new(settings.output, settings.node_name, is_live, failures);
        let outlets = Outlets { printed: settings.printed, ..Outlets::new(stdout) };
        let reporter = Reporter::new(Arc::clone(metrics), ledger, outlets);
        let host = settings.host_root.map(|root| HostReader::new(root).read()).unwrap_or_default();
        let classifier = Classifier::new(settings.layout, Snapshot { host, ..Snapshot::default() });
        let mut pipeline = Pipeline::new(
            classifier,
            settings.allow,
            Attributor::new(None),
            reporter,
            capture::now,
        );
        pipeline.set_proxies(proxies);
        pipeline.set_trust(settings.trust);
        pipeline.set_waits_for_every_answer(true);
        Self {
            flows,
            pipeline,
            now: Time::ZERO,
            last_tick: Time::ZERO,
            pace: is_live.then(Pace::default),
            packets: 0,
            proxy_packets: 0,
            unknown_links: BTreeSet::new(),
            skipped: BTreeMap::new(),
            write_failures,
        }
    }

    fn take(&mut self, frame: &Frame<'_>) {
        self.packets += 1;
        let link = match frame.link {
            Ok(link) => link,
            Err(number) => {
                self.unknown_links.insert(number);
                return self.skip(Skipped::UnknownLink);
            }
        };
        // Far beyond any real date, and far enough from the end of the range to add to.
        self.now = frame.time.unwrap_or(self.now).min(Duration::from_secs(1 << 37));
        self.flows.expire(self.now, &mut self.pipeline);
        // Someone who watches a live capture must not wait for a proxy that hangs.
        let is_live = self.pace.as_mut().is_some_and(|pace| pace.is_live(self.now, capture::now()));
        self.pipeline.set_waits_for_every_answer(!is_live);
        // Captures that were joined can step back in time.
        if self.now.abs_diff(self.last_tick) >= TICK {
            // Up to here, no segment is still waiting for another.
            let settled = self.now.saturating_sub(2 * REORDER_WINDOW);
            self.pipeline.expire(settled);
            self.pipeline.tick(settled);
            self.last_tick = self.now;
        }
        match Packet::parse(link, frame.bytes) {
            Ok(packet) => {
                self.proxy_packets +=
                    u64::from(self.flows.take(&packet, false, self.now, &mut self.pipeline));
            }
            Err(reason) => self.skip(reason),
        }
    }

    fn skip(&mut self, reason: Skipped) {
        *self.skipped.entry(reason).or_default() += 1;
    }
}

fn requests(count: u64) -> String {
    counted(count.try_into().unwrap_or(usize::MAX), "request")
}

/// A line for each proxy that nobody named.
fn found_proxies(proxies: &ProxyList) -> String {
    let mut text = String::new();
    for proxy in &proxies.0 {
        let (address, requests) = (&proxy.address, requests(proxy.requests.get()));
        let _ = match proxy.origin {
            ProxyOrigin::Configured => continue,
            ProxyOrigin::Unconfirmed => writeln!(
                text,
                "{address} looks like a proxy too; pass it to --proxy to judge its {requests}"
            ),
            _ => writeln!(text, "found the proxy {address}, with {requests}"),
        };
    }
    text
}

fn summary(metrics: &Metrics, ledger: &SharedLedger, skipped: &BTreeMap<Skipped, u64>) -> String {
    let [misrouted, external, allowed] =
        [Verdict::Misrouted, Verdict::External, Verdict::Allowed].map(|v| metrics.requests(v));
    let mut text = format!(
        "{}: {misrouted} misrouted, {external} external, {allowed} allowed",
        requests(misrouted + external + allowed)
    );
    let failures = ledger.lock().fault_count;
    if failures > 0 {
        let _ = write!(text, "; proxy failures: {failures}");
    }
    for (reason, count) in Unreadable::iter()
        .map(|reason| (reason, metrics.unreadable(reason)))
        .filter(|(_, count)| *count > 0)
    {
        let _ = write!(text, "; {count} unreadable ({})", <&str>::from(reason));
    }
    for (reason, count) in skipped {
        let _ = write!(text, "; {count} packets skipped ({})", <&str>::from(reason));
    }
    text
}

fn clear_progress() {
    static IS_TERMINAL: std::sync::LazyLock<bool> =
        std::sync::LazyLock::new(|| io::stderr().is_terminal());
    if *IS_TERMINAL {
        let _ = write!(io::stderr(), "\r\x1b[K");
    }
}
