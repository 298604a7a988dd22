//! The reasons for which a frame is passed over.

use strum::IntoStaticStr;

/// Why a frame gives no TCP segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Skipped {
    /// It is of another protocol.
    NotTcp,
    /// It is a part of an IP packet.
    IpFragment,
    /// A header is cut short, or is not valid.
    BadHeader,
    /// It is of a tunnel that is encrypted, or of a kind that is not read.
    OtherTunnel,
    /// It lies in too many tunnels.
    NestedTooDeep,
    /// Its link type is not known.
    UnknownLink,
}
