//! Turns the ring buffer's entries into observations and process descriptions.

use std::collections::BTreeMap;
use std::net::{Ipv6Addr, SocketAddr};
use std::time::Duration;

use proxywatch_core::bounded::BoundedLru;
use proxywatch_core::traffic::decode::{Outcome, TunnelEnd};
use proxywatch_core::traffic::observation::{
    Activity, Caller, ConnectionOrigin, DirectActivity, EntryProcess, Failure, Interest,
    Observation, Process, Sink, until_nul,
};

use proxywatch_dialects::{Extent, Program};

use super::abi::{Image, LIBRARY_PATH_BYTES, RawCaller, Record, kind};

/// One wanted variable or argument, which arrives in pieces.
#[derive(Default)]
struct ArrivingSetting {
    bytes: Vec<u8>,
    is_argument: bool,
    is_whole: bool,
}

/// What has come so far of a process whose image record is still to come.
#[derive(Default)]
struct Parts {
    settings: BTreeMap<u8, ArrivingSetting>,
    arguments: Option<Vec<u8>>,
    libraries: Vec<u8>,
}

/// What the kernel should forget.
pub(super) enum Unwanted {
    /// The socket with this cookie.
    Connection(u64),
    /// That it has described these process images.
    Images(Vec<u64>),
}

pub(super) struct Records {
    parts: BoundedLru<u64, Parts>,
}

impl Default for Records {
    fn default() -> Self {
        Self { parts: BoundedLru::new(256, 2 << 20) }
    }
}

impl Records {
    /// Hands one entry to `sink`.
    pub fn deliver(&mut self, entry: &[u8], sink: &mut dyn Sink) -> Option<Unwanted> {
        let (record, data) = entry.split_at_checked(size_of::<Record>())?;
        let record: Record = bytemuck::pod_read_unaligned(record);
        let data = data.get(..record.captured as usize)?;
        let time = Duration::from_nanos(record.time);
        let mut direct = |activity| {
            sink.observe_direct(activity, &origin(&record)?, time);
            None
        };
        let activity = match record.kind {
            kind::CLIENT_BYTES => Activity::ClientSent(record.offset, data),
            kind::PROXY_BYTES => Activity::ProxySent(record.offset, data),
            kind::CLIENT_FINISHED => Activity::ClientFinished(record.offset),
            kind::CLOSED => Activity::Closed(record.offset),
            kind::FAILED => Activity::Failed(failure(&record)),
            kind::ATTEMPT_FAILED => return direct(DirectActivity::Failed(failure(&record))),
            kind::REACHED => return direct(DirectActivity::Reached),
            kind::DNS_ANSWER => return direct(DirectActivity::Answered(data)),
            kind::DNS_REPEAT => return direct(DirectActivity::AskedAgain(data)),
            kind::NUDGE => return None,
            kind::PREEXISTING => Activity::Preexisting,
            kind::TUNNEL_ENDED => Activity::TunnelEnded(tunnel_end(&record)),
            kind::HTTP2 => Activity::Http2,
            kind::IMAGE => {
                let parts = self.parts.remove(&record.subject).unwrap_or_default();
                let process = process(&bytemuck::try_pod_read_unaligned(data).ok()?, parts);
                let forgotten = sink.describe(record.subject, process);
                sink.observe_direct(DirectActivity::Described, &origin(&record)?, time);
                return Some(Unwanted::Images(forgotten));
            }
            _ => {
                self.assemble(&record, data);
                return None;
            }
        };
        let observation = Observation {
            connection: record.subject,
            time,
            origin: origin(&record)?,
            activity,
            last: record.last != 0,
        };
        (sink.observe(&observation) == Interest::None && !observation.last)
            .then_some(Unwanted::Connection(record.subject))
    }

    fn assemble(&mut self, record: &Record, data: &[u8]) {
        let mut parts = self.parts.remove(&record.subject).unwrap_or_default();
        if record.kind == kind::ARGUMENTS {
            parts.arguments = Some(data.to_vec());
        } else if record.kind == kind::LIBRARIES {
            parts.libraries = data.to_vec();
        } else {
            let setting = parts.settings.entry(record.slot).or_default();
            // A description that found no room is sent again from its start.
            if record.offset == 0 {
                *setting = ArrivingSetting {
                    is_argument: record.kind == kind::OPTION,
                    ..ArrivingSetting::default()
                };
            }
            if record.offset == setting.bytes.len() as u64 {
                setting.bytes.extend(data);
                setting.is_whole = record.last != 0;
            }
        }
        let bytes = parts.settings.values().map(|setting| setting.bytes.len()).sum::<usize>()
            + parts.libraries.len();
        self.parts.cache(record.subject, parts, bytes);
    }
}

fn failure(record: &Record) -> Failure {
    let outcome = match record.error.into() {
        0 => Outcome::Abandoned,
        libc::ETIMEDOUT => Outcome::TimedOut,
        libc::ECONNREFUSED | libc::ECONNRESET => Outcome::Refused,
        _ => Outcome::Unreachable,
    };
    Failure { outcome, waited: Duration::from_nanos(record.offset) }
}

fn tunnel_end(record: &Record) -> TunnelEnd {
    let clear = [TunnelEnd::Used, TunnelEnd::UnknownIssuer, TunnelEnd::Alerted, TunnelEnd::Left];
    clear.into_iter().find(|&end| end as u64 == record.offset).unwrap_or(TunnelEnd::Unclear)
}

fn origin(record: &Record) -> Option<ConnectionOrigin> {
    let origin = &record.origin;
    let address = Ipv6Addr::from(bytemuck::cast::<_, [u8; 16]>(origin.proxy.address));
    let RawCaller { pid, name, image, .. } = origin.caller;
    Some(ConnectionOrigin {
        server: SocketAddr::new(address.to_canonical(), origin.proxy.port.try_into().ok()?),
        client: None,
        on_host: false,
        cgroup: (origin.cgroup != 0).then_some(origin.cgroup),
        caller: (pid != 0).then_some(Caller { pid, name, image }),
    })
}

fn process(image: &Image, parts: Parts) -> Process {
    let names = image.cgroup.iter().map(|name| until_nul(name)).take_while(|name| !name.is_empty());
    let mut names: Vec<_> = names.map(String::from_utf8_lossy).collect();
    names.reverse();
    let whole: Vec<_> = parts.settings.into_values().filter(|setting| setting.is_whole).collect();
    let extent = if image.damaged != 0 || whole.len() != image.variables as usize {
        Extent::Damaged
    } else if image.reached_end == 0 {
        Extent::Start
    } else {
        Extent::Whole
    };
    // The argument in `make no_proxy=x` is not a variable of `make`.
    let settings = whole.into_iter().filter(|it| it.bytes.starts_with(b"-") == it.is_argument);
    let libraries = parts.libraries.chunks(LIBRARY_PATH_BYTES).map(until_nul);
    let arguments = parts.arguments.as_deref().unwrap_or_default();
    let parent = Some(until_nul(&image.parent_name).to_vec()).filter(|name| !name.is_empty());
    let is_entry = parent.is_none();
    Process {
        program: Program::new(until_nul(&image.executable), arguments, libraries),
        parent,
        cgroup_path: names.join("/"),
        settings: (image.read != 0).then(|| settings.map(|it| it.bytes).collect()),
        extent,
        entry: (image.entered != 0).then(|| EntryProcess {
            name: until_nul(&image.entry_name).to_vec(),
            argument_bytes: image.entry_argument_bytes as usize,
            arguments: parts.arguments.filter(|_| is_entry),
        }),
    }
}
