//! A frame, as both formats give it.

use pcap_file::DataLink;
use proxywatch_core::traffic::observation::Time;

use crate::capture::tcp::Link;

/// Room for the largest frame, with segmentation offload.
pub(super) const MAX_RECORD_BYTES: usize = 1 << 20;

/// One captured frame.
pub struct Frame<'a> {
    /// Since the Unix epoch. A simple packet block has none.
    pub time: Option<Time>,
    /// How it starts, or the number of a link type that cannot be read.
    pub link: Result<Link, u32>,
    /// As much as was captured.
    pub bytes: &'a [u8],
}

pub(super) fn link(link: DataLink) -> Result<Link, u32> {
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
