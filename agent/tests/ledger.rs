//! What happens to findings and series as time passes, and when there are too many.

use std::io::Write;
use std::net::SocketAddr;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use proxywatch::config::Output;
use proxywatch::export::{Metrics, QueuedStdout};
use proxywatch::ledger::{Bookkeeper, ListedFinding, Outlets, Printer, SharedLedger};
use proxywatch_core::cluster::{Snapshot, Workload};
use proxywatch_core::diagnostic::Severity;
use proxywatch_core::traffic::analysis::{Pipeline, Recorder};
use proxywatch_core::traffic::attribute::Source;
use proxywatch_core::traffic::classify::{Classifier, Kind, Layout};
use proxywatch_core::traffic::decode::{Outcome, Unreadable};
use proxywatch_core::traffic::finding::{Finding, FoundTarget, Sighting};
use proxywatch_dialects::{Cause, Diagnosis, Edit, Environment, Fault, Protocol};

/// The lines that were printed; `None` while stdout is blocked.
#[derive(Clone)]
struct Lines(Arc<Mutex<Option<Vec<Finding>>>>);

impl Printer for Lines {
    fn print(&mut self, Sighting { finding, .. }: &Sighting) -> bool {
        self.0.lock().unwrap().as_mut().map(|lines| lines.push(finding.clone())).is_some()
    }
}

impl Lines {
    fn new() -> Self {
        Self(Arc::new(Mutex::new(Some(Vec::new()))))
    }

    fn block(&self) {
        *self.0.lock().unwrap() = None;
    }

    fn take(&self) -> Vec<Finding> {
        self.0.lock().unwrap().replace(Vec::new()).unwrap_or_default()
    }

    fn counts(&self) -> Vec<u64> {
        self.take().iter().map(|finding| finding.count).collect()
    }
}

fn setup() -> (Bookkeeper, Lines, SharedLedger) {
    counting_in(&Arc::new(Metrics::new().unwrap()))
}

fn counting_in(metrics: &Arc<Metrics>) -> (Bookkeeper, Lines, SharedLedger) {
    let (lines, ledger) = (Lines::new(), SharedLedger::default());
    (Bookkeeper::new(metrics.clone(), ledger.clone(), Outlets::new(lines.clone())), lines, ledger)
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn finding(second: i64, process: &str, host: &str) -> Finding {
    Finding {
        fault: Fault::Misroute,
        severity: Severity::Error,
        late_outcome: None,
        late_status: None,
        certificate_rejected: false,
        origin: None,
        settings: None,
        time: at(second),
        count: 1,
        protocol: Some(Protocol::Http),
        proxy: None,
        outcome: Outcome::Denied,
        status: None,
        target: Some(FoundTarget {
            address: None,
            kind: Kind::Pod,
            host: Some(host.into()),
            port: None,
            object: None,
            known_by: None,
        }),
        source: Source {
            process: Some(process.into()),
            workload: Some(Workload::Named(process.into())),
            ..Source::default()
        },
        diagnosis: Arc::new(Diagnosis::new(Cause::Unknown, "")),
        folded: false,
    }
}

fn series(metrics: &Metrics) -> usize {
    metrics.render().unwrap().lines().filter(|line| line.starts_with("proxywatch_misroute")).count()
}

#[test]
fn repeats_get_one_line_a_minute_and_expire_after_an_idle_hour() {
    let metrics = Arc::new(Metrics::new().unwrap());
    let (mut bookkeeper, lines, ledger) = counting_in(&metrics);
    for second in 0..130 {
        bookkeeper.misrouted(finding(second, "app", "a"), 0);
        bookkeeper.tick(at(second));
    }
    assert_eq!(lines.counts(), [1, 60, 60]);
    bookkeeper.tick(at(3600));
    assert_eq!((lines.counts(), series(&metrics), ledger.lock().findings().len()), (vec![9], 2, 1));
    bookkeeper.tick(at(3731));
    assert_eq!((lines.counts(), series(&metrics), ledger.lock().findings().len()), (vec![], 0, 0));
}

#[test]
fn what_a_blocked_stdout_missed_is_printed_later() {
    let (mut bookkeeper, lines, _) = setup();
    lines.block();
    for second in 0..3 {
        bookkeeper.misrouted(finding(second, "app", "a"), 0);
    }
    lines.take();
    bookkeeper.tick(at(3));
    assert_eq!(lines.counts(), [3]);
}

#[test]
fn stdout_and_events_neither_hold_each_other_up_nor_hear_of_a_request_twice() {
    for blocked in 0..2 {
        let both = [Lines::new(), Lines::new()];
        let events = Some(Box::new(both[1].clone()) as _);
        let outlets = Outlets { events, ..Outlets::new(both[0].clone()) };
        let mut bookkeeper =
            Bookkeeper::new(Arc::new(Metrics::new().unwrap()), SharedLedger::default(), outlets);
        let (blocked, free) = (&both[blocked], &both[1 - blocked]);
        blocked.block();
        for second in 0..70 {
            bookkeeper.misrouted(finding(second, "app", "a"), 0);
            bookkeeper.tick(at(second));
        }
        assert_eq!((free.counts(), blocked.counts()), (vec![1, 60], vec![]));
        bookkeeper.tick(at(70));
        assert_eq!((free.counts(), blocked.counts()), (vec![], vec![70]));
        bookkeeper.finish();
        assert_eq!((free.counts(), blocked.counts()), (vec![9], vec![]));
    }
}

#[test]
fn tenants_that_fill_every_table_do_not_hide_a_newcomer() {
    let metrics = Arc::new(Metrics::new().unwrap());
    let (mut bookkeeper, lines, ledger) = counting_in(&metrics);
    for n in 0..20_000 {
        bookkeeper.misrouted(finding(0, &format!("p{n}"), &format!("h{n}")), n % 10);
    }
    bookkeeper.misrouted(finding(1, "quiet", "db"), 99);
    assert!(metrics.render().unwrap().contains(r#"source_workload="quiet""#));
    assert!(series(&metrics) <= 2 * 501 && ledger.lock().findings().len() <= 2048);
    bookkeeper.finish();
    let lines = lines.take();
    assert!(lines.iter().any(|line| line.target.as_ref().unwrap().host.as_deref() == Some("db")));
    assert_eq!(lines.iter().map(|line| line.count).sum::<u64>(), 20_001);
}

#[test]
fn findings_and_gauges_keep_their_age_when_the_clock_is_set() {
    const DAY: i64 = 86_400;
    let (metrics, ledger) = (Arc::new(Metrics::new().unwrap()), SharedLedger::default());
    let mut bookkeeper =
        Bookkeeper::new(Arc::clone(&metrics), ledger.clone(), Outlets::new(Lines::new()));
    bookkeeper.misrouted(finding(5, "app", "a"), 0);
    bookkeeper.faulted(Finding { fault: Fault::Bypass, ..finding(5, "app", "a") }, 0);
    let classifier = Classifier::new(Layout::default(), Snapshot::default());
    let mut pipeline = Pipeline::new(classifier, Vec::new(), None, bookkeeper, Duration::default);
    for epoch in [DAY, 0, 9 * DAY, 2 * DAY] {
        pipeline.set_epoch(at(epoch));
        pipeline.tick(Duration::from_secs(10));
        let (ledger, text) = (ledger.lock(), metrics.render().unwrap());
        for listed in [&ledger.findings()[0], &ledger.faults()[0]] {
            let times = [listed.seen.what.time, listed.seen.first_seen, listed.seen.last_seen];
            assert_eq!(times, [at(epoch + 5); 3]);
        }
        let gauges = text.lines().filter(|line| line.contains("last_seen_timestamp_seconds{"));
        let gauges: Vec<_> =
            gauges.filter_map(|line| line.rsplit(' ').next()?.parse::<i64>().ok()).collect();
        assert_eq!(gauges, [epoch + 5; 2]);
    }
    pipeline.set_epoch(at(0) + SignedDuration::from_hours(1));
    pipeline.tick(Duration::from_secs(3606));
    assert!(ledger.lock().findings().is_empty() && !metrics.render().unwrap().contains("seconds{"));
}

/// A finding of `process` whose fix adds `host` to a list of about `bytes` that is its own.
fn with_list(process: &str, host: &str, bytes: usize) -> Finding {
    let variables = ["NO_PROXY", "no_proxy"];
    let list = format!("{process},{}example", "éee.".repeat(bytes / 5));
    let settings = Environment::new(variables.map(|name| format!("{name}={list}")), true);
    let edits = variables.map(|name| Edit::Add { variable: name.into(), entry: host.into() });
    let diagnosis = Diagnosis { fix: edits.to_vec().into(), ..Diagnosis::new(Cause::Unknown, "") };
    Finding {
        diagnosis: diagnosis.into(),
        settings: Some(settings.into()),
        ..finding(0, process, host)
    }
}

#[test]
fn a_workloads_findings_share_one_value_and_each_is_mended_also_when_that_is_full() {
    let (mut bookkeeper, lines, ledger) = setup();
    lines.block();
    for n in 0..300 {
        bookkeeper.misrouted(with_list("app", &format!("host-{n}.corp.example"), 30 << 10), n % 2);
    }
    let findings = ledger.lock().findings();
    assert_eq!(findings.len(), 300);
    for Sighting { finding, changes, .. } in findings.iter().map(ListedFinding::sighting) {
        let host = finding.target.unwrap().host.unwrap();
        let [upper, lower] = &changes[..] else { panic!("{host} has no values") };
        let entries: Vec<_> = upper.value.split(',').collect();
        assert_eq!((&upper.value, finding.diagnosis.fix.edits.len()), (&lower.value, 2));
        assert_eq!([entries[0], entries[257]], ["app", "host-255.corp.example"]);
        assert!(entries.contains(&&*host) && entries.len() <= 2 + 256 + 1, "{host}");
    }
}

#[test]
fn beyond_four_mebibytes_of_lists_the_oldest_finding_has_only_its_edits_until_it_recurs() {
    let (mut bookkeeper, _, ledger) = setup();
    let has_values = |ledger: &SharedLedger| {
        let findings = ledger.lock().findings();
        let first = findings.iter().find(|it| it.seen.what.source.process.as_deref() == Some("p0"));
        let Sighting { finding, changes, .. } = first.unwrap().sighting();
        assert_eq!(finding.diagnosis.fix.edits.len(), 2);
        !changes.is_empty()
    };
    // Each has two lists of 16 KiB, and a little beside them.
    let nth = |n: u64| with_list(&format!("p{n}"), "db", 16 << 10);
    let first = nth(0);
    bookkeeper.misrouted(first.clone(), 0);
    let is_pushed_out_by = |n: &u64| {
        bookkeeper.misrouted(nth(*n), *n);
        !has_values(&ledger)
    };
    assert!(matches!((1..200).find(is_pushed_out_by), Some(60..64)));
    bookkeeper.misrouted(first, 0);
    assert!(has_values(&ledger));
}

#[test]
fn findings_are_bounded_in_bytes_as_well() {
    let (mut bookkeeper, lines, ledger) = setup();
    let diagnosis = Arc::new(Diagnosis::new(Cause::Unknown, "x".repeat(64 << 10)));
    for n in 0..300 {
        let finding = finding(0, "app", &format!("h{n}"));
        bookkeeper.misrouted(Finding { diagnosis: Arc::clone(&diagnosis), ..finding }, 0);
    }
    assert!((60..64).contains(&ledger.lock().findings().len()), "4 MiB hold under 64 of them");
    assert_eq!(lines.counts(), [1; 300]);
}

#[test]
fn a_tenant_has_200_label_sets_and_the_last_100_of_500_are_for_newcomers() {
    let metrics = Arc::new(Metrics::new().unwrap());
    let (mut bookkeeper, ..) = counting_in(&metrics);
    let mut workloads = 0..;
    let mut add = |tenants: &[u64]| {
        for (&tenant, n) in tenants.iter().zip(&mut workloads) {
            bookkeeper.misrouted(finding(0, &format!("p{n}"), "db"), tenant);
        }
        // Each has a counter and a gauge.
        series(&metrics) / 2
    };
    assert_eq!(add(&[0; 300]), 200 + 1, "the overflow takes a place too");
    assert_eq!(add(&[[1; 150], [2; 150]].concat()), 400);
    assert_eq!(add(&(3..104).collect::<Vec<_>>()), 500);
}

#[test]
fn status_has_the_latest_256_blind_spots() {
    let (mut bookkeeper, _, ledger) = setup();
    for port in 1..=257 {
        let proxy = SocketAddr::from(([10, 0, 0, 1], port));
        bookkeeper.unreadable(Unreadable::Tls, Source::default(), proxy, at(0));
    }
    let ports = ledger.lock().blind_spots().into_iter().map(|spot| spot.what.proxy.port());
    assert!(ports.eq((2..=257).rev()));
}

#[test]
fn a_blocked_stdout_has_1024_lines_or_1_mib_waiting() {
    let lines_taken = |finding: Finding| {
        let (mut stdout, reader) = UnixStream::pair().unwrap();
        stdout.set_nonblocking(true).unwrap();
        while stdout.write(&[0; 4096]).is_ok() {}
        stdout.set_nonblocking(false).unwrap();
        let mut queue = QueuedStdout::spawn(Output::Json, "n1".into(), stdout).unwrap();
        let sighting = Sighting { finding, changes: Vec::new(), digests: [].into() };
        let taken = (0..2000).take_while(|_| queue.print(&sighting)).count();
        drop(reader);
        taken
    };
    assert_eq!(lines_taken(finding(0, "app", "db")), 1024);
    assert_eq!(lines_taken(finding(0, "app", &"d".repeat(64 << 10))), 16);
}
