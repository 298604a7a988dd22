//! Reads lines of `NAME=value` as the loaders of `.env` files do, and copies of `/proc/PID/environ`.

use proxywatch_dialects::{Value, is_proxy_setting};

use super::expansion::{Allowance, Expander};
use super::settings::FileSettings;
use super::shell::{self, Shell};
use super::text::{Broken, is_variable_name, mentions_proxy};

pub(super) fn read(text: &str) -> Result<FileSettings, Broken> {
    let mut shell = Shell::new(text);
    while !shell.rest.is_empty() {
        shell.advance_to(shell.rest.trim_start());
        let (line, number) = (shell.rest.lines().next().unwrap_or_default(), shell.line);
        if shell::is_command(line) {
            shell.run_line()?;
            continue;
        }
        match line.split_once('=').filter(|(name, _)| is_variable_name(name.trim_end())) {
            Some((name, _)) => {
                shell.advance_to(shell.rest[name.len() + 1..].trim_start_matches([' ', '\t']));
                let value = quoted_value(&mut shell).unwrap_or_else(|| bare_value(&mut shell));
                shell.assign(name.trim_end(), value, number)?;
            }
            // Docker takes the value of a name that stands alone from its own environment.
            None if is_proxy_setting(line.trim_end()) => {
                let name = shell.take_line().trim_end();
                let value = Expander::for_shell(&shell.variables).quoted(&format!("${name}"));
                shell.assign(name, value, number)?;
            }
            None if mentions_proxy(line) && !line.starts_with(['#', ';', '[']) => {
                return Err(Broken::at(number, "it is not of the form NAME=value"));
            }
            None => drop(shell.take_line()),
        }
    }
    Ok(shell.settings)
}

/// Takes a value that has one pair of quotes around all of it. It may span lines.
fn quoted_value(shell: &mut Shell<'_>) -> Option<Value> {
    let quote = shell.rest.chars().next().filter(|c| ['"', '\''].contains(c))?;
    let text = &shell.rest[1..];
    let is_escaped = |at: usize| quote == '"' && text[..at].ends_with('\\');
    let (end, _) = text.match_indices(quote).find(|(at, _)| !is_escaped(*at))?;
    let (inside, rest) = (&text[..end], text[end + 1..].trim_start_matches([' ', '\t']));
    if !rest.is_empty() && !rest.starts_with(['\n', '#', ';']) {
        return None;
    }
    shell.advance_to(rest);
    shell.take_line();
    Some(match quote {
        '"' => Expander::for_shell(&shell.variables).quoted(inside),
        _ => inside.into(),
    })
}

/// Takes a value up to its comment or the end of its line. Quotes in it are a part of it.
fn bare_value(shell: &mut Shell<'_>) -> Value {
    let mut written = shell.take_line().trim_ascii_end().to_owned();
    while written.ends_with('\\') {
        written.pop();
        written.push_str(shell.take_line().trim_ascii());
    }
    let comment = [" #", "\t#"].iter().filter_map(|start| written.find(start)).min();
    let written = written[..comment.unwrap_or(written.len())].trim_ascii_end();
    Expander::for_shell(&shell.variables).quoted(written)
}

/// Reads entries that each end in a zero byte. Each counts as a line.
pub(super) fn read_dump(text: &str) -> Result<FileSettings, Broken> {
    // In a true copy, each setting starts an entry and ends it.
    let hides_setting = |entry: &str| {
        let (name, value) = entry.split_once('=').unwrap_or_default();
        let later_lines = value.split_once('\n').unwrap_or_default().1;
        mentions_proxy(later_lines) || (!is_variable_name(name) && mentions_proxy(entry))
    };
    let is_wide = !mentions_proxy(text) && mentions_proxy(&text.replace('\0', ""));
    if is_wide || text.split('\0').any(hides_setting) {
        return Err(Broken::of_zero_byte(text));
    }
    let (mut settings, mut allowance) = (FileSettings::default(), Allowance::default());
    for (at, entry) in text.split('\0').enumerate() {
        if let Some((name, value)) = entry.split_once('=').filter(|it| is_proxy_setting(it.0)) {
            let value = &value.into();
            allowance.spend(value, at + 1)?;
            settings.set(name, value, at + 1);
        }
    }
    // Of two variables with one name, a process finds the first.
    settings.steps.reverse();
    Ok(settings)
}
