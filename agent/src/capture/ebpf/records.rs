//! Turns the ring buffer's entries into observations and process descriptions.

use std::net::{Ipv6Addr, SocketAddr};
use std::time::Duration;

use proxywatch_core::bounded::BoundedLru;
use proxywatch_core::observation::{
    Activity, Caller, ConnectionOrigin, EntryProcess, Interest, Observation, Process, Sink,
    until_nul,
};

use super::abi::{Image, Record, kind};

/// What has come so far of a process whose image record is still to come.
#[derive(Default)]
struct Parts {
    settings: Vec<Vec<u8>>,
    received: u32,
    arguments: Option<Vec<u8>>,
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
    /// Hands one entry to `sink`. Returns the connection, if the kernel should stop following it.
    pub fn deliver(&mut self, entry: &[u8], sink: &mut dyn Sink) -> Option<u64> {
        let (record, data) = entry.split_at_checked(size_of::<Record>())?;
        let record: Record = bytemuck::pod_read_unaligned(record);
        let data = data.get(..record.captured as usize)?;
        let activity = match record.kind {
            kind::CLIENT_BYTES => Activity::ClientSent(record.offset, data),
            kind::PROXY_BYTES => Activity::ProxySent(record.offset, data),
            kind::CLIENT_FINISHED => Activity::ClientFinished(record.offset),
            kind::CLOSED => Activity::Closed(record.offset),
            kind::FAILED => Activity::Failed,
            kind::PREEXISTING => Activity::Preexisting,
            _ => {
                self.assemble(&record, data, sink);
                return None;
            }
        };
        let observation = Observation {
            connection: record.subject,
            time: Duration::from_nanos(record.time),
            origin: origin(&record)?,
            activity,
            last: record.last != 0,
        };
        (sink.observe(&observation) == Interest::None && !observation.last)
            .then_some(record.subject)
    }

    fn assemble(&mut self, record: &Record, data: &[u8], sink: &mut dyn Sink) {
        let mut parts = self.parts.remove(&record.subject).unwrap_or_default();
        match record.kind {
            kind::IMAGE => {
                if let Ok(image) = bytemuck::try_pod_read_unaligned(data) {
                    sink.describe(record.subject, process(&image, parts));
                }
                return;
            }
            kind::ARGUMENTS => parts.arguments = Some(data.to_vec()),
            _ => {
                parts.received += 1;
                // The argument in `make no_proxy=x` is not a variable of `make`.
                if data.starts_with(b"-") == (record.kind == kind::OPTION) {
                    parts.settings.push(data.to_vec());
                }
            }
        }
        let bytes = parts.settings.iter().map(Vec::len).sum();
        self.parts.cache(record.subject, parts, bytes);
    }
}

fn origin(record: &Record) -> Option<ConnectionOrigin> {
    let origin = &record.origin;
    let address = Ipv6Addr::from(bytemuck::cast::<_, [u8; 16]>(origin.proxy.address));
    let caller = Caller { pid: origin.pid, name: origin.name, image: origin.image };
    Some(ConnectionOrigin {
        proxy: SocketAddr::new(address.to_canonical(), origin.proxy.port.try_into().ok()?),
        client: None,
        on_host: false,
        cgroup: (origin.cgroup != 0).then_some(origin.cgroup),
        caller: (origin.pid != 0).then_some(caller),
    })
}

fn process(image: &Image, parts: Parts) -> Process {
    let names = image.cgroup.iter().map(|name| until_nul(name)).take_while(|name| !name.is_empty());
    let mut names: Vec<_> = names.map(String::from_utf8_lossy).collect();
    names.reverse();
    Process {
        cgroup_path: names.join("/"),
        settings: (image.read != 0).then_some(parts.settings),
        complete: image.complete != 0 && parts.received == image.variables,
        entry: (image.entered != 0).then(|| EntryProcess {
            name: until_nul(&image.entry_name).to_vec(),
            argument_bytes: image.entry_argument_bytes as usize,
            arguments: parts.arguments,
        }),
    }
}
