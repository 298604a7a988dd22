//! Removes quotes and puts in variables, by the rules that shells and Dockerfiles share.

use std::collections::HashMap;

use proxywatch_dialects::Value;

use super::text::Broken;

/// A file that exceeds this limit or one of the next two is not judged.
const MAX_VALUE_BYTES: usize = 1 << 16;
const MAX_ASSIGNMENTS: usize = 10_000;
const MAX_ASSIGNED_BYTES: usize = 4 << 20;
/// How deep `${A:-${B:-...}}` is followed.
const MAX_NESTING: usize = 8;

/// Counts what a file assigns, so that values which name each other cannot grow without bound.
#[derive(Default)]
pub(super) struct Allowance {
    assignments: usize,
    bytes: usize,
}

impl Allowance {
    pub fn spend(&mut self, value: &Value, line: usize) -> Result<(), Broken> {
        self.assignments += 1;
        self.bytes += value.size();
        if value.size() > MAX_VALUE_BYTES {
            Err(Broken::at(line, format!("a value is longer than {} KiB", MAX_VALUE_BYTES >> 10)))
        } else if self.assignments > MAX_ASSIGNMENTS {
            Err(Broken::at(line, format!("there are more than {MAX_ASSIGNMENTS} assignments")))
        } else if self.bytes > MAX_ASSIGNED_BYTES {
            Err(Broken::at(line, format!("the values exceed {} MiB", MAX_ASSIGNED_BYTES >> 20)))
        } else {
            Ok(())
        }
    }
}

pub(super) type Variables = HashMap<String, Value>;

/// Expands text. What only running the file would tell stays unknown.
#[derive(Clone, Copy)]
pub(super) struct Expander<'a> {
    variables: &'a Variables,
    escape: char,
    runs_commands: bool,
    depth: usize,
}

impl<'a> Expander<'a> {
    pub fn for_shell(variables: &'a Variables) -> Self {
        Self { variables, escape: '\\', runs_commands: true, depth: 0 }
    }

    pub fn for_dockerfile(variables: &'a Variables, escape: char) -> Self {
        Self { variables, escape, runs_commands: false, depth: 0 }
    }

    /// A word without its quotes. It is `None` if one of them is never closed.
    pub fn word(self, mut text: &str) -> Option<Value> {
        let (mut value, mut quote) = (Value::default(), None);
        while let Some(c) = text.chars().next() {
            if value.size() > MAX_VALUE_BYTES {
                return Some(value);
            }
            let after = &text[c.len_utf8()..];
            text = match (quote, c) {
                (None, '"' | '\'') => {
                    quote = Some(c);
                    after
                }
                (Some(open), _) if open == c => {
                    quote = None;
                    after
                }
                (Some('\''), _) => {
                    value.push(c);
                    after
                }
                _ => self.step(c, after, quote.is_some(), &mut value),
            };
        }
        quote.is_none().then_some(value)
    }

    /// Text as it would be between double quotes.
    pub fn quoted(self, mut text: &str) -> Value {
        let mut value = Value::default();
        while let Some(c) = text.chars().next().filter(|_| value.size() <= MAX_VALUE_BYTES) {
            text = self.step(c, &text[c.len_utf8()..], true, &mut value);
        }
        value
    }

    /// Adds what starts with `c` to `value`, and returns the text that is left.
    fn step<'t>(self, c: char, after: &'t str, is_quoted: bool, value: &mut Value) -> &'t str {
        match (c, after.chars().next()) {
            (_, Some('\n')) if c == self.escape => &after[1..],
            (_, Some(next))
                if c == self.escape && (!is_quoted || ['"', '$', c].contains(&next)) =>
            {
                value.push(next);
                &after[next.len_utf8()..]
            }
            ('`', _) if self.runs_commands => {
                value.append(&Value::unknown());
                after.split_once('`').map_or("", |(_, rest)| rest)
            }
            ('$', Some('(')) if self.runs_commands => {
                value.append(&Value::unknown());
                enclosed(after, '(', ')').1
            }
            ('$', Some('{')) => {
                let (inside, rest) = enclosed(after, '{', '}');
                value.append(&self.braced(inside).unwrap_or_else(Value::unknown));
                rest
            }
            ('$', Some(next)) if is_name_part(next) => {
                let (name, rest) = split_name(after);
                value.append(self.variables.get(name).unwrap_or(&Value::unknown()));
                rest
            }
            _ => {
                value.push(c);
                after
            }
        }
    }

    /// The value of `${inside}`. Whoever gives a default expects the variable to be unset, unless the
    /// default is empty.
    fn braced(self, inside: &str) -> Option<Value> {
        let (name, modifier) = split_name(inside);
        let known = self.variables.get(name);
        if modifier.is_empty() {
            return known.cloned();
        }
        let (modifier, is_set) = match modifier.strip_prefix(':') {
            Some(modifier) => (modifier, known.is_some_and(|value| value.known() != Some(""))),
            None => (modifier, known.is_some()),
        };
        let inner = Self { depth: self.depth + 1, ..self };
        match modifier.split_at_checked(1).filter(|_| self.depth < MAX_NESTING)? {
            ("-" | "=" | "?", _) if is_set => known.cloned(),
            ("-" | "=", default) => {
                inner.word(default).filter(|it| known.is_some() || it.known() != Some(""))
            }
            ("+", alternative) if is_set => inner.word(alternative),
            ("+", _) => known.map(|_| Value::default()),
            _ => None,
        }
    }
}

fn is_name_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c| !is_name_part(c)).unwrap_or(text.len()))
}

/// What stands between the `open` that starts `text` and its `close`, and what follows that.
pub(super) fn enclosed(text: &str, open: char, close: char) -> (&str, &str) {
    let mut depth = 0_usize;
    for (at, c) in text.char_indices() {
        depth += usize::from(c == open);
        depth = depth.saturating_sub(usize::from(c == close));
        if depth == 0 {
            return (text.get(1..at).unwrap_or_default(), &text[at + c.len_utf8()..]);
        }
    }
    (text.get(1..).unwrap_or_default(), "")
}
