//! Reads a pcapng file a block at a time.
//!
//! The parser rejects a whole block for one name or comment that is not UTF-8. Only the options
//! that set an interface's clock matter here, so the others are blanked before it sees them.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use pcap_file::Endianness;
use pcap_file::pcapng::blocks::{
    ENHANCED_PACKET_BLOCK, INTERFACE_DESCRIPTION_BLOCK, PACKET_BLOCK, SECTION_HEADER_BLOCK,
    SIMPLE_PACKET_BLOCK,
};
use pcap_file::pcapng::{Block, PcapNgParser};

use super::frame::{Frame, MAX_RECORD_BYTES, link};

/// In one section. With more, `replay` stops there and fails.
const MAX_INTERFACES: usize = 4096;
const READ_BYTES: usize = 256 << 10;
/// A block's type, its length, and its length again at the end.
const EMPTY_BLOCK_BYTES: usize = 12;
const LENGTH_AT: usize = 4;
const BYTE_ORDER_AT: usize = 8;
const BIG_ENDIAN_MARK: [u8; 4] = [0x1a, 0x2b, 0x3c, 0x4d];
const SECTION_OPTIONS_AT: usize = 24;
const INTERFACE_OPTIONS_AT: usize = 16;
const CAPTURED_LENGTH_AT: usize = 20;
const PACKET_DATA_AT: usize = 28;
const END_OF_OPTIONS: u16 = 0;
const TIME_RESOLUTION: u16 = 9;
const TIME_OFFSET: u16 = 14;

pub(super) struct Blocks<R> {
    input: BufReader<R>,
    parser: PcapNgParser,
    block: BlockBytes,
}

impl<R: Read> Blocks<R> {
    /// Reads the first section's header, and returns its size too.
    pub fn open(input: R) -> Result<(Self, usize)> {
        let mut input = BufReader::with_capacity(READ_BYTES, input);
        let mut block = BlockBytes { bytes: Vec::new(), is_big_endian: false };
        block.read(&mut input)?;
        let (_, parser) = PcapNgParser::new(&block.bytes)?;
        let size = block.bytes.len();
        Ok((Self { input, parser, block }, size))
    }

    /// Reads one block, and gives it to `take` if it is a frame. Returns its size, unless the file
    /// has ended.
    pub fn next(&mut self, take: impl FnOnce(Frame<'_>)) -> Result<Option<usize>> {
        if self.input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        self.block.is_big_endian = self.parser.state().endianness() == Endianness::Big;
        self.block.read(&mut self.input)?;
        let bytes = &self.block.bytes;
        if let Some(ENHANCED_PACKET_BLOCK | PACKET_BLOCK | SIMPLE_PACKET_BLOCK) = self.block.word(0)
        {
            let (_, block) = self.parser.next_block(bytes)?;
            let (interface, time, bytes) = match &block {
                Block::EnhancedPacket(packet) => {
                    (packet.interface_id as usize, Some(packet.timestamp), &packet.data)
                }
                Block::Packet(packet) => {
                    (packet.interface_id.into(), Some(packet.timestamp), &packet.data)
                }
                Block::SimplePacket(packet) => (0, None, &packet.data),
                _ => bail!("a packet's block is not valid"),
            };
            let interface = self.parser.interfaces().get(interface);
            let interface =
                interface.context("a packet is of an interface that was not described")?;
            take(Frame { time, link: link(interface.linktype), bytes });
        } else {
            // This reads sections and interfaces, and only the framing of any other block.
            self.parser.next_raw_block(bytes)?;
            let interfaces = self.parser.interfaces().len();
            ensure!(interfaces <= MAX_INTERFACES, "it has more than {MAX_INTERFACES} interfaces");
        }
        Ok(Some(bytes.len()))
    }
}

/// One whole block.
struct BlockBytes {
    bytes: Vec<u8>,
    is_big_endian: bool,
}

impl BlockBytes {
    fn read(&mut self, input: &mut impl Read) -> Result<()> {
        self.bytes.resize(EMPTY_BLOCK_BYTES, 0);
        input.read_exact(&mut self.bytes)?;
        if self.word(0) == Some(SECTION_HEADER_BLOCK) {
            self.is_big_endian = self.bytes[BYTE_ORDER_AT..] == BIG_ENDIAN_MARK;
        }
        let length = self.word(LENGTH_AT).unwrap_or(0) as usize;
        ensure!(
            (EMPTY_BLOCK_BYTES..=MAX_RECORD_BYTES).contains(&length),
            "a block claims {length} bytes, and may have {EMPTY_BLOCK_BYTES} to {MAX_RECORD_BYTES}"
        );
        self.bytes.resize(length, 0);
        input.read_exact(&mut self.bytes[EMPTY_BLOCK_BYTES..])?;
        self.blank_unused_options();
        Ok(())
    }

    fn word(&self, at: usize) -> Option<u32> {
        let read = if self.is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        self.bytes.get(at..)?.first_chunk().copied().map(read)
    }

    fn half_word(&self, at: usize) -> Option<u16> {
        let read = if self.is_big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
        self.bytes.get(at..)?.first_chunk().copied().map(read)
    }

    fn blank_unused_options(&mut self) {
        let end = self.bytes.len() - size_of::<u32>();
        let unused = match self.word(0) {
            Some(SECTION_HEADER_BLOCK) => SECTION_OPTIONS_AT,
            Some(INTERFACE_DESCRIPTION_BLOCK) => self.gather_clock_options(end),
            Some(ENHANCED_PACKET_BLOCK | PACKET_BLOCK) => {
                let captured = self.word(CAPTURED_LENGTH_AT).unwrap_or(0) as usize;
                PACKET_DATA_AT + captured.min(end)
            }
            _ => end,
        };
        // Zeros read as the end of the options.
        self.bytes[unused.min(end)..end].fill(0);
    }

    /// Moves the first option of each kind that sets the clock to the front, and returns where
    /// they end.
    fn gather_clock_options(&mut self, end: usize) -> usize {
        let mut wanted = [Some(TIME_RESOLUTION), Some(TIME_OFFSET)];
        let (mut at, mut gathered) = (INTERFACE_OPTIONS_AT, INTERFACE_OPTIONS_AT);
        while let Some((code, length)) = self.half_word(at).zip(self.half_word(at + 2)) {
            let size = 4 + usize::from(length).next_multiple_of(4);
            if code == END_OF_OPTIONS || at + size > end {
                break;
            }
            if let Some(found) = wanted.iter_mut().find(|it| **it == Some(code)) {
                *found = None;
                self.bytes.copy_within(at..at + size, gathered);
                gathered += size;
            }
            at += size;
        }
        gathered
    }
}
