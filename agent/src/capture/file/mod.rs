//! Reads the frames of a pcap or pcapng file as a stream.

mod compression;
mod pcapng;

use std::io::{self, Read};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use compression::{Unpacked, unpacker};
use pcap_file::DataLink;
use pcap_file::pcap::{PcapReader, PcapTsResolution};
use pcapng::Blocks;
use proxywatch_core::observation::Time;

use super::tcp::Link;

/// Room for the largest frame, with segmentation offload.
const MAX_RECORD_BYTES: usize = 1 << 20;
const PCAP_HEADER_BYTES: usize = 24;
const PCAP_RECORD_HEADER_BYTES: usize = 16;

type Rewound<R> = io::Chain<io::Cursor<[u8; 4]>, R>;
type Source<R> = Rewound<Unpacked<Rewound<R>>>;

enum Reader<R: Read> {
    Pcap(PcapReader<Source<R>>),
    PcapNg(Box<Blocks<Source<R>>>),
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
    is_compressed: bool,
}

impl<R: Read> CaptureFile<R> {
    /// Reads the file's header.
    pub fn open(input: R) -> Result<Self> {
        let (magic, input) = peek(input)?;
        let unpacked = Unpacked::new(magic, input);
        let is_compressed = matches!(unpacked, Unpacked::Gzip(_));
        let (magic, source) = peek(unpacked)?;
        let (reader, header_bytes) = match magic {
            [0x0a, 0x0d, 0x0d, 0x0a] => {
                let (blocks, size) = Blocks::open(source).context("its header is damaged")?;
                (Reader::PcapNg(Box::new(blocks)), size)
            }
            [0xa1, 0xb2, ..] | [.., 0xb2, 0xa1] => {
                let reader = PcapReader::with_capacity(source, MAX_RECORD_BYTES);
                (Reader::Pcap(reader.context("its header is damaged")?), PCAP_HEADER_BYTES)
            }
            _ => match unpacker(magic) {
                Some(_) if is_compressed => bail!("it is compressed twice; unpack it first"),
                Some(tool) => bail!("it is compressed; try `{tool} FILE | proxywatch replay -`"),
                None => bail!("it is neither pcap nor pcapng; record one with `tcpdump -w FILE`"),
            },
        };
        Ok(Self { reader, position: header_bytes as u64, is_compressed })
    }

    /// The offset at which the next frame starts, in the file as it is once unpacked.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Whether the file is unpacked as it is read.
    pub fn is_compressed(&self) -> bool {
        self.is_compressed
    }

    /// Reads one record, and gives it to `take` if it is a frame. Returns false at the end.
    pub fn next(&mut self, take: impl FnOnce(Frame<'_>)) -> Result<bool> {
        let size = match &mut self.reader {
            Reader::Pcap(reader) => next_record(reader, take)?,
            Reader::PcapNg(blocks) => blocks.next(take)?,
        };
        self.position += size.unwrap_or(0) as u64;
        Ok(size.is_some())
    }
}

/// The first bytes of `input`, and all of it again.
fn peek<R: Read>(mut input: R) -> Result<([u8; 4], Rewound<R>)> {
    let mut magic = [0; 4];
    input.read_exact(&mut magic).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => anyhow!("it is empty, or too short to be a capture"),
        _ => error.into(),
    })?;
    Ok((magic, io::Cursor::new(magic).chain(input)))
}

/// Gives a pcap file's next frame to `take`. Returns its record's size, unless the file has ended.
fn next_record(
    reader: &mut PcapReader<impl Read>,
    take: impl FnOnce(Frame<'_>),
) -> Result<Option<usize>> {
    let header = reader.header();
    let Some(packet) = reader.next_raw_packet().transpose()? else { return Ok(None) };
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
    let time = Some(Duration::from_secs(packet.ts_sec.into()) + fraction);
    take(Frame { time, link: link(header.datalink), bytes: &packet.data });
    Ok(Some(PCAP_RECORD_HEADER_BYTES + packet.data.len()))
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
