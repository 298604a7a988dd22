//! Reads a unit or a drop-in as systemd does.

use std::str::Chars;

use proxywatch_dialects::{Value, is_proxy_setting, names_proxy};

use super::expansion::Allowance;
use super::settings::{FileSettings, RemarkKind, Step};
use super::text::{Broken, is_variable_name, mentions_proxy};

/// The letters that stand for something after a `%`. Any other letter or digit is an error.
const SPECIFIERS: &str = "aAbBcCdDEfgGhHiIjJlLmMnNopPqrRsStTuUvVwWyY";
const SECTIONS_WITH_PROCESSES: [&str; 4] = ["Service", "Socket", "Mount", "Swap"];
const DOUBLE_THE_PERCENT: &str = "Write each % as %%.";

/// A file that is not `loaded` by systemd is an excerpt, which may lack its section.
pub(super) fn read(text: &str, loaded: bool) -> Result<FileSettings, Broken> {
    let mut unit = Unit::default();
    let mut section = None;
    for (number, line) in logical_lines(text) {
        if let Some(header) = line.strip_prefix('[') {
            let name = header.strip_suffix(']');
            let broken = || Broken::at(number, "a section's name lacks its closing bracket");
            section = Some(name.ok_or_else(broken)?.to_owned());
            continue;
        }
        let (key, value) = line.split_once('=').unwrap_or((&line, ""));
        let (key, value) = (key.trim_ascii(), value.trim_ascii());
        let is_in = |names: &[&str]| section.as_deref().map_or(!loaded, |it| names.contains(&it));
        let has_processes = is_in(&SECTIONS_WITH_PROCESSES);
        match key {
            "Environment" if has_processes => unit.environment(value, number)?,
            "DefaultEnvironment" if is_in(&["Manager"]) => {
                unit.settings.is_of_manager = true;
                unit.environment(value, number)?;
            }
            "EnvironmentFile" => {
                unit.settings.includes_at = (!value.is_empty()).then_some(number);
                unit.settings
                    .environment_files
                    .push((value.trim_start_matches('-').to_owned(), number));
            }
            "UnsetEnvironment" if value.is_empty() => unit.settings.unset.push(String::new()),
            "UnsetEnvironment" => unit.settings.unset.extend(words(value).0),
            "ExecStart" if !value.to_ascii_lowercase().contains("_proxy=") => {
                unit.settings.command =
                    words(value.trim_start_matches(['-', '@', ':', '+', '!'])).0;
            }
            _ if ["Description", "ManagerEnvironment", "PassEnvironment"].contains(&key)
                || !mentions_proxy(&line) => {}
            "Environment" => {
                let kind = RemarkKind::Dropped { fix: "Put the line below [Service]." };
                unit.settings.remark(
                    number,
                    kind,
                    "systemd ignores Environment= outside [Service]",
                );
            }
            _ if key.starts_with("Exec") => {
                let summary = "a command has a proxy setting, and commands are not followed";
                unit.settings.remark(number, RemarkKind::Unknown, summary);
            }
            _ => {
                let fix = "Write it as Environment=\"NAME=value\" below [Service], or as \
                           DefaultEnvironment= below [Manager].";
                let summary = "systemd does not know this line's key here, and ignores the line";
                unit.settings.remark(number, RemarkKind::Dropped { fix }, summary);
            }
        }
    }
    Ok(unit.settings)
}

/// Lines without comments, each with its number. A backslash at the end joins two with a space.
fn logical_lines(text: &str) -> impl Iterator<Item = (usize, String)> {
    let is_comment = |line: &str| line.trim_ascii_start().starts_with(['#', ';']);
    let mut lines = (1..).zip(text.lines()).filter(move |(_, line)| !is_comment(line));
    std::iter::from_fn(move || {
        let (number, mut last) = lines.next()?;
        let mut line = last.to_owned();
        while (last.len() - last.trim_end_matches('\\').len()) % 2 == 1 {
            line.pop();
            last = lines.next().map_or("", |(_, next)| next);
            line.extend([" ", last]);
        }
        Some((number, line.trim_ascii().to_owned()))
    })
}

#[derive(Default)]
struct Unit {
    settings: FileSettings,
    allowance: Allowance,
}

impl Unit {
    fn environment(&mut self, value: &str, line: usize) -> Result<(), Broken> {
        if value.is_empty() {
            self.settings.steps.push(Step::UnsetAll);
        }
        let (words, unreadable) = words(value);
        let mut previous = None;
        for word in &words {
            let assignment = word.split_once('=').filter(|(name, _)| is_variable_name(name));
            match (assignment, previous) {
                (Some((name, value)), _) if is_proxy_setting(name) => {
                    self.set(name, value, line)?;
                }
                // systemd has no comment here, but it ignores one all the same.
                (None, _) if word.starts_with(['#', ';']) => {}
                (None, Some(name)) => {
                    let fix = "Remove the spaces, or put quotes around the whole assignment.";
                    let summary = format!("systemd ends {name} at a space, and ignores the rest");
                    self.settings.remark(line, RemarkKind::Dropped { fix }, summary);
                }
                (None, None) if mentions_proxy(word) => {
                    let fix = "Write it as \"NAME=value\", with straight quotes and no space \
                               around the =.";
                    let summary =
                        "systemd ignores an assignment that is not of the form NAME=value";
                    self.settings.remark(line, RemarkKind::Dropped { fix }, summary);
                }
                _ => {}
            }
            previous = assignment.map(|(name, _)| name).filter(|name| is_proxy_setting(name));
        }
        if mentions_proxy(unreadable) {
            let fix = "Close every quote, and write each backslash twice.";
            let summary = "systemd ignores the line from an open quote or an unknown escape on";
            self.settings.remark(line, RemarkKind::Dropped { fix }, summary);
        }
        Ok(())
    }

    fn set(&mut self, name: &str, written: &str, line: usize) -> Result<(), Broken> {
        let Some(value) = with_specifiers(written) else {
            let summary = format!(
                "systemd drops {name}, because a % in it starts no specifier that it knows"
            );
            self.settings.remark(line, RemarkKind::Dropped { fix: DOUBLE_THE_PERCENT }, summary);
            return Ok(());
        };
        let credentials = written.rsplit_once('@').and_then(|(it, _)| with_specifiers(it));
        if names_proxy(name) && credentials.is_some_and(|it| it.known().is_none()) {
            let summary = format!("systemd replaces a % and the letter after it in {name}");
            self.settings.remark(line, RemarkKind::UrlChanged { fix: DOUBLE_THE_PERCENT }, summary);
        }
        self.allowance.spend(&value, line)?;
        self.settings.set(name, &value, line);
        Ok(())
    }
}

/// `text` with its specifiers replaced. It is `None` if one of them does not exist.
fn with_specifiers(text: &str) -> Option<Value> {
    let (mut value, mut chars) = (Value::default(), text.chars());
    while let Some(c) = chars.next() {
        match (c == '%').then(|| chars.next()).flatten() {
            None | Some('%') => value.push(c),
            Some(letter) if SPECIFIERS.contains(letter) => value.append(&Value::unknown()),
            Some(letter) if letter.is_ascii_alphanumeric() => return None,
            Some(other) => value.push_str(&format!("{c}{other}")),
        }
    }
    Some(value)
}

/// The words of a value without quotes and escapes, and the end of it that systemd gives up on.
fn words(value: &str) -> (Vec<String>, &str) {
    let (mut words, mut rest) = (Vec::new(), value.trim_ascii_start());
    while !rest.is_empty() {
        let mut chars = rest.chars();
        let Some(word) = word(&mut chars) else { break };
        words.push(word);
        rest = chars.as_str().trim_ascii_start();
    }
    (words, rest)
}

fn word(chars: &mut Chars<'_>) -> Option<String> {
    let (mut word, mut quote) = (String::new(), None);
    while let Some(c) = chars.next() {
        match (quote, c) {
            (_, '\\') => word.push(unescape(chars)?),
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (None, ' ' | '\t') => break,
            _ => word.push(c),
        }
    }
    quote.is_none().then_some(word)
}

/// The character that an escape of C stands for, after its backslash.
fn unescape(chars: &mut Chars<'_>) -> Option<char> {
    let letter = chars.next()?;
    let mut number = |start: u32, digits: usize, radix: u32| {
        let add = |sum: u32, _| sum.checked_mul(radix)?.checked_add(chars.next()?.to_digit(radix)?);
        char::from_u32((0..digits).try_fold(start, add)?).filter(|c| *c != '\0')
    };
    Some(match letter {
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        's' => ' ',
        't' => '\t',
        'v' => '\x0b',
        '\\' | '"' | '\'' => letter,
        'x' => number(0, 2, 16)?,
        'u' => number(0, 4, 16)?,
        'U' => number(0, 8, 16)?,
        _ => number(letter.to_digit(4)?, 2, 8)?,
    })
}
