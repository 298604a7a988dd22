//! Reads the frames of a pcap or pcapng file as a stream.

mod compression;
mod frame;
mod pcapng;

use std::io::{self, Read};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use compression::{GZIP_MAGIC, Gunzipped, unpacker};
use flate2::read::MultiGzDecoder;
use frame::{MAX_RECORD_BYTES, link};
use pcap_file::pcap::{PcapReader, PcapTsResolution};
use pcapng::Blocks;

pub use frame::Frame;

const PCAP_HEADER_BYTES: usize = 24;
const PCAP_RECORD_HEADER_BYTES: usize = 16;

type Input<'a> = Box<dyn Read + 'a>;

enum FormatReader<'a> {
    Pcap(PcapReader<Input<'a>>),
    PcapNg(Box<Blocks<Input<'a>>>),
}

/// An open capture file.
pub struct CaptureFile<'a> {
    reader: FormatReader<'a>,
    /// How many bytes have been read whole.
    position: u64,
    is_compressed: bool,
}

impl<'a> CaptureFile<'a> {
    /// Reads the file's header.
    pub fn open(input: impl Read + 'a) -> Result<Self> {
        let (magic, source) = peek(input)?;
        let is_compressed = magic.starts_with(&GZIP_MAGIC);
        let (magic, source) = if is_compressed {
            peek(Gunzipped(MultiGzDecoder::new(source)))?
        } else {
            (magic, source)
        };
        let (reader, header_bytes) = match magic {
            [0x0a, 0x0d, 0x0d, 0x0a] => {
                let (blocks, size) = Blocks::open(source).context("its header is damaged")?;
                (FormatReader::PcapNg(Box::new(blocks)), size)
            }
            [0xa1, 0xb2, ..] | [.., 0xb2, 0xa1] => {
                let reader = PcapReader::with_capacity(source, MAX_RECORD_BYTES);
                (FormatReader::Pcap(reader.context("its header is damaged")?), PCAP_HEADER_BYTES)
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
            FormatReader::Pcap(reader) => next_record(reader, take)?,
            FormatReader::PcapNg(blocks) => blocks.next(take)?,
        };
        self.position += size.unwrap_or(0) as u64;
        Ok(size.is_some())
    }
}

/// The first bytes of `input`, and all of it again.
fn peek<'a>(mut input: impl Read + 'a) -> Result<([u8; 4], Input<'a>)> {
    let mut magic = [0; 4];
    input.read_exact(&mut magic).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => anyhow!("it is empty, or too short to be a capture"),
        _ => error.into(),
    })?;
    Ok((magic, Box::new(io::Cursor::new(magic).chain(input))))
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
