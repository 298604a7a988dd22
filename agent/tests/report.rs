//! What happens to findings and series as time passes, and when there are too many.

use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use proxywatch::report::{Metrics, Outlets, Printer, Reporter, SharedLedger};
use proxywatch_core::analysis::Recorder;
use proxywatch_core::attribute::Source;
use proxywatch_core::classify::Kind;
use proxywatch_core::cluster::Workload;
use proxywatch_core::decode::Outcome;
use proxywatch_core::finding::{Finding, FoundTarget};
use proxywatch_dialects::{Cause, Diagnosis, Fault, Protocol};

/// The lines that were printed; `None` while stdout is blocked.
#[derive(Clone)]
struct Lines(Arc<Mutex<Option<Vec<Finding>>>>);

impl Printer for Lines {
    fn print(&mut self, finding: &Finding) -> bool {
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

fn setup() -> (Reporter, Lines, SharedLedger) {
    let (lines, ledger) = (Lines::new(), SharedLedger::default());
    (
        Reporter::new(
            Arc::new(Metrics::new().unwrap()),
            ledger.clone(),
            Outlets::new(lines.clone()),
        ),
        lines,
        ledger,
    )
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn finding(second: i64, process: &str, host: &str) -> Finding {
    Finding {
        fault: Fault::Misroute,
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
        diagnosis: Arc::new(Diagnosis::unexplained(Cause::Unknown, "")),
        folded: false,
    }
}

fn series(reporter: &Reporter) -> usize {
    reporter
        .metrics()
        .render()
        .unwrap()
        .lines()
        .filter(|line| line.starts_with("proxywatch_misroute"))
        .count()
}

#[test]
fn repeats_get_one_line_a_minute_and_expire_after_an_idle_hour() {
    let (mut reporter, lines, ledger) = setup();
    for second in 0..130 {
        reporter.misrouted(finding(second, "app", "a"), 0);
        reporter.tick(at(second));
    }
    assert_eq!(lines.counts(), [1, 60, 60]);
    reporter.tick(at(3600));
    assert_eq!(
        (lines.counts(), series(&reporter), ledger.lock().findings().len()),
        (vec![9], 2, 1)
    );
    reporter.tick(at(3731));
    assert_eq!((lines.counts(), series(&reporter), ledger.lock().findings().len()), (vec![], 0, 0));
}

#[test]
fn what_a_blocked_stdout_missed_is_printed_later() {
    let (mut reporter, lines, _) = setup();
    lines.block();
    for second in 0..3 {
        reporter.misrouted(finding(second, "app", "a"), 0);
    }
    lines.take();
    reporter.tick(at(3));
    assert_eq!(lines.counts(), [3]);
}

#[test]
fn stdout_and_events_neither_hold_each_other_up_nor_hear_of_a_request_twice() {
    for blocked in 0..2 {
        let both = [Lines::new(), Lines::new()];
        let events = Some(Box::new(both[1].clone()) as _);
        let outlets = Outlets { events, ..Outlets::new(both[0].clone()) };
        let mut reporter =
            Reporter::new(Arc::new(Metrics::new().unwrap()), SharedLedger::default(), outlets);
        let (blocked, free) = (&both[blocked], &both[1 - blocked]);
        blocked.block();
        for second in 0..70 {
            reporter.misrouted(finding(second, "app", "a"), 0);
            reporter.tick(at(second));
        }
        assert_eq!((free.counts(), blocked.counts()), (vec![1, 60], vec![]));
        reporter.tick(at(70));
        assert_eq!((free.counts(), blocked.counts()), (vec![], vec![70]));
        reporter.finish();
        assert_eq!((free.counts(), blocked.counts()), (vec![9], vec![]));
    }
}

#[test]
fn tenants_that_fill_every_table_do_not_hide_a_newcomer() {
    let (mut reporter, lines, ledger) = setup();
    for n in 0..20_000 {
        reporter.misrouted(finding(0, &format!("p{n}"), &format!("h{n}")), n % 10);
    }
    reporter.misrouted(finding(1, "quiet", "db"), 99);
    assert!(reporter.metrics().render().unwrap().contains(r#"source_workload="quiet""#));
    assert!(series(&reporter) <= 2 * 501 && ledger.lock().findings().len() <= 4096);
    reporter.finish();
    let lines = lines.take();
    assert!(lines.iter().any(|line| line.target.as_ref().unwrap().host.as_deref() == Some("db")));
    assert_eq!(lines.iter().map(|line| line.count).sum::<u64>(), 20_001);
}
