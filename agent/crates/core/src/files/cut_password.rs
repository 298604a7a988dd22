//! Finds a URL that a file's reader ends inside its password, whose start would pass for a host.

use proxywatch_dialects::Value;

use super::settings::{FileSettings, RemarkKind, Step};
use super::text::is_variable_name;

const ENCODE_IT: RemarkKind =
    RemarkKind::UrlChanged { fix: "Percent-encode the password, and put quotes around the value." };

/// Gives each such setting the rest of its URL back, so that it is read as one with a password.
pub(super) fn restore(settings: &mut FileSettings, text: &str) {
    let (lines, mut cut) = (text.lines().collect::<Vec<_>>(), Vec::new());
    for step in &mut settings.steps {
        let Step::Set(assignment) = step else { continue };
        let line = lines.get(assignment.line.saturating_sub(1)..).unwrap_or_default();
        let kept = assignment.value.end();
        if let Some(rest) = rest_of_url(&assignment.name, kept, line) {
            assignment.value.append(&Value::from(rest));
            cut.push((assignment.line, format!("{} ends inside its password", assignment.name)));
        }
    }
    for (line, summary) in cut {
        if settings.remarks.iter().all(|remark| remark.line != line) {
            settings.remark(line, ENCODE_IT, summary);
        }
    }
}

/// What follows the part of a value that was `kept`, if that holds the end of a user's password.
/// The assignment is on the first of `lines`, or on one that continues it.
fn rest_of_url<'a>(name: &str, kept: &str, lines: &[&'a str]) -> Option<&'a str> {
    let continued = lines.iter().take_while(|line| line.ends_with('\\')).count();
    let written =
        lines.iter().take(continued + 1).find_map(|line| Some(line.split_once(name)?.1))?;
    let rest = written.split_once(kept).filter(|_| kept.contains(':'))?.1;
    let is_assignment = |word: &str| {
        word.trim_start_matches(['"', '\''])
            .split_once('=')
            .is_some_and(|it| is_variable_name(it.0))
    };
    let has_port =
        |after: &str| after.split_once(':').is_some_and(|it| it.1.starts_with(char::is_numeric));
    // A command or a comment may name `user@host`, but hardly in its first word or with a port.
    let words =
        rest.split_whitespace().take_while(|word| !is_assignment(word) || rest.starts_with(word));
    let mut ends =
        words.enumerate().filter_map(|(at, word)| Some((at, word, word.rsplit_once('@')?.1)));
    let (_, last, _) = ends.find(|(at, _, after)| *at == 0 || has_port(after))?;
    let end = rest.find(last)? + last.trim_end_matches(['"', '\'']).len();
    Some(&rest[..end])
}
