//! What a capture back end hands to the analysis.

use std::hash::BuildHasher;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use proxywatch_dialects::{Extent, Program};

use crate::traffic::decode::{Outcome, TunnelEnd};

/// A moment on the back end's clock.
pub type Time = Duration;

/// Who opened a connection, as far as the back end can tell, and to which server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConnectionOrigin {
    /// What the client connected to: a proxy, a web server or a DNS server.
    pub server: SocketAddr,
    /// The client's address.
    pub client: Option<IpAddr>,
    /// Whether the connection is known to start in the node's own network namespace.
    pub on_host: bool,
    /// The id of the client's cgroup.
    pub cgroup: Option<u64>,
    /// The client's process.
    pub caller: Option<Caller>,
}

impl ConnectionOrigin {
    /// Stands for whatever a flooding client cannot vary at will.
    pub(super) fn tenant(&self) -> u64 {
        foldhash::quality::FixedState::default().hash_one((self.cgroup, self.client))
    }

    /// Stands for the client's process, or where that is not known, for its address or its cgroup.
    pub(super) fn sender(&self) -> u64 {
        self.caller.map_or_else(|| self.tenant(), |caller| caller.image)
    }

    /// Whether the client's process has one of these `names`.
    pub(super) fn is_among(&self, names: &[&str]) -> bool {
        let own = self.caller.as_ref().map(|caller| until_nul(&caller.name));
        names.iter().any(|name| Some(kept_name(name)) == own)
    }
}

/// The process that called `connect`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Caller {
    /// Its id in the host's PID namespace.
    pub pid: u32,
    /// Its name, padded with zeros.
    pub name: [u8; 16],
    /// The id under which its [`Process`] was given to the sink, if it was.
    pub image: u64,
}

/// What the kernel told of a process that has a proxy setting, has looked a name up, or has
/// connected to a proxy or to a public server.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Process {
    /// The last levels of its cgroup's path.
    pub cgroup_path: String,
    /// Its proxy variables and JVM proxy properties, credentials and all, if they were read.
    pub settings: Option<Vec<Vec<u8>>>,
    /// How much was read to find `settings`.
    pub extent: Extent,
    /// What its files and its arguments show.
    pub program: Program,
    /// The name of its parent, if that is in the same cgroup.
    pub parent: Option<Vec<u8>>,
    /// How its line of ancestors came into the cgroup, if that was into a running container.
    pub entry: Option<EntryProcess>,
}

/// The oldest of a process's ancestors, itself included, that shares its cgroup.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EntryProcess {
    /// Its name.
    pub name: Vec<u8>,
    /// The size of its arguments, each with its terminator.
    pub argument_bytes: usize,
    /// The start of its arguments, when it is the caller itself.
    pub arguments: Option<Vec<u8>>,
}

/// What happened on a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity<'a> {
    /// The client sent these bytes, at this offset in its stream.
    ClientSent(u64, &'a [u8]),
    /// The proxy sent these bytes, at this offset in its stream.
    ProxySent(u64, &'a [u8]),
    /// The client will send no more, having sent this many bytes.
    ClientFinished(u64),
    /// The proxy will send no more. The client had sent this many bytes.
    Closed(u64),
    /// The proxy was never reached.
    Failed(Failure),
    /// The connection was in use before the capture began.
    Preexisting,
    /// The client began to speak HTTP/2 without TLS, to a proxy or to a web server on its port.
    Http2,
    /// The back end has read the handshake in the tunnel by itself, and this came of it.
    TunnelEnded(TunnelEnd),
}

/// How an attempt to connect ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failure {
    /// What ended it.
    pub outcome: Outcome,
    /// How long the client is known to have waited.
    pub waited: Duration,
}

/// Something that a client did away from any known proxy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DirectActivity<'a> {
    /// It tried in vain to connect.
    Failed(Failure),
    /// It connected to a public web server.
    Reached,
    /// It got this DNS answer, which may be cut short.
    Answered(&'a [u8]),
    /// It sent this DNS question, after one like it had had no answer.
    AskedAgain(&'a [u8]),
    /// Its [`Process`] has just been given to the sink, so it is about to use the network.
    Described,
}

/// One thing seen on one connection. Each direction's bytes come in order, possibly with gaps.
#[derive(Clone, Copy, Debug)]
pub struct Observation<'a> {
    /// Tells this connection from every other that is open.
    pub connection: u64,
    /// When.
    pub time: Time,
    /// Whose connection it is.
    pub origin: ConnectionOrigin,
    /// What happened.
    pub activity: Activity<'a>,
    /// Nothing more will be seen of this connection.
    pub last: bool,
}

/// Whether a sink has any use for more of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    /// It has.
    More,
    /// It has not, as with a tunnel that is in use.
    None,
}

/// Takes what a back end sees.
pub trait Sink {
    /// Takes one observation.
    fn observe(&mut self, observation: &Observation<'_>) -> Interest;

    /// Takes something that happened away from any known proxy. It may come before observations
    /// and descriptions that are older, but never after newer ones.
    fn observe_direct(
        &mut self,
        activity: DirectActivity<'_>,
        origin: &ConnectionOrigin,
        time: Time,
    );

    /// Takes the description of a process image. Returns the images that were forgotten to make
    /// room for it, which must be described again if they connect again.
    fn describe(&mut self, image: u64, process: Process) -> Vec<u64>;
}

/// As much of `name` as the kernel keeps for a process.
pub fn kept_name(name: &str) -> &[u8] {
    &name.as_bytes()[..name.len().min(15)]
}

/// `bytes` up to the first zero.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}
