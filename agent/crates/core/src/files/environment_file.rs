//! Reads a file as systemd reads an `EnvironmentFile=`, which is not as a shell would.

use std::iter::Peekable;
use std::str::Chars;

use proxywatch_dialects::is_proxy_setting;

use super::expansion::Allowance;
use super::settings::{FileSettings, RemarkKind};
use super::text::{Broken, mentions_proxy};

const BLANKS: [char; 2] = [' ', '\t'];

pub(super) fn read(text: &str) -> Result<FileSettings, Broken> {
    let (mut settings, mut allowance) = (FileSettings::default(), Allowance::default());
    let mut reader = LineReader { chars: text.chars().peekable(), line: 1 };
    while reader.chars.peek().is_some() {
        let line = reader.line;
        let Some((name, value)) = reader.assignment() else { continue };
        let name = name.trim();
        if is_proxy_setting(name) {
            // A `#` after a space is a part of the value, and the text after it may be anything.
            let comment = value.find(" #").or_else(|| value.find("# "));
            if comment.is_some() {
                let kind = RemarkKind::Dropped { fix: "Put the comment on a line of its own." };
                settings.remark(
                    line,
                    kind,
                    format!("systemd keeps the comment after {name} in its value"),
                );
            }
            let value = &value
                [..comment.map_or(value.len(), |at| at + value[at..].find('#').unwrap_or(0) + 1)];
            allowance.spend(&value.into(), line)?;
            settings.set(name, &value.into(), line);
        } else if mentions_proxy(name) && name.contains(BLANKS) {
            let kind = RemarkKind::Dropped { fix: "Write it as NAME=value, without export." };
            settings.remark(
                line,
                kind,
                "systemd drops a line of an environment file that starts with export",
            );
        }
    }
    Ok(settings)
}

struct LineReader<'a> {
    chars: Peekable<Chars<'a>>,
    line: usize,
}

impl LineReader<'_> {
    fn next(&mut self) -> Option<char> {
        self.chars.next().inspect(|&c| self.line += usize::from(c == '\n'))
    }

    /// Takes one line, or more if its value goes on.
    fn assignment(&mut self) -> Option<(String, String)> {
        let mut name = String::new();
        loop {
            match self.next().filter(|&c| c != '\n')? {
                '=' if !name.trim_start().starts_with(['#', ';']) => {
                    return Some((name, self.value()));
                }
                c => name.push(c),
            }
        }
    }

    /// Quotes count only at its start, and right after other quotes. Nothing is expanded.
    fn value(&mut self) -> String {
        let mut value = String::new();
        loop {
            while self.chars.next_if(|c| BLANKS.contains(c)).is_some() {}
            let Some(quote) = self.chars.next_if(|c| ['"', '\''].contains(c)) else { break };
            while let Some(c) = self.next().filter(|&c| c != quote) {
                match (c == '\\' && quote == '"').then(|| self.next()).flatten() {
                    Some('\n') => {}
                    Some(escaped @ ('"' | '\\' | '`' | '$')) => value.push(escaped),
                    other => value.extend([c].into_iter().chain(other)),
                }
            }
        }
        let mut bare = String::new();
        while let Some(c) = self.next().filter(|&c| c != '\n') {
            bare.extend(if c == '\\' { self.next().filter(|&it| it != '\n') } else { Some(c) });
        }
        value + bare.trim_end_matches(BLANKS)
    }
}
