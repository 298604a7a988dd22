//! Whatever a capture holds, it is read without a panic, and each stream only moves forward.

use std::collections::HashMap;
use std::time::Duration;

use proxywatch::capture::file::CaptureFile;
use proxywatch::capture::tcp::{Arrival, Flows, Link, Packet};
use proxywatch_core::observation::{
    Activity, ConnectionOrigin, DirectActivity, Interest, Observation, Process, Sink,
};
use proxywatch_core::proxies::Endpoint;

#[derive(Default)]
struct Forward(HashMap<(u64, bool), u64>);

impl Sink for Forward {
    fn observe(&mut self, seen: &Observation<'_>) -> Interest {
        if let Activity::ClientSent(offset, bytes) | Activity::ProxySent(offset, bytes) =
            seen.activity
        {
            let reached = self
                .0
                .entry((seen.connection, matches!(seen.activity, Activity::ClientSent(..))))
                .or_default();
            assert!(offset >= *reached, "{seen:?}");
            *reached = offset + bytes.len() as u64;
        }
        Interest::More
    }

    fn observe_direct(&mut self, _: DirectActivity<'_>, _: &ConnectionOrigin, _: Duration) {
        panic!("a capture shows only connections to proxies");
    }

    fn describe(&mut self, _: u64, _: Process) -> Vec<u64> {
        Vec::new()
    }
}

/// Reads the bytes as a file, and again as a short description of one connection's segments.
pub fn check(data: &[u8]) {
    for arrival in [Arrival::Causal, Arrival::Shuffled] {
        let (mut flows, mut sink) = (Flows::new(arrival), Forward::default());
        flows.watch(&[Endpoint { address: None, port: 3128 }].into());
        flows.find_proxies();
        let mut take = |link, frame: &[u8], time| {
            flows.expire(time, &mut sink);
            Packet::parse(link, frame).map(|packet| flows.take(&packet, false, time, &mut sink));
        };
        if let Ok(mut file) = CaptureFile::open(data) {
            while let Ok(true) = file
                .next(|frame| take(frame.link.unwrap_or(Link::Raw), frame.bytes, Duration::ZERO))
            {
            }
        }
        for (segment, tenths) in data.split(|&byte| byte == 0xff).zip(0..) {
            if let Some((description, payload)) = segment.split_first_chunk() {
                take(
                    Link::Raw,
                    &packet(*description, payload),
                    Duration::from_millis(100 * tenths),
                );
            }
        }
        flows.finish(&mut sink);
    }
}

/// Sequence numbers lie around the point at which they wrap.
fn packet([flags, sequence, acknowledged, missing]: [u8; 4], payload: &[u8]) -> Vec<u8> {
    let length = u16::try_from(40 + payload.len() + usize::from(missing % 4)).unwrap_or(0);
    let ports = if flags & 0x80 == 0 { [40_000_u16, 3128] } else { [3128, 40_000] };
    let mut bytes = [
        &[0x45, 0][..],
        &length.to_be_bytes(),
        &[0, 0, 0, 0, 64, 6, 0, 0, 127, 0, 0, 1, 127, 0, 0, 1],
    ]
    .concat();
    bytes.extend(ports.map(u16::to_be_bytes).as_flattened());
    bytes.extend(
        [sequence, acknowledged]
            .map(|n| u32::from(n).wrapping_sub(64).to_be_bytes())
            .as_flattened(),
    );
    bytes.extend([0x50, flags & 0x17, 0, 0, 0, 0, 0, 0]);
    bytes.extend(payload);
    bytes
}
