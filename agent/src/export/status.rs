//! The Unix socket behind `proxywatch status`: the client names a format, and the agent writes it.

use std::convert::Infallible;
use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use jiff::Timestamp;
use proxywatch_core::traffic::analysis::RequestVerdict;
use strum::IntoEnumIterator;
use tokio::io::AsyncReadExt;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::oneshot;
use tracing::debug;

use super::Health;
use super::status_text::Status;
use crate::config::Output;
use crate::ledger::SharedLedger;

const PATIENCE: Duration = Duration::from_secs(5);
const CHUNK_BYTES: usize = 64 << 10;
/// An answer up to this size is taken whole before it is shown, so that a pager may take its time.
const READ_AHEAD_BYTES: u64 = 512 << 10;
/// Follows a whole answer, which never has this byte.
const END: &[u8] = b"\0";

fn write(status: &Status, format: Output, stream: impl Write) -> Result<()> {
    let mut out = BufWriter::with_capacity(CHUNK_BYTES, stream);
    if format == Output::Text {
        status.write_text(Timestamp::now(), &mut out)?;
    } else {
        serde_json::to_writer(&mut out, status)?;
        writeln!(out)?;
    }
    out.write_all(END)?;
    Ok(out.flush()?)
}

/// The listening socket. Its file goes when this is dropped.
pub struct StatusSocket {
    listener: UnixListener,
    path: PathBuf,
}

impl StatusSocket {
    /// Listens at `path`, replacing a socket that a dead agent left.
    pub fn bind(path: &Path) -> Result<Self> {
        if let Some(directory) = path.parent() {
            fs::create_dir_all(directory)?;
        }
        if fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket()) {
            ensure!(
                std::os::unix::net::UnixStream::connect(path).is_err(),
                "another agent is using it"
            );
            fs::remove_file(path)?;
        }
        let socket = Self { listener: UnixListener::bind(path)?, path: path.to_owned() };
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        Ok(socket)
    }

    /// Answers one client after another for as long as it is polled.
    pub async fn serve(&self, node: &str, health: &Health, ledger: &SharedLedger) -> Infallible {
        loop {
            let Ok((stream, _)) = self.listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let status = || {
                let (ledger, blind) = (ledger.lock(), health.ready().err());
                Status {
                    node: node.to_owned(),
                    backend: health.backend(),
                    ready: blind.is_none(),
                    not_ready_because: blind,
                    events_lost: health.metrics().lost(),
                    proxies: ledger.proxies.clone(),
                    known_ranges: health.metrics().ranges(),
                    requests: RequestVerdict::iter().map(|it| health.metrics().requests(it)).sum(),
                    findings: ledger.findings(),
                    faults: ledger.faults(),
                    watch: ledger.watch,
                    unreadable: ledger.blind_spots(),
                    allow_rules: ledger.allow_rules.clone(),
                }
            };
            if let Err(error) = answer(stream, status).await {
                debug!("a status request failed: {error}");
            }
        }
    }
}

impl Drop for StatusSocket {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

async fn answer(mut stream: UnixStream, status: impl FnOnce() -> Status) -> Result<()> {
    // The file's mode is set just after it is made; this closes that gap.
    let user = stream.peer_cred()?.uid();
    ensure!(user == 0 || user == rustix::process::geteuid().as_raw(), "user {user} is not root");
    let mut format = String::new();
    tokio::time::timeout(PATIENCE, (&mut stream).take(16).read_to_string(&mut format)).await??;
    let (format, stream) = (format.trim().parse()?, stream.into_std()?);
    stream.set_nonblocking(false)?;
    stream.set_write_timeout(Some(PATIENCE))?;
    // With long lists the answer is far larger than the agent, and takes seconds to write.
    let (status, (written, result)) = (status(), oneshot::channel());
    std::thread::Builder::new()
        .name("status".into())
        .spawn(move || written.send(write(&status, format, stream)))?;
    result.await?
}

/// Asks the agent that listens at `path`, and gives `show` the answer piece by piece.
pub fn query(path: &Path, format: Output, mut show: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut stream = std::os::unix::net::UnixStream::connect(path).map_err(|error| {
        let remedy = match error.kind() {
            io::ErrorKind::PermissionDenied => "run this as root",
            _ => "start `proxywatch run`, or pass the --status-socket that it was given",
        };
        anyhow!("cannot reach the agent at {}: {error}; {remedy}", path.display())
    })?;
    stream.set_read_timeout(Some(PATIENCE * 2))?;
    stream.write_all(<&str>::from(format).as_bytes())?;
    stream.shutdown(std::net::Shutdown::Write)?;
    let (mut piece, mut is_whole) = (Vec::new(), false);
    while (&stream)
        .take(READ_AHEAD_BYTES)
        .read_to_end(&mut piece)
        .context("the agent did not answer")?
        > 0
    {
        is_whole = piece.ends_with(END);
        show(piece.strip_suffix(END).unwrap_or(&piece))?;
        piece.clear();
    }
    ensure!(
        is_whole,
        "the agent hung up before it had answered; if the answer is long, write it to a file"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;

    use super::{Output, Read, Write, query};

    #[test]
    fn text_that_breaks_off_at_the_end_of_a_line_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let listener = UnixListener::bind(&path).unwrap();
        let agent = std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            stream.read_to_end(&mut Vec::new()).unwrap();
            stream.write_all(b"node n1, ready\n").unwrap();
        });
        let error = query(&path, Output::Text, |_| Ok(())).unwrap_err();
        assert!(error.to_string().contains("hung up"), "{error}");
        agent.join().unwrap();
    }
}
