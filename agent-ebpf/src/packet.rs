//! Finds the TCP header and the payload in a packet.

use aya_ebpf::helpers::generated::{bpf_get_socket_cookie, bpf_skb_load_bytes};
use aya_ebpf::programs::SkBuffContext;

use crate::verifier::{proven, unknown};

pub const FIN: u8 = 0x01;
pub const SYN: u8 = 0x02;
pub const RST: u8 = 0x04;
pub const ACK: u8 = 0x10;

const TCP: u8 = 6;

pub struct Segment {
    /// The sequence number of the payload's first byte.
    pub sequence: u32,
    pub acknowledged: u32,
    /// Where the payload starts in the packet.
    pub start: u32,
    pub length: u32,
    pub flags: u8,
}

/// The cookie of the packet's socket.
#[inline(always)]
pub fn cookie(ctx: &SkBuffContext) -> u64 {
    // SAFETY: the kernel passes a valid context.
    unsafe { bpf_get_socket_cookie(ctx.skb.skb.cast()) }
}

/// A part of the IP or TCP header. Unlike the payload, those can be read where they lie.
#[inline(always)]
fn in_headers<T>(ctx: &SkBuffContext, offset: u32) -> Option<&T> {
    // SAFETY: the kernel passes a valid context, and the verifier checks the bounds.
    unsafe {
        let start = (&raw const (*ctx.skb.skb).data).read_volatile() as usize + offset as usize;
        let end = (&raw const (*ctx.skb.skb).data_end).read_volatile() as usize;
        (start + size_of::<T>() <= end).then(|| &*(start as *const T))
    }
}

impl Segment {
    #[inline(always)]
    pub fn parse(ctx: &SkBuffContext) -> Option<Self> {
        let ip: &[u8; 8] = in_headers(ctx, 0)?;
        let (protocol, header) = if ip[0] >> 4 == 4 {
            (TCP, u32::from(ip[0] & 0xf) * 4)
        } else if ip[6] == TCP {
            (TCP, 40)
        } else {
            // BIG TCP puts one extension header first.
            let extension: &[u8; 2] = in_headers(ctx, 40)?;
            (extension[0], 48 + u32::from(extension[1]) * 8)
        };
        if protocol != TCP {
            return None;
        }
        let tcp: &[u32; 4] = in_headers(ctx, header)?;
        let [words, flags, ..] = tcp[3].to_ne_bytes();
        let start = header + u32::from(words >> 4) * 4;
        Some(Self {
            sequence: u32::from_be(tcp[1]).wrapping_add(u32::from(flags & SYN) >> 1),
            acknowledged: u32::from_be(tcp[2]),
            start: unknown(start.into()) as u32,
            length: unknown(ctx.len().checked_sub(start)?.into()) as u32,
            flags,
        })
    }

    /// Drops what lies before `sequence`: those bytes were sent before.
    #[inline(always)]
    pub fn skip_to(&mut self, sequence: u32) {
        let repeated = sequence.wrapping_sub(self.sequence).min(self.length);
        self.start += repeated;
        self.length -= repeated;
    }
}

/// The first bytes of a payload that is not empty, aligned so that they can be compared as words.
#[repr(align(8))]
pub struct First(pub [u8; 16]);

impl First {
    #[inline(always)]
    pub fn of(ctx: &SkBuffContext, segment: &Segment) -> Self {
        let mut first = Self([0; 16]);
        let (to, length) = (first.0.as_mut_ptr(), proven::<16>(segment.length.min(16)));
        // SAFETY: the array has room for that length.
        unsafe { bpf_skb_load_bytes(ctx.skb.skb.cast(), segment.start, to.cast(), length) };
        first
    }
}

/// Whether sequence number `a` comes after `b`.
#[inline(always)]
pub fn after(a: u32, b: u32) -> bool {
    b.wrapping_sub(a) >> 31 != 0
}
