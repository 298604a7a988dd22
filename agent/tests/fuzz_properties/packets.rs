//! Whatever a capture holds, it is read without a panic, and each stream only moves forward.
//! Neither gzip nor a tunnel changes what is read.

use std::collections::HashMap;
use std::io::Write;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use proxywatch::capture::file::CaptureFile;
use proxywatch::capture::tcp::{Arrival, Flows, Link, Packet};
use proxywatch_core::traffic::observation::{
    Activity, ConnectionOrigin, DirectActivity, Interest, Observation, Process, Sink,
};
use proxywatch_core::traffic::proxies::Endpoint;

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
    check_gzip(data);
    for segment in data.split(|&byte| byte == 0xff).take(8) {
        check_tunnels(segment);
    }
    for arrival in [Arrival::Causal, Arrival::Shuffled] {
        let (mut flows, mut sink) = (Flows::new(arrival), Forward::default());
        flows.watch(&[Endpoint { address: None, port: 3128 }].into());
        flows.find_proxies();
        let mut take = |link, frame: &[u8], time| {
            flows.expire(time, &mut sink);
            if let Ok(packet) = Packet::parse(link, frame) {
                flows.take(&packet, false, time, &mut sink);
            }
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

/// A file gives the same frames once it is packed, and the first of them if it is then cut short.
fn check_gzip(data: &[u8]) {
    if data.starts_with(&[0x1f, 0x8b]) {
        return;
    }
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(data).unwrap();
    let (packed, plain) = (encoder.finish().unwrap(), frames(data));
    assert_eq!(frames(&packed), plain);
    let (first, is_whole) = frames(&packed[..packed.len() * 2 / 3]);
    assert!(plain.0.starts_with(&first) && !is_whole);
}

/// A file's frames, and whether it was read to its end.
fn frames(data: &[u8]) -> (Vec<Vec<u8>>, bool) {
    let mut frames = Vec::new();
    let Ok(mut file) = CaptureFile::open(data) else { return (frames, false) };
    loop {
        match file.next(|frame| frames.push(frame.bytes.to_vec())) {
            Ok(true) => {}
            ended => return (frames, ended.is_ok()),
        }
    }
}

/// A segment is the same inside the tunnels that its first bytes choose, up to four of them.
fn check_tunnels(segment: &[u8]) {
    let Some((description, payload)) = segment.split_first_chunk() else { return };
    let read = |bytes: &[u8]| format!("{:?}", Packet::parse(Link::Raw, bytes));
    let mut bytes = packet(*description, &payload[..payload.len().min(200)]);
    let bare = read(&bytes);
    for &kind in description {
        bytes = tunnelled(kind, &bytes);
        assert_eq!(read(&bytes), bare);
    }
    assert_eq!(read(&tunnelled(0, &bytes)), "Err(NestedTooDeep)");
}

/// An IPv4 packet that carries `inner` directly, in VXLAN or in Geneve.
fn tunnelled(kind: u8, inner: &[u8]) -> Vec<u8> {
    let over_udp = |port: u16, header: &[u8]| {
        let ethernet = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 8, 0];
        (17, [&[0, 1][..], &port.to_be_bytes(), &[0; 4], header, &ethernet, inner].concat())
    };
    let (protocol, payload) = match kind % 4 {
        0 => (4, inner.to_vec()),
        1 => over_udp(4789, &[8, 0, 0, 0, 0, 0, 1, 0]),
        2 => over_udp(8472, &[8, 0, 0, 0, 0, 0, 1, 0]),
        _ => over_udp(6081, &[1, 0, 0x65, 0x58, 0, 0, 1, 0, 1, 2, 3, 0]),
    };
    let length = u16::try_from(20 + payload.len()).unwrap().to_be_bytes();
    let rest = [0, 0, 0, 0, 64, protocol, 0, 0, 10, 0, 0, 1, 10, 0, 0, 2];
    [&[0x45, 0][..], &length, &rest, &payload].concat()
}

/// Sequence numbers lie around the point at which they wrap, and two spare flags move them on by
/// gibibytes.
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
            .map(|n| {
                (u32::from(n) | u32::from(flags >> 5 & 3) << 30).wrapping_sub(64).to_be_bytes()
            })
            .as_flattened(),
    );
    bytes.extend([0x50, flags & 0x17, 0, 0, 0, 0, 0, 0]);
    bytes.extend(payload);
    bytes
}
