//! Follows a shell's assignments, without running anything.

use proxywatch_dialects::{Value, is_proxy_setting};

use super::expansion::{Allowance, Expander, Variables, enclosed};
use super::settings::{FileSettings, RemarkKind, Step};
use super::text::{Broken, is_variable_name, mentions_proxy};

const DECLARATIONS: [&str; 4] = ["export", "declare", "typeset", "readonly"];
const BLOCK_STARTS: [&str; 6] = ["if", "case", "for", "while", "until", "{"];
const BLOCK_ENDS: [&str; 4] = ["fi", "esac", "done", "}"];
const QUOTE_THE_VALUE: RemarkKind =
    RemarkKind::Dropped { fix: "Remove the spaces, or put quotes around the whole value." };

pub(super) fn read(text: &str) -> Result<FileSettings, Broken> {
    let mut shell = Shell::new(text);
    while !shell.rest.is_empty() {
        shell.run_line()?;
    }
    Ok(shell.settings)
}

/// Whether only a shell would understand `line`.
pub(super) fn is_command(line: &str) -> bool {
    line.split_once([' ', '\t']).is_some_and(|(word, rest)| {
        (DECLARATIONS.contains(&word) || ["unset", "source", "."].contains(&word))
            && !rest.trim_start().starts_with('=')
    })
}

/// A shell part of the way through a file.
#[derive(Default)]
pub(super) struct Shell<'a> {
    pub rest: &'a str,
    pub line: usize,
    pub variables: Variables,
    pub settings: FileSettings,
    allowance: Allowance,
    /// How many conditions, loops and functions are open.
    depth: usize,
}

impl<'a> Shell<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, line: 1, ..Self::default() }
    }

    /// Moves on to `rest`, which is an end of the text.
    pub fn advance_to(&mut self, rest: &'a str) {
        let passed = &self.rest[..self.rest.len() - rest.len()];
        self.line += passed.matches('\n').count();
        self.rest = rest;
    }

    /// Takes what is left of the line.
    pub fn take_line(&mut self) -> &'a str {
        let (line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
        self.advance_to(rest);
        line
    }

    pub fn assign(&mut self, name: &str, value: Value, line: usize) -> Result<(), Broken> {
        self.allowance.spend(&value, line)?;
        self.settings.set(name, &value, line);
        self.variables.insert(name.to_owned(), value);
        Ok(())
    }

    /// Follows the commands up to the end of the line.
    pub fn run_line(&mut self) -> Result<(), Broken> {
        let (mut words, mut line, mut document_end) = (Vec::new(), self.line, None);
        loop {
            self.advance_to(self.rest.trim_start_matches([' ', '\t']));
            if let Some(rest) = self.rest.strip_prefix("\\\n") {
                self.advance_to(rest);
            } else if self.rest.is_empty() || self.rest.starts_with(['\n', '#']) {
                self.take_line();
                break;
            } else if let Some(rest) = self.rest.strip_prefix([';', '&', '|']) {
                self.advance_to(rest);
                document_end = document_end.or(here_document_end(&words));
                self.run(&std::mem::take(&mut words), line)?;
                line = self.line;
            } else {
                let rest = after_word(self.rest)
                    .ok_or_else(|| Broken::at(self.line, "a quote is never closed"))?;
                words.push(&self.rest[..self.rest.len() - rest.len()]);
                self.advance_to(rest);
            }
        }
        self.run(&words, line)?;
        if let Some(end) = document_end.or(here_document_end(&words)) {
            self.skip_document(end);
        }
        Ok(())
    }

    fn skip_document(&mut self, end: &str) {
        while !self.rest.is_empty() {
            let (line, text) = (self.line, self.take_line());
            if text.trim() == end {
                break;
            } else if mentions_proxy(text) {
                let summary = "a here-document has a proxy setting; check the file that it makes";
                self.settings.remark(line, RemarkKind::Unknown, summary);
            }
        }
    }

    fn run(&mut self, mut words: &[&str], line: usize) -> Result<(), Broken> {
        while let [first, rest @ ..] = words {
            if BLOCK_STARTS.contains(first) || first.ends_with("(){") {
                self.depth += 1;
            } else if BLOCK_ENDS.contains(first) {
                self.depth = self.depth.saturating_sub(1);
            } else if *first == "function" || rest.first() == Some(&"()") {
                words = rest.get(1..).unwrap_or_default();
                continue;
            } else if !["then", "else", "do"].contains(first) && !first.ends_with("()") {
                break;
            }
            words = rest;
        }
        match words {
            ["unset", names @ ..] if self.depth == 0 => self.unset(names),
            ["source" | ".", _, ..] => self.settings.includes_at = Some(line),
            [first, rest @ ..] if DECLARATIONS.contains(first) => self.declare(rest, line)?,
            _ if words.iter().all(|word| assignment(word).is_some()) => {
                self.declare(words, line)?;
            }
            [name, next, ..] if is_proxy_setting(name) && next.starts_with('=') => {
                self.spaced_sign(name, line);
            }
            [first, ..] if assignment(first).is_some_and(|(_, value)| value.ends_with(',')) => {
                if let Some((name, _)) = assignment(first).filter(|it| is_proxy_setting(it.0)) {
                    let summary = format!("the shell takes a part of {name} for a command");
                    self.settings.remark(line, QUOTE_THE_VALUE, summary);
                }
            }
            _ if words.iter().any(|word| word.contains('=') && mentions_proxy(word)) => {
                let summary = "a command is given a proxy setting, and commands are not followed";
                self.settings.remark(line, RemarkKind::Unknown, summary);
            }
            _ => {}
        }
        Ok(())
    }

    fn unset(&mut self, names: &[&str]) {
        for &name in names.iter().filter(|name| is_proxy_setting(name)) {
            self.variables.insert(name.to_owned(), Value::default());
            self.settings.steps.push(Step::Unset(name.to_owned()));
        }
    }

    fn declare(&mut self, words: &[&str], line: usize) -> Result<(), Broken> {
        for (at, word) in words.iter().enumerate() {
            let next = words.get(at + 1);
            let expanded = Expander::for_shell(&self.variables).word(word).unwrap_or_default();
            if let Some((written, _)) = assignment(expanded.start()) {
                let name = written.trim_end_matches('+');
                let old = if name == written { String::new() } else { format!("${name}") };
                let mut value = Expander::for_shell(&self.variables).quoted(&old);
                value.append(&expanded.after(&format!("{written}=")).unwrap_or_default());
                if is_proxy_setting(name) {
                    self.remark_on(name, value.end(), next.copied(), line);
                }
                self.assign(name, value, line)?;
            } else if is_proxy_setting(word) && next.is_some_and(|next| next.starts_with('=')) {
                self.spaced_sign(word, line);
            } else if !is_variable_name(word) && word.contains('=') && mentions_proxy(word) {
                return Err(Broken::at(line, "it is not of the form NAME=value"));
            }
        }
        Ok(())
    }

    fn remark_on(&mut self, name: &str, value: &str, next: Option<&str>, line: usize) {
        let is_stray = |word: &str| {
            assignment(word).is_none()
                && !word.contains('>')
                && (value.ends_with(',') || !is_variable_name(word))
        };
        if next.is_some_and(is_stray) {
            let summary = format!("the shell ends {name} at a space, and the rest is lost");
            self.settings.remark(line, QUOTE_THE_VALUE, summary);
        }
        if self.depth > 0 {
            let summary = "a proxy setting is made in a condition or a function, which may not run";
            self.settings.remark(line, RemarkKind::Unknown, summary);
        }
    }

    fn spaced_sign(&mut self, name: &str, line: usize) {
        let kind = RemarkKind::Dropped { fix: "Remove the spaces around the =." };
        self.settings.remark(
            line,
            kind,
            format!("the shell does not set {name}: a space follows it"),
        );
    }
}

/// The name, with the `+` of an addition, and the value.
fn assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=')
        .filter(|(name, _)| is_variable_name(name.strip_suffix('+').unwrap_or(name)))
}

/// The line that ends the here-document which this command starts.
fn here_document_end<'a>(words: &[&'a str]) -> Option<&'a str> {
    let at = words.iter().position(|word| word.starts_with("<<") && !word.starts_with("<<<"))?;
    let attached = words[at].trim_start_matches(['<', '-']);
    let end = if attached.is_empty() { words.get(at + 1)? } else { attached };
    Some(end.trim_matches(['"', '\'', '\\']))
}

/// What follows the word that starts `text`. It is `None` if a quote is never closed.
fn after_word(mut text: &str) -> Option<&str> {
    let mut is_quoted = false;
    while let Some(c) = text.chars().next() {
        let after = &text[c.len_utf8()..];
        text = match (c, after.chars().next()) {
            (' ' | '\t' | '\n' | ';' | '&' | '|', _) if !is_quoted => break,
            ('\\', Some(next)) => &after[next.len_utf8()..],
            ('\'', _) if !is_quoted => after.split_once('\'')?.1,
            ('`', _) => after.split_once('`')?.1,
            ('$', Some('(')) => enclosed(after, '(', ')').1,
            ('$', Some('{')) => enclosed(after, '{', '}').1,
            _ => {
                is_quoted ^= c == '"';
                after
            }
        };
    }
    (!is_quoted).then_some(text)
}
