//! Findings in words.

use std::fmt::Write as _;

use proxywatch_core::attribute::{Source, SourceKind};
use proxywatch_core::cluster::{ProbeKind, Workload};
use proxywatch_core::decode::Outcome;
use proxywatch_core::finding::{Finding, FoundTarget};
use proxywatch_core::page::{self, Page};
use proxywatch_dialects::{Change, Diagnosis, Fault, Protocol};

/// The lines that a terminal shows.
pub(super) fn finding(finding: &Finding) -> String {
    let repeats =
        if finding.count > 1 { format!(" {} times:", finding.count) } else { String::new() };
    let values = assignments(&finding.diagnosis);
    format!("{:.0}{repeats} {}\n{values}", finding.time, in_full(finding, "\n  "))
}

/// A line for each new value, ready to be pasted into a shell or an env file.
fn assignments(diagnosis: &Diagnosis) -> String {
    diagnosis.changes.iter().map(|change| ["    ", &assignment(change), "\n"].concat()).collect()
}

pub(super) fn assignment(change: &Change) -> String {
    page::assignment(&change.variable, &change.value)
}

/// What happened, why, and what to change, with `separator` between them.
pub(super) fn in_full(finding: &Finding, separator: &str) -> String {
    sentence(finding) + separator + &advice(&finding.diagnosis, separator)
}

fn advice(diagnosis: &Diagnosis, separator: &str) -> String {
    let fix =
        diagnosis.fix.as_ref().map(|fix| format!("{separator}fix: {fix}")).unwrap_or_default();
    format!("why: {}{fix}", diagnosis.summary)
}

/// Who sent what where, and how it ended.
pub(super) fn sentence(finding: &Finding) -> String {
    let (who, ending) = (who(&finding.source), ending(finding));
    let proxy =
        finding.proxy.map_or_else(|| "a proxy".to_owned(), |proxy| format!("proxy {proxy}"));
    match (finding.fault, finding.target.as_ref().map(target)) {
        (Fault::Bypass, Some(target)) if finding.outcome == Outcome::NoSuchName => {
            format!("{who} skipped the proxy and looked up {target}, which {ending}")
        }
        (Fault::Bypass, Some(target)) => {
            format!("{who} skipped the proxy and tried {target}, which {ending}")
        }
        (_, Some(target)) => format!("{who} sent {target} to {proxy}, which {ending}"),
        (_, None) if finding.proxy.is_none() => {
            format!("{who} could not use its proxy, which {ending}")
        }
        (_, None) => format!("{who} could not use {proxy}, which {ending}"),
    }
}

/// What the proxy or the server did.
pub(super) fn ending(finding: &Finding) -> String {
    let status = finding.status.map(|status| format!(" ({status})")).unwrap_or_default();
    match (finding.outcome, finding.protocol, finding.status) {
        (Outcome::NoAnswer, ..) => "did not answer".to_owned(),
        (Outcome::TimedOut, ..) => "timed out".to_owned(),
        (Outcome::Refused, ..) => "refused the connection".to_owned(),
        (Outcome::Unreachable, ..) => "cannot be reached".to_owned(),
        (Outcome::Abandoned, ..) => "had not answered when the client gave up".to_owned(),
        (Outcome::NoSuchName, ..) => "does not resolve".to_owned(),
        (Outcome::AuthRequired, ..) => format!("asked for credentials{status}"),
        (_, None, _) => "did not take its TLS handshake".to_owned(),
        // The status may be the target's, passed on.
        (_, Some(Protocol::Http), Some(status)) => format!("answered {status}"),
        (Outcome::Forwarded, ..) => format!("forwarded it{status}"),
        (Outcome::Denied, ..) => format!("refused it{status}"),
        (Outcome::Failed, ..) => format!("could not reach it{status}"),
    }
}

/// A sender in a few words.
pub fn who(source: &Source) -> String {
    let mut text = match (&source.process, source.address) {
        (Some(process), _) => process.clone(),
        (None, Some(address)) => address.to_string(),
        (None, None) => "a process".to_owned(),
    };
    let pod = match (&source.namespace, &source.pod, &source.pod_uid) {
        (Some(namespace), Some(pod), _) => Some(format!("pod {namespace}/{pod}")),
        (.., uid) => uid.as_ref().map(|uid| format!("pod {uid}")),
    };
    let owner = source
        .workload
        .as_ref()
        .filter(|it| source.namespace.is_some() && **it != Workload::LonePod);
    let details = [
        source.pid.map(|pid| format!("pid {pid}")),
        source.unit.clone(),
        (source.kind == SourceKind::Probe).then(|| match source.probe {
            Some(hook @ (ProbeKind::PostStart | ProbeKind::PreStop)) => {
                format!("{} hook", <&str>::from(hook))
            }
            Some(probe) => format!("{} probe", <&str>::from(probe)),
            None => "probe".to_owned(),
        }),
        pod,
        source.container.as_ref().map(|container| format!("container {container}")),
        owner.map(ToString::to_string),
    ];
    let details: Vec<_> = details.into_iter().flatten().collect();
    if !details.is_empty() {
        let _ = write!(text, " ({})", details.join(", "));
    }
    text
}

fn target(target: &FoundTarget) -> String {
    let address = target.address.map(|address| address.to_string());
    let place = match (target.host.as_deref().or(address.as_deref()), target.port) {
        (None, _) if target.object.is_none() => "many targets".to_owned(),
        // A call that the API server relays shows its object, and no address.
        (None, Some(port)) => format!("a call for port {port}"),
        (None, None) => "a call".to_owned(),
        (Some(""), None) => "no host".to_owned(),
        (Some(_), _) => target.place().unwrap_or_default(),
    };
    let kind: &str = target.kind.into();
    match target.object.as_ref().or(target.host.as_ref().and(address.as_ref())) {
        Some(detail) => format!("{place} ({kind}, {detail})"),
        None => format!("{place} ({kind})"),
    }
}

/// A paragraph in lines that fit a terminal of 80 columns.
pub fn wrapped(paragraph: &str) -> String {
    let mut page = Page::default();
    page.paragraph(0, paragraph);
    page.finish()
}

/// What a table does with a row that is wider than the terminal.
#[derive(Clone, Copy, Debug)]
pub enum LongRows {
    /// It stays one line, for `grep`.
    Whole,
    /// Its last cell goes on in the lines below.
    Wrapped,
}

/// Rows in aligned columns.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    long_rows: LongRows,
) -> String {
    let rows: Vec<_> = std::iter::once(header.map(str::to_owned)).chain(rows).collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let mut page = Page::default();
    for (last, others) in rows.iter().filter_map(|row| row.split_last()) {
        let mut start = String::new();
        for (cell, width) in others.iter().zip(widths) {
            let _ = write!(start, "{cell:width$}  ");
        }
        match long_rows {
            LongRows::Whole => page.line((start + last).trim_end()),
            LongRows::Wrapped => page.hanging(&start, start.chars().count(), last),
        }
    }
    page.finish()
}

#[cfg(test)]
mod tests {
    use super::{LongRows, table};

    #[test]
    fn a_long_row_stays_whole_or_goes_on_below_its_last_cell() {
        let why = ["a-word"; 12].join(" ");
        let laid_out = |how| table(["CLIENT", "WHY"], [["go".to_owned(), why.clone()]], how);
        assert_eq!(laid_out(LongRows::Whole), format!("CLIENT  WHY\ngo      {why}\n"));
        let (first, rest) = (&why[..69], &why[70..]);
        assert_eq!(
            laid_out(LongRows::Wrapped),
            format!("CLIENT  WHY\ngo      {first}\n        {rest}\n")
        );
    }
}
