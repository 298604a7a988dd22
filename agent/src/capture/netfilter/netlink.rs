//! Just enough netlink to talk to netfilter. `netlink-packet-netfilter` lacks the `dynset`, `quota`
//! and `log` expressions, and the crates that have them are under the GPL or link C libraries.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::Errno;
use rustix::net::{
    AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink, recv, send, socket_with,
    sockopt,
};

pub(super) const ACK: u16 = 0x4;
pub(super) const CREATE: u16 = 0x400;
pub(super) const APPEND: u16 = 0x800;
const REQUEST: u16 = 0x1;
const NESTED: u16 = 0x8000;
const ERROR: u16 = 2;
const HEADER: usize = 16;
/// The family, version and resource id that follow the header of every netfilter message.
const FAMILY_HEADER: usize = 4;

/// Messages or attributes being written.
#[derive(Clone, Debug, Default)]
pub(super) struct Writer(pub Vec<u8>);

impl Writer {
    pub fn message(&mut self, kind: u16, flags: u16, family: u8, resource: u16, attributes: &Self) {
        let length = u32::try_from(HEADER + FAMILY_HEADER + attributes.0.len()).unwrap_or(0);
        self.0.extend(length.to_ne_bytes());
        self.0.extend([kind, flags | REQUEST].map(u16::to_ne_bytes).as_flattened());
        self.0.extend([0; 8]);
        self.0.extend([family, 0]);
        self.0.extend(resource.to_be_bytes());
        self.0.extend(&attributes.0);
    }

    pub fn bytes(mut self, kind: u16, value: &[u8]) -> Self {
        let length = u16::try_from(4 + value.len()).unwrap_or(0);
        self.0.extend([length, kind].map(u16::to_ne_bytes).as_flattened());
        self.0.extend(value);
        self.0.resize(self.0.len().next_multiple_of(4), 0);
        self
    }

    pub fn u32(self, kind: u16, value: u32) -> Self {
        self.bytes(kind, &value.to_be_bytes())
    }

    pub fn text(self, kind: u16, value: &str) -> Self {
        self.bytes(kind, &[value.as_bytes(), &[0]].concat())
    }

    pub fn nested(self, kind: u16, inner: &Self) -> Self {
        self.bytes(kind | NESTED, &inner.0)
    }
}

/// No attributes yet.
pub(super) fn attributes() -> Writer {
    Writer::default()
}

/// Cuts `bytes` into items that start with their length and kind, and are padded to four bytes.
fn items(
    mut bytes: &[u8],
    header: usize,
    read: fn(&[u8]) -> Option<(usize, u16)>,
) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let (length, kind) = read(bytes)?;
        let body = bytes.get(header..length)?;
        bytes = bytes.get(length.next_multiple_of(4)..).unwrap_or_default();
        Some((kind, body))
    })
}

/// The kind and body of each message in a datagram.
pub(super) fn messages(datagram: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    items(datagram, HEADER, |bytes| {
        let [length @ .., a, b] = *bytes.first_chunk::<6>()?;
        Some((u32::from_ne_bytes(length) as usize, u16::from_ne_bytes([a, b])))
    })
}

/// The kind and value of each attribute in a netfilter message's body.
pub(super) fn attributes_of(body: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    items(body.get(FAMILY_HEADER..).unwrap_or_default(), 4, |bytes| {
        let [a, b, c, d] = *bytes.first_chunk()?;
        Some((u16::from_ne_bytes([a, b]).into(), u16::from_ne_bytes([c, d]) & 0x3fff))
    })
}

/// A netfilter netlink socket that never blocks.
pub(super) struct NetlinkSocket(OwnedFd);

impl NetlinkSocket {
    pub fn open() -> io::Result<Self> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        Ok(Self(socket_with(
            AddressFamily::NETLINK,
            SocketType::RAW,
            flags,
            Some(netlink::NETFILTER),
        )?))
    }

    /// Sends messages and returns the first error. The kernel has answered by the time it returns.
    pub fn request(&self, messages: &Writer) -> io::Result<()> {
        let _ = sockopt::set_socket_send_buffer_size_force(self, messages.0.len() + 4096);
        send(self, &messages.0, SendFlags::empty())?;
        let (mut buffer, mut result) = (vec![0; 8192], Ok(()));
        loop {
            let datagram = match self.receive(&mut buffer) {
                Ok(Some(datagram)) => datagram,
                Ok(None) => return result,
                // So many errors that some were dropped; the first is still there.
                Err(Errno::NOBUFS) => continue,
                Err(error) => return Err(error.into()),
            };
            // An error quotes its request, so it may have been cut short.
            let kind =
                datagram.get(4..).and_then(<[u8]>::first_chunk).copied().map(u16::from_ne_bytes);
            let code = datagram
                .get(HEADER..)
                .and_then(<[u8]>::first_chunk)
                .copied()
                .map(i32::from_ne_bytes);
            if let (Some(ERROR), Some(code @ ..0), Ok(())) = (kind, code, &result) {
                result = Err(io::Error::from_raw_os_error(code.saturating_neg()));
            }
        }
    }

    pub fn receive<'a>(&self, buffer: &'a mut [u8]) -> Result<Option<&'a [u8]>, Errno> {
        match recv(self, &mut *buffer, RecvFlags::empty()) {
            Ok((length, _)) => Ok(Some(&buffer[..length])),
            Err(Errno::AGAIN) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl AsFd for NetlinkSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
