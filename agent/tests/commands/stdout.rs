//! What each command does when its stdout cannot be written.

use std::fs::File;
use std::io;
use std::process::Command;

use crate::capture_file::{RAW, pcap, refused};
use crate::replay::{CLIENT, FLAGS, PROXY, WHOLE};
use crate::{file, proxywatch, run};

/// Expects a full disk to be an error, and a reader that has left to be none.
#[track_caller]
fn is_checked(command: &mut Command) {
    let usual = run(command);
    assert!(usual.code < 2 && !usual.stdout.is_empty(), "{command:?}: {}", usual.stderr);

    let full = run(command.stdout(File::options().write(true).open("/dev/full").unwrap()));
    assert_eq!(full.code, 2, "{command:?}");
    assert!(full.stderr.contains("cannot write to stdout: No space left"), "{}", full.stderr);

    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    assert_eq!(run(command.stdout(writer)).code, usual.code, "{command:?}");
}

#[test]
fn help_and_version_fail_on_a_full_disk() {
    for arguments in ["--help", "--version", "replay -h", "help check"] {
        is_checked(&mut proxywatch(arguments));
    }
}

#[test]
fn replay_fails_on_a_full_disk_with_little_output_and_with_much() {
    for requests in [1, 100] {
        let request = |number: u16| {
            let client = CLIENT.replace("40000", &(40_000 + number).to_string());
            refused(&client, PROXY, &format!("a{number}.svc:1"))
        };
        let capture = file(pcap(RAW, WHOLE, &(0..requests).flat_map(request).collect::<Vec<_>>()));
        for format in ["text", "json"] {
            is_checked(
                proxywatch(&format!("replay {FLAGS} --output {format}")).arg(capture.path()),
            );
        }
    }
}

#[test]
fn the_commands_that_judge_settings_fail_on_a_full_disk() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.env"), "https_proxy=http://egress:3128\n").unwrap();
    for command in ["explain https://10.96.0.1/", "check a.env", "audit"] {
        for format in ["text", "json"] {
            is_checked(proxywatch(&format!("{command} --output {format}")).current_dir(&folder));
        }
    }
}
