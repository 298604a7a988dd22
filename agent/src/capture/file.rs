//! Reads the frames of a pcap or pcapng file as a stream.

use std::io::{self, Read};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use pcap_file::DataLink;
use pcap_file::pcap::{PcapReader, PcapTsResolution};
use pcap_file::pcapng::{Block, PcapNgReader};
use proxywatch_core::observation::Time;

use super::tcp::Link;

/// Room for the largest frame, with segmentation offload.
const BUFFER_BYTES: usize = 1 << 20;
const MAX_INTERFACES: usize = 4096;

type Rewound<R> = io::Chain<io::Cursor<[u8; 4]>, R>;

enum Reader<R: Read> {
    Pcap(PcapReader<Rewound<R>>),
    PcapNg(PcapNgReader<Rewound<R>>),
}

/// One captured frame.
pub struct Frame<'a> {
    /// Since the Unix epoch. A simple packet block has none.
    pub time: Option<Time>,
    /// How it starts, or the number of a link type that cannot be read.
    pub link: Result<Link, u32>,
    /// As much as was captured.
    pub bytes: &'a [u8],
}

/// An open capture file.
pub struct CaptureFile<R: Read> {
    reader: Reader<R>,
    /// How many bytes have been read whole.
    position: u64,
}

impl<R: Read> CaptureFile<R> {
    /// Reads the file's header.
    pub fn open(mut input: R) -> Result<Self> {
        let mut magic = [0; 4];
        input.read_exact(&mut magic).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => anyhow!("it is empty, or too short to be a capture"),
            _ => error.into(),
        })?;
        let source = io::Cursor::new(magic).chain(input);
        let reader = match magic {
            [0x0a, 0x0d, 0x0d, 0x0a] => Reader::PcapNg(
                PcapNgReader::with_capacity(source, BUFFER_BYTES)
                    .context("its header is damaged")?,
            ),
            [0xa1, 0xb2, ..] | [.., 0xb2, 0xa1] => Reader::Pcap(
                PcapReader::with_capacity(source, BUFFER_BYTES).context("its header is damaged")?,
            ),
            [0x1f, 0x8b, ..] => bail!("it is compressed; try `zcat FILE | proxywatch replay -`"),
            _ => bail!("it is neither pcap nor pcapng; record one with `tcpdump -w FILE`"),
        };
        Ok(Self { reader, position: 24 })
    }

    /// The offset in the file at which the next frame starts.
    pub fn position(&self) -> u64 {
        match &self.reader {
            Reader::Pcap(_) => self.position,
            Reader::PcapNg(reader) => reader.bytes_parsed(),
        }
    }

    /// Reads one record, and gives it to `take` if it is a frame. Returns false at the end.
    pub fn next(&mut self, take: impl FnOnce(Frame<'_>)) -> Result<bool> {
        match &mut self.reader {
            Reader::Pcap(reader) => {
                let header = reader.header();
                let Some(packet) = reader.next_raw_packet().transpose()? else { return Ok(false) };
                let fraction = match header.ts_resolution {
                    PcapTsResolution::MicroSecond => Duration::from_micros(packet.ts_frac.into()),
                    PcapTsResolution::NanoSecond => Duration::from_nanos(packet.ts_frac.into()),
                };
                // The format has no checksum; these are what shows that a record is not one.
                if fraction > Duration::from_secs(1)
                    || packet.incl_len > packet.orig_len
                    || packet.orig_len == 0
                {
                    bail!("a record's header is not valid");
                }
                self.position += 16 + u64::from(packet.incl_len);
                let time = Some(Duration::from_secs(packet.ts_sec.into()) + fraction);
                take(Frame { time, link: link(header.datalink), bytes: &packet.data });
            }
            Reader::PcapNg(reader) => {
                let Some((block, state)) = reader.next_block().transpose()? else {
                    return Ok(false);
                };
                let (interface, time, bytes) = match &block {
                    Block::EnhancedPacket(packet) => {
                        (packet.interface_id as usize, Some(packet.timestamp), &packet.data)
                    }
                    Block::Packet(packet) => {
                        (packet.interface_id.into(), Some(packet.timestamp), &packet.data)
                    }
                    Block::SimplePacket(packet) => (0, None, &packet.data),
                    _ if state.interfaces().len() > MAX_INTERFACES => {
                        bail!("it has more than {MAX_INTERFACES} interfaces")
                    }
                    _ => return Ok(true),
                };
                let interface = state
                    .interfaces()
                    .get(interface)
                    .context("a packet is of an interface that was not described")?;
                take(Frame { time, link: link(interface.linktype), bytes });
            }
        }
        Ok(true)
    }
}

fn link(link: DataLink) -> Result<Link, u32> {
    // The upper bits may say how long a trailing checksum is.
    match u32::from(link) & 0xffff {
        1 => Ok(Link::Ethernet),
        12 | 14 | 101 | 228 | 229 => Ok(Link::Raw),
        113 => Ok(Link::Cooked),
        276 => Ok(Link::Cooked2),
        0 | 108 => Ok(Link::Loopback),
        other => Err(other),
    }
}
