//! The bypasses and proxy failures of `status` as text: one item for each sender and cause.

use proxywatch_core::analysis::{BypassState, BypassWatch};
use proxywatch_core::finding::Finding;
use proxywatch_dialects::{Cause, Fault};

use super::finding_table::Tally;
use super::findings_text::{Group, and_others, grouped};
use super::text;

/// `faults` has the latest first, and so has each part of the text.
pub(super) fn of(faults: &[Tally<Finding>], watch: BypassWatch) -> String {
    let of_fault =
        |fault| -> Group<'_> { faults.iter().filter(|it| it.what.fault == fault).collect() };
    let (bypasses, failures) = (of_fault(Fault::Bypass), of_fault(Fault::ProxyFailure));
    let mut out = items("Traffic that skipped the proxy:", &bypasses);
    if bypasses.is_empty() || watch.state != BypassState::Watching || watch.not_counted > 0 {
        out += &text::wrapped(&coverage(watch, bypasses.is_empty()));
    }
    if failures.is_empty() {
        out += "No client has failed to use its proxy in the last hour.\n";
    }
    out + &items("A proxy that could not be used:", &failures)
}

/// What the absence of a bypass is worth.
fn coverage(watch: BypassWatch, has_none: bool) -> String {
    let state = match watch.state {
        BypassState::Off => {
            "Traffic that skips the proxy is not watched. That takes --find-bypasses, and the eBPF \
             back end with --read-process."
        }
        BypassState::NoProxyKnown => {
            "No proxy is known on this node, so a direct connection that fails is a fault only if \
             its own process names a proxy."
        }
        BypassState::DirectAccessWorks => {
            "Direct access to the Internet works on this node, so a direct connection that fails \
             is not taken for one that skipped the proxy."
        }
        BypassState::Watching if has_none => {
            "No traffic has skipped the proxy and failed in the last hour."
        }
        BypassState::Watching => "",
    };
    let excused = match watch.not_counted {
        0 => String::new(),
        count => format!(
            "Failed direct connections and lookups that the node's state has excused: {count}."
        ),
    };
    format!("{state} {excused}").trim().to_owned()
}

fn items(heading: &str, faults: &Group<'_>) -> String {
    let mut groups = grouped(faults, |it| {
        let (source, diagnosis) = (&it.source, &it.diagnosis);
        (source.settings_owner(), &source.process, it.proxy, diagnosis.cause, &diagnosis.fix)
    });
    // A refusal may be policy, so it comes last.
    groups.sort_by_key(|group| group[0].what.diagnosis.cause == Cause::ProxyDenied);
    let items: String = groups.iter().map(item).collect();
    if items.is_empty() { items } else { format!("\n{heading}\n{items}\n") }
}

fn item(group: &Group<'_>) -> String {
    let (latest, last_seen) = (&group[0].what, group[0].last_seen);
    let count: u64 = group.iter().map(|seen| seen.what.count).sum();
    let pods = grouped(group, |it| &it.source.pod_uid).len();
    let targets = grouped(group, |it| it.target.as_ref().map(|it| (&it.host, it.port))).len();
    let others = and_others(pods, "pod") + &and_others(targets, "target");
    let times = if count == 1 { "once, at".to_owned() } else { format!("{count} times, last at") };
    let Finding { diagnosis, .. } = latest;
    let mut out = format!("\n{}: {times} {last_seen:.0}\n", diagnosis.cause);
    let separator = if others.is_empty() { "" } else { ";" };
    out += &text::indented("  ", "  ", &format!("{}{separator}{others}", text::sentence(latest)));
    out += &text::indented("  why: ", "       ", &diagnosis.summary);
    if let Some(fix) = &diagnosis.fix {
        out += &text::indented("  fix: ", "       ", fix);
    }
    out + &text::assignments(diagnosis)
}
