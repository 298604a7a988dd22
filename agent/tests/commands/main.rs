//! The commands that need no privileges, run as a user runs them.

mod agreement;
mod audit;
mod audit_of_cluster;
mod capture_file;
mod check;
mod config;
mod discovery;
mod explain;
#[path = "../exposed/mod.rs"]
mod exposed;
mod fed_agent;
mod kubeconfig;
mod logins;
mod long_lists;
mod node_proxy;
mod owners;
mod pod_rules;
mod released_interface;
mod replay;
mod replay_faults;
mod replay_files;
mod replay_tunnels;
mod repository_files;
mod safe_advice;
mod secrets;
mod snapshots;
mod stdout;
mod watched_cluster;

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;
use stand_in_api as api_server;
use tempfile::NamedTempFile;

struct Ran {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Ran {
    fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Expects status 2 and one line that has all these words.
    #[track_caller]
    fn is_error(&self, words: &[&str]) {
        let message = &self.stderr;
        assert!(
            self.code == 2
                && message.lines().count() == 1
                && words.iter().all(|word| message.contains(word)),
            "{}: {message}",
            self.code
        );
    }
}

/// The binary with these arguments, which white space separates, and no variables.
fn proxywatch(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_proxywatch"));
    command.env_clear().args(arguments.split_whitespace()).stdin(Stdio::null());
    command
}

fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code().expect("no signal ended it"), stdout, stderr }
}

fn file(content: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(content.as_ref()).unwrap();
    file
}
