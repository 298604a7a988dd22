//! Reads a request at the proxy, and who sent it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{PATIENCE, PROXY};

/// A request that reached the proxy. File names have no folder.
#[derive(Clone, Debug, Default)]
pub struct RecordedRequest {
    /// Its first line and its headers, a character a byte.
    pub head: String,
    /// The sender's name in the kernel.
    pub comm: String,
    /// The sender's executable.
    pub executable: String,
    /// The sender's arguments, each of which ends in a zero.
    pub arguments: Vec<u8>,
    /// The shared libraries that the sender had loaded.
    pub libraries: Vec<String>,
}

impl RecordedRequest {
    /// Reads a request from a process in `cgroup`, and refuses it.
    pub(super) fn refuse(mut stream: &TcpStream, cgroup: &Path) -> Result<Self> {
        stream.set_read_timeout(Some(PATIENCE))?;
        let (mut input, mut head) = (BufReader::new(stream), Vec::new());
        while !head.ends_with(b"\r\n\r\n") && input.read_until(b'\n', &mut head)? > 0 {}

        // The sender is still there, because it waits for the answer.
        let process = sender(stream, cgroup)?;
        let maps = fs::read_to_string(process.join("maps"))?;
        let mapped = maps.lines().filter_map(|line| Some(line.rsplit_once('/')?.1.to_owned()));
        let mut libraries: Vec<_> = mapped.filter(|name| name.contains(".so")).collect();
        libraries.dedup();
        let executable = fs::read_link(process.join("exe"))?;
        let request = Self {
            head: head.into_iter().map(char::from).collect(),
            comm: fs::read_to_string(process.join("comm"))?.trim_end().to_owned(),
            executable: executable.file_name().unwrap_or_default().display().to_string(),
            arguments: fs::read(process.join("cmdline"))?,
            libraries,
        };
        stream.write_all(
            b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n",
        )?;
        Ok(request)
    }
}

/// The folder in `/proc` of the process that holds the other end of `stream`. It may be a child of
/// the program, as it is for git.
fn sender(stream: &TcpStream, cgroup: &Path) -> Result<PathBuf> {
    let ports = [stream.peer_addr()?.port(), PROXY.port()].map(|port| format!(":{port:04X}"));
    let is_sender = |process: &PathBuf| {
        let tables = ["net/tcp", "net/tcp6"]
            .map(|table| fs::read_to_string(process.join(table)).unwrap_or_default())
            .concat();
        let socket = tables.lines().find_map(|line| {
            let fields: Vec<_> = line.split_whitespace().collect();
            let [_, local, remote, _, _, _, _, _, _, inode, ..] = fields[..] else { return None };
            (local.ends_with(&ports[0]) && remote.ends_with(&ports[1]))
                .then(|| PathBuf::from(format!("socket:[{inode}]")))
        });
        let files = fs::read_dir(process.join("fd")).into_iter().flatten().flatten();
        files.flat_map(|file| fs::read_link(file.path())).any(|file| Some(file) == socket)
    };
    let members = fs::read_to_string(cgroup.join("cgroup.procs"))?;
    let mut processes = members.lines().map(|pid| Path::new("/proc").join(pid));
    processes.find(is_sender).context("the sender left before the proxy had answered")
}
