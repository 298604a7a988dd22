//! Reads variables from a file: a `.env`, a shell's `export` lines, a systemd drop-in, or a copy of
//! `/proc/PID/environ`.

use anyhow::{Context, Result, bail, ensure};

/// Keeps a list that names itself from growing without bound.
const MAX_VALUE_BYTES: usize = 1 << 16;

/// The file's `NAME=value` entries. Of two with one name, the later comes first, since it wins.
pub fn parse(text: &str) -> Result<Vec<String>> {
    if text.contains('\0') {
        return Ok(text.split('\0').map(str::to_owned).collect());
    }
    let text = text.replace("\r\n", "\n");
    let (mut entries, mut lines) = (Vec::new(), text.split(['\r', '\n']).map(str::trim).zip(1..));
    while let Some((line, number)) = lines.next() {
        if line.starts_with(['#', ';', '[']) {
            continue;
        }
        let mut line = line.to_owned();
        let is_systemd =
            line.starts_with("Environment=") || line.starts_with("DefaultEnvironment=");
        while line.ends_with('\\') {
            line.pop();
            line.extend([
                if is_systemd { " " } else { "" },
                lines.next().map_or("", |(next, _)| next),
            ]);
        }
        let read = match line.split_once('=') {
            Some((_, assignments)) if is_systemd => shlex::split(assignments)
                .map(|all| entries.extend(all))
                .context("a quote is never closed"),
            _ => assign(&line, &mut entries),
        };
        read.with_context(|| format!("line {number}"))?;
    }
    entries.reverse();
    Ok(entries)
}

fn assign(line: &str, entries: &mut Vec<String>) -> Result<()> {
    let command =
        ["export ", "declare -x ", "ENV "].iter().find_map(|word| line.strip_prefix(word));
    let assignments = command.map_or_else(|| vec![line], shell_words);
    for assignment in assignments {
        let is_name = |name: &&str| name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
        match assignment.split_once('=').map(|(name, value)| (name.trim(), value.trim())) {
            Some((name, value)) if is_name(&name) => {
                entries.push(format!("{name}={}", value_of(value, entries)));
            }
            // As in `export no_proxy`, which changes no value.
            None if is_name(&assignment) => {}
            _ if assignment.to_ascii_lowercase().contains("_proxy") => {
                bail!("it is not of the form NAME=value")
            }
            _ => {}
        }
        ensure!(entries.len() < 10_000, "there are too many variables");
    }
    Ok(())
}

/// Splits at white space and `;` outside quotes, keeping the quotes.
fn shell_words(line: &str) -> Vec<&str> {
    let mut quote = None;
    let separates = |c: char| {
        match quote {
            None if c == '"' || c == '\'' => quote = Some(c),
            Some(open) if open == c => quote = None,
            _ => {}
        }
        quote.is_none() && (c.is_whitespace() || c == ';')
    };
    line.split(separates).take_while(|word| !word.starts_with('#')).collect()
}

/// A value without its quotes and comment, and with earlier variables put in as a shell would.
fn value_of(written: &str, earlier: &[String]) -> String {
    let quoted = |quote| {
        let (inside, rest) = written.strip_prefix(quote)?.rsplit_once(quote)?;
        (!inside.contains(quote) && (rest.is_empty() || rest.trim_start().starts_with(['#', ';'])))
            .then_some(inside)
    };
    if let Some(literal) = quoted('\'') {
        return literal.to_owned();
    }
    let mut rest =
        quoted('"').unwrap_or_else(|| written.split(" #").next().unwrap_or_default().trim_end());
    let mut value = String::new();
    while let Some((before, after)) = rest.split_once('$').filter(|_| value.len() < MAX_VALUE_BYTES)
    {
        let (name, after) = match after.strip_prefix('{').and_then(|braced| braced.split_once('}'))
        {
            Some(parts) => parts,
            None => after.split_at(
                after.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(after.len()),
            ),
        };
        let (name, default) =
            name.split_once(":-").map_or((name, None), |(name, default)| (name, Some(default)));
        let known =
            earlier.iter().rev().find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='));
        // An unknown variable stays as written.
        value.extend([
            before,
            known.or(default).unwrap_or(&rest[before.len()..rest.len() - after.len()]),
        ]);
        rest = after;
    }
    value.truncate(value.floor_char_boundary(MAX_VALUE_BYTES));
    value + rest
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_usual_form_gives_the_value_that_a_process_would_get() {
        for text in [
            "no_proxy=a,b",
            "# proxies\r\n\r\n  no_proxy = a,b  \r\n",
            "export no_proxy=\"a,b\" # internal",
            "no_proxy='a,b'",
            "no_proxy=old\nno_proxy=a,\\\nb",
            "LIST=a\nno_proxy=${LIST},b",
            "no_proxy=a\nexport no_proxy=\"$no_proxy,b\"",
            "[Service]\nEnvironment=\"A=1 2\" \"no_proxy=a,b\"",
            "no_proxy=a,b\0A=1\0",
            "export A=1 no_proxy=a,b B='2 3'",
            "export A=1; export no_proxy=a,b;\nexport no_proxy",
            "ENV no_proxy=${no_proxy:-a},b",
            "Environment=A=1\\\nno_proxy=a,b",
        ] {
            let entries = super::parse(text).unwrap();
            assert_eq!(
                entries.iter().find(|entry| entry.starts_with("no_proxy=")).unwrap(),
                "no_proxy=a,b",
                "{text}"
            );
        }
    }

    #[test]
    fn quotes_that_a_process_would_see_are_kept() {
        assert_eq!(super::parse("no_proxy=\"a\",\"b\"").unwrap(), ["no_proxy=\"a\",\"b\""]);
        for unreadable in ["no_proxy: a", "- no_proxy=a", "export {http,https}_proxy=a"] {
            assert!(super::parse(unreadable).is_err());
        }
    }
}
