//! `proxywatch replay`: the analysis of `run`, on a capture file and by its clock.

mod pace;
mod stdout;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, Write};
use std::net::ToSocketAddrs;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clap::{arg, value_parser};
use pace::ReplayPace;
use proxywatch_core::render::page::counted;
use proxywatch_core::traffic::analysis::{Pipeline, RequestVerdict, Trust};
use proxywatch_core::traffic::classify::Classifier;
use proxywatch_core::traffic::decode::Unreadable;
use proxywatch_core::traffic::observation::Time;
use proxywatch_core::traffic::proxies::{Proxies, Proxy, ProxyOrigin};
use stdout::Stdout;
use strum::IntoEnumIterator;
use tracing::warn;

use super::{Definition, Found, progress};
use crate::capture::file::{CaptureFile, Frame};
use crate::capture::tcp::{Arrival, Flows, Packet, REORDER_WINDOW, Skipped};
use crate::config::{Layers, options};
use crate::discovery::host_snapshot;
use crate::export::{KnownRanges, Metrics, ProxyList};
use crate::ledger::{Bookkeeper, Outlets, SharedLedger};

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
    handler: run,
};

/// The real time since this was first asked.
fn elapsed() -> Time {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

struct Replay {
    flows: Flows,
    pipeline: Pipeline<Bookkeeper>,
    /// The latest time in the capture so far.
    now: Time,
    last_tick: Time,
    /// Only what comes through a pipe can be live.
    pace: Option<ReplayPace>,
    packets: u64,
    proxy_packets: u64,
    unknown_links: BTreeSet<u32>,
    skipped: BTreeMap<Skipped, u64>,
    write_failures: Receiver<anyhow::Error>,
}

fn run(layers: Layers<'_>) -> Result<Found> {
    let path = layers.matches.get_one::<PathBuf>("FILE").context("no file")?;
    let size = fs::metadata(path).ok().map(|it| it.len()).filter(|&size| size > 0 && path != "-");
    let (metrics, ledger) = (Arc::new(Metrics::new()?), SharedLedger::default());
    let mut replay = Replay::new(layers, &metrics, ledger.clone(), size.is_none())?;
    let file = if path == "-" {
        CaptureFile::open(io::stdin().lock())
    } else {
        File::open(path).map_err(Into::into).and_then(CaptureFile::open)
    };
    let mut file = file.with_context(|| format!("cannot read {}", path.display()))?;
    let size = size.filter(|_| !file.is_compressed());

    let mut shown = Instant::now();
    let damage = loop {
        match file.next(|frame| replay.take(&frame)) {
            Ok(true) => {}
            ended => break ended.err(),
        }
        if let Ok(error) = replay.write_failures.try_recv() {
            return Err(error);
        }
        if replay.packets.is_multiple_of(1024) && shown.elapsed() > PROGRESS_INTERVAL {
            let share =
                size.map(|size| format!("{}%, ", file.position() * 100 / size)).unwrap_or_default();
            let (mebibytes, packets) = (file.position() >> 20, replay.packets);
            progress::show(&format!("{share}{mebibytes} MiB, {packets} packets"));
            shown = Instant::now();
        }
    };
    let Replay { flows, mut pipeline, packets, proxy_packets, skipped, .. } = replay;
    let gap = KnownRanges::of(pipeline.classifier()).gap();
    flows.finish(&mut pipeline);
    pipeline.finish();
    progress::clear();
    if let Ok(error) = replay.write_failures.try_recv() {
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
            "{unknown_packets} packets are of a link type that cannot be read: {:?}",
            replay.unknown_links
        );
        if unknown_packets == packets {
            bail!("{complaint}; record with `tcpdump -i any`");
        }
        warn!("{complaint}");
    }
    if let Some(gap) = gap {
        warn!("{gap}, or --host-root with a copy of a node's files");
    }
    Ok(Found(metrics.requests(RequestVerdict::Misrouted) > 0))
}

impl Replay {
    fn new(
        mut layers: Layers<'_>,
        metrics: &Arc<Metrics>,
        ledger: SharedLedger,
        is_live: bool,
    ) -> Result<Self> {
        let named = layers.proxies()?;
        let classifier = Classifier::new(layers.layout()?, host_snapshot(layers.host_root()?));
        let allow = layers.allow_rules(Some(&named))?;
        let mut proxies = Proxies::new(named.iter().cloned());
        for proxy in named.iter().filter(|proxy| matches!(proxy, Proxy::Named(..))) {
            match proxy.to_string().to_socket_addrs() {
                Ok(found) => proxies.resolved(proxy, found.map(|socket| socket.ip()), Time::ZERO),
                Err(error) => {
                    warn!("cannot resolve {proxy} ({error}); taking its port on every address");
                }
            }
        }
        let mut flows = Flows::new(Arrival::Shuffled);
        flows.watch(&proxies.endpoints());
        if layers.find_proxies(&named)? {
            flows.find_proxies();
        }
        let (failures, write_failures) = mpsc::sync_channel(1);
        let (node, printed) = (layers.one(&options::NODE_NAME)?, layers.one(&options::PRINT)?);
        let stdout = Stdout::new(layers.output()?, node, is_live, failures);
        let outlets = Outlets { printed: printed.unwrap_or_default(), ..Outlets::new(stdout) };
        let bookkeeper = Bookkeeper::new(Arc::clone(metrics), ledger, outlets);
        let mut pipeline = Pipeline::new(classifier, allow, None, bookkeeper, elapsed);
        pipeline.set_proxies(proxies);
        // The proxy of the machine that reads the file need not be the one in it.
        let is_told = !layers.list(&options::PROXY)?.is_empty();
        pipeline.set_trust(if is_told { Trust::Settings } else { Trust::Bytes });
        pipeline.set_waits_for_every_answer(true);
        Ok(Self {
            flows,
            pipeline,
            now: Time::ZERO,
            last_tick: Time::ZERO,
            pace: is_live.then(ReplayPace::default),
            packets: 0,
            proxy_packets: 0,
            unknown_links: BTreeSet::new(),
            skipped: BTreeMap::new(),
            write_failures,
        })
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
        let is_live = self.pace.as_mut().is_some_and(|pace| pace.is_live(self.now, elapsed()));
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
        [RequestVerdict::Misrouted, RequestVerdict::External, RequestVerdict::Allowed]
            .map(|v| metrics.requests(v));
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
