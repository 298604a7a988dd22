//! Tells whether a process was started by an exec probe's command.
//!
//! A probe shares its cgroup with the application, but enters the container from outside. Its first
//! process is therefore compared with the command, and with whatever the command may have replaced
//! itself with: `sh -c`, `env` and `timeout` often `exec` what they are given.

use crate::paths::base_name;
use crate::traffic::observation::{EntryProcess, kept_name};

/// Programs that run other things, so that their name alone says nothing.
const LAUNCHERS: [&str; 11] =
    ["sh", "ash", "bash", "dash", "zsh", "env", "timeout", "python", "python3", "node", "busybox"];
const MAX_WORDS: usize = 256;

/// Whether `entry` is `command`, or what it has become.
pub(super) fn is_started_by(entry: &EntryProcess, command: &[String]) -> bool {
    let script = command
        .iter()
        .position(|word| word.starts_with('-') && word.ends_with('c'))
        .and_then(|at| command.get(at + 1));
    let mut commands = script.map(|script| simple_commands(script)).unwrap_or_default();
    commands.push(command.to_vec());
    commands.iter().any(|words| {
        (0..words.len().min(MAX_WORDS)).any(|skipped| matches(entry, &words[skipped..]))
    })
}

/// The commands in a shell script, without their redirections.
pub(crate) fn simple_commands(script: &str) -> Vec<Vec<String>> {
    let mut commands = vec![Vec::new()];
    let mut words = shlex::Shlex::new(&script.replace(['\n', ';'], " ; "))
        .take(MAX_WORDS)
        .collect::<Vec<_>>()
        .into_iter();
    while let Some(word) = words.next() {
        let operator = word.trim_start_matches(|c: char| c.is_ascii_digit() || c == '&');
        if [";", "&&", "||", "|"].contains(&&*word) {
            commands.push(Vec::new());
        } else if [">", ">>", "<"].contains(&operator) {
            words.next();
        } else if !operator.starts_with(['>', '<'])
            && let Some(command) = commands.last_mut()
        {
            command.push(word);
        }
    }
    commands
}

fn matches(entry: &EntryProcess, words: &[String]) -> bool {
    let Some((program, rest)) = words.split_first() else { return false };
    let program = base_name(program);
    if let Some(arguments) =
        entry.arguments.as_ref().filter(|arguments| arguments.len() == entry.argument_bytes)
    {
        let arguments = String::from_utf8_lossy(arguments);
        let arguments: Vec<_> = arguments.split_terminator('\0').collect();
        // A script's interpreter, and that one's option, come before it. A URL that ends alike is no script.
        let is_script =
            |word: &str| word.starts_with(['/', '.']) || entry.name == kept_name(program);
        let first = arguments.iter().take(3).enumerate();
        let mut starts =
            first.filter(|(at, word)| base_name(word) == program && (*at == 0 || is_script(word)));
        return starts.any(|(at, _)| same_arguments(&arguments[at + 1..], rest));
    }
    // Of another process, only the name and the size of the arguments can be read.
    let name = String::from_utf8_lossy(&entry.name);
    let size: usize = words.iter().map(|word| word.len() + 1).sum();
    if entry.name != kept_name(program) {
        // `#!/usr/bin/env bash` leaves the interpreter's name, and puts it first.
        return LAUNCHERS.contains(&&*name)
            && words[0].contains('/')
            && entry.argument_bytes == size + name.len() + 1;
    }
    let kubelet_expands = words.iter().any(|word| word.contains("$("));
    let is_script = !LAUNCHERS.contains(&program) && entry.argument_bytes > size;
    entry.argument_bytes == size
        || is_script
        || (kubelet_expands && entry.argument_bytes > name.len() + 1)
}

fn same_arguments(actual: &[&str], written: &[String]) -> bool {
    if written.iter().any(|word| word.contains('$')) {
        // A variable may have become any number of words.
        let mut actual = actual.iter();
        return written.iter().all(|word| match word.split_once('$') {
            Some((start, _)) => {
                start.is_empty() || actual.any(|argument| argument.starts_with(start))
            }
            None => actual.any(|argument| argument == word),
        });
    }
    actual == written
}

#[cfg(test)]
mod tests {
    use super::{EntryProcess, is_started_by};

    /// `readable` is whether the entry process is the one that connects.
    fn check(probe: &[&str], name: &str, arguments: &[&str], readable: bool) -> bool {
        let bytes = arguments.iter().flat_map(|word| word.bytes().chain([0])).collect::<Vec<_>>();
        let entry = EntryProcess {
            name: name.into(),
            argument_bytes: bytes.len(),
            arguments: readable.then_some(bytes),
        };
        is_started_by(&entry, &probe.iter().map(ToString::to_string).collect::<Vec<_>>())
    }

    #[test]
    fn a_probe_is_known_through_wrappers_and_scripts() {
        let wget = ["wget", "-q", "http://localhost:80/a"];
        for probe in [
            &wget[..],
            &["/usr/bin/wget", "-q", "http://localhost:80/a"],
            &["timeout", "5", "wget", "-q", "http://localhost:80/a"],
            &["sh", "-c", "wget -q 'http://localhost:80/a' >/dev/null 2>&1"],
            &["bash", "-ec", "cd /; exec wget -q http://localhost:$PORT/a"],
            &["wget", "-q", "http://localhost:$(PORT)/a"],
        ] {
            assert!(check(probe, "wget", &wget, true), "{probe:?}");
        }
        let shell = ["sh", "-c", "curl localhost || exit 1"];
        assert!(check(&shell, "sh", &shell, false));
        assert!(check(&["/health.sh"], "health.sh", &["/bin/sh", "/health.sh"], false));
        assert!(check(&["/health.sh"], "bash", &["bash", "/health.sh"], false));
        assert!(check(
            &["sh", "-c", "/health.sh 1"],
            "health.sh",
            &["/bin/sh", "/health.sh", "1"],
            false
        ));
        assert!(check(&["/check.py"], "check.py", &["/usr/bin/python3", "/check.py"], true));
    }

    #[test]
    fn what_an_operator_runs_in_the_container_is_no_probe() {
        let probe = ["sh", "-c", "timeout 5 wget -q localhost || exit 1"];
        assert!(!check(&probe, "wget", &["wget", "-q", "elsewhere"], true));
        assert!(!check(&probe, "curl", &["curl", "localhost"], true));
        for (probed, typed) in
            [("http://a/", "http://b/"), ("http://a/healthz", "http://b/healthz")]
        {
            assert!(!check(&["wget", "-q", probed], "wget", &["wget", typed], true), "{typed}");
        }
        assert!(!check(&probe, "sh", &["sh"], false));
        assert!(!check(&probe, "sh", &["sh", "-c", "wget -q elsewhere; true"], false));
        assert!(!check(
            &probe,
            "timeout",
            &["timeout", "50", "wget", "-q", "somewhere-else"],
            false
        ));
    }
}
