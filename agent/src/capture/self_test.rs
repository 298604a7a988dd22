//! Proves that the back end sees: sends a request over loopback and looks for it in the capture.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use proxywatch_core::traffic::observation::{
    Activity, ConnectionOrigin, DirectActivity, Interest, Observation, Process, Sink, Time,
};
use proxywatch_core::traffic::proxies::Endpoint;

use super::Backend;

const REQUEST: &[u8] = b"CONNECT self-test.proxywatch.invalid:443 HTTP/1.1\r\n\r\n";
const ANSWER: &[u8] = b"HTTP/1.1 200 OK\r\n\r\n";
const PATIENCE: Duration = Duration::from_secs(2);

/// What a test that passed has shown.
#[derive(Clone, Copy, Debug)]
pub struct Proof {
    /// Whether the request came with its process. Under lockdown, an older kernel loads the
    /// programs that read processes, and then fails each read.
    pub names_processes: bool,
}

/// Keeps the test's own traffic from the real sink.
struct SelfTestSink<'a> {
    listener: SocketAddr,
    request_seen: bool,
    answer_seen: bool,
    proof: Proof,
    others: &'a mut dyn Sink,
}

impl Sink for SelfTestSink<'_> {
    fn observe(&mut self, observation: &Observation<'_>) -> Interest {
        if observation.origin.server != self.listener {
            return self.others.observe(observation);
        }
        self.proof.names_processes |= observation.origin.caller.is_some();
        match observation.activity {
            Activity::ClientSent(0, REQUEST) => self.request_seen = true,
            Activity::ProxySent(0, bytes) if ANSWER.starts_with(bytes) => self.answer_seen = true,
            _ => {}
        }
        if self.answer_seen { Interest::None } else { Interest::More }
    }

    fn observe_direct(
        &mut self,
        activity: DirectActivity<'_>,
        origin: &ConnectionOrigin,
        time: Time,
    ) {
        self.others.observe_direct(activity, origin, time);
    }

    fn describe(&mut self, image: u64, process: Process) -> Vec<u64> {
        self.others.describe(image, process)
    }
}

/// Runs the test. Whatever else is captured meanwhile goes to `sink`.
pub fn self_test(
    backend: &mut dyn Backend,
    proxies: &BTreeSet<Endpoint>,
    sink: &mut dyn Sink,
) -> Result<Proof> {
    let listener =
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot listen on loopback")?;
    let address = listener.local_addr()?;
    let mut filter = SelfTestSink {
        listener: address,
        request_seen: false,
        answer_seen: false,
        proof: Proof { names_processes: false },
        others: sink,
    };
    backend.watch(&proxies.iter().copied().chain([address.into()]).collect())?;
    let exchanged = exchange(&listener, address);
    let deadline = Instant::now() + PATIENCE;
    loop {
        backend.drain(&mut filter)?;
        if filter.answer_seen || exchanged.is_err() || Instant::now() > deadline {
            break;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    backend.watch(proxies)?;
    exchanged.context("cannot send a request over loopback; is the interface `lo` up?")?;
    ensure!(
        filter.request_seen && filter.answer_seen,
        "the agent's own request over loopback was not captured"
    );
    Ok(filter.proof)
}

fn exchange(listener: &TcpListener, address: SocketAddr) -> std::io::Result<()> {
    let mut client = TcpStream::connect_timeout(&address, PATIENCE)?;
    let (mut server, _) = listener.accept()?;
    client.set_read_timeout(Some(PATIENCE))?;
    server.set_read_timeout(Some(PATIENCE))?;
    client.write_all(REQUEST)?;
    server.read_exact(&mut [0; REQUEST.len()])?;
    server.write_all(ANSWER)?;
    client.read_exact(&mut [0; ANSWER.len()])
}
