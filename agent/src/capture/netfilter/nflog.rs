//! Listens to one NFLOG group. The numbers are those of `linux/netfilter/nfnetlink_log.h`.

use std::io;

use rustix::io::Errno;
use rustix::net::sockopt;

use super::netlink::{ACK, NetlinkSocket, Writer, attributes, attributes_of, messages};

const PACKET: u16 = 4 << 8;
const CONFIG: u16 = 4 << 8 | 1;
const CONFIG_COMMAND: u16 = 1;
const CONFIG_MODE: u16 = 2;
const CONFIG_BATCH_BYTES: u16 = 3;
const CONFIG_TIMEOUT: u16 = 4;
const CONFIG_FLAGS: u16 = 6;
const BIND: u8 = 1;
const COPY_PACKET: u8 = 2;
const NUMBER_MESSAGES: u16 = 1;
const PACKET_HEADER: u16 = 1;
const PACKET_PAYLOAD: u16 = 9;
const PACKET_NUMBER: u16 = 12;

/// The kernel doubles this.
const SOCKET_BYTES: usize = 8 << 20;
const BATCH_BYTES: u32 = 32 << 10;

pub(super) struct Nflog {
    pub socket: NetlinkSocket,
    pub group: u16,
    /// Messages that never arrived, as far as the numbers of later ones have shown.
    pub lost: u64,
    expected: u32,
    buffer: Vec<u8>,
}

impl Nflog {
    /// Fails with `EPERM` or `EBUSY` if another process listens to `group`.
    pub fn bind(group: u16) -> io::Result<Self> {
        let socket = NetlinkSocket::open()?;
        if sockopt::set_socket_recv_buffer_size_force(&socket, SOCKET_BYTES).is_err() {
            sockopt::set_socket_recv_buffer_size(&socket, SOCKET_BYTES)?;
        }
        let settings = attributes()
            .bytes(CONFIG_COMMAND, &[BIND])
            .bytes(CONFIG_MODE, &[0, 0, 0xff, 0xff, COPY_PACKET, 0])
            .u32(CONFIG_BATCH_BYTES, BATCH_BYTES)
            // In hundredths of a second.
            .u32(CONFIG_TIMEOUT, 1)
            .bytes(CONFIG_FLAGS, &NUMBER_MESSAGES.to_be_bytes());
        let mut request = Writer::default();
        request.message(CONFIG, ACK, 0, group, &settings);
        socket.request(&request)?;
        Ok(Self { socket, group, lost: 0, expected: 0, buffer: vec![0; 160 << 10] })
    }

    /// Gives `take` one batch of packets, each with the hook that it was at, and from its IP header
    /// on. Returns the size of the batch; zero if there was none.
    pub fn receive(&mut self, mut take: impl FnMut(u8, &[u8])) -> io::Result<usize> {
        let datagram = match self.socket.receive(&mut self.buffer) {
            // What was dropped shows in the numbers.
            Err(Errno::NOBUFS) => return Ok(1),
            result => result?.unwrap_or_default(),
        };
        for (_, body) in messages(datagram).filter(|(kind, _)| *kind == PACKET) {
            let (mut hook, mut packet) = (0, &[][..]);
            for attribute in attributes_of(body) {
                match attribute {
                    (PACKET_HEADER, &[_, _, at, ..]) => hook = at,
                    (PACKET_PAYLOAD, bytes) => packet = bytes,
                    (PACKET_NUMBER, &[a, b, c, d]) => {
                        let number = u32::from_be_bytes([a, b, c, d]);
                        self.lost +=
                            u64::try_from(number.wrapping_sub(self.expected).cast_signed())
                                .unwrap_or(0);
                        self.expected = number.wrapping_add(1);
                    }
                    _ => {}
                }
            }
            take(hook, packet);
        }
        Ok(datagram.len())
    }
}
