//! A stand-in DNS server, and a client for it. They share no code with the agent's parser.

use std::net::{Ipv4Addr, UdpSocket};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Result;

use crate::netns::Netns;

/// Where the stand-in listens.
pub const SERVER: &str = "127.0.0.53:53";

/// The question for the IPv4 address of `name`.
pub fn question(name: &str) -> Vec<u8> {
    let mut message = vec![0x12, 0x34, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0];
    for label in name.split('.') {
        message.push(label.len().try_into().unwrap_or(u8::MAX));
        message.extend(label.bytes());
    }
    message.extend([0, 0, 1, 0, 1]);
    message
}

/// A text record before the address brings the answer to `bytes`, if it would have fewer.
fn answer(question: &[u8], address: Option<Ipv4Addr>, bytes: usize) -> Vec<u8> {
    const ADDRESS: u8 = 1;
    const TEXT: u8 = 16;
    const RECORD_HEADER: usize = 12;
    let mut message = question.to_vec();
    (message[2], message[3]) = (0x81, if address.is_some() { 0x80 } else { 0x83 });
    let mut add_record = |kind, data: &[u8]| {
        message[7] += 1;
        message.extend([0xc0, 12, 0, kind, 0, 1, 0, 0, 0, 30]);
        message.extend(u16::try_from(data.len()).unwrap_or(u16::MAX).to_be_bytes());
        message.extend(data);
    };
    if let Some(address) = address {
        if let Some(filler) = bytes.checked_sub(question.len() + 2 * RECORD_HEADER + 4) {
            add_record(TEXT, &vec![0; filler]);
        }
        add_record(ADDRESS, &address.octets());
    }
    message
}

/// Asks the stand-in about `name`, and waits for its answer.
pub fn look_up(name: &str) -> Result<()> {
    let socket = UdpSocket::bind("127.0.0.1:0")?;
    socket.set_read_timeout(Some(Duration::from_secs(30)))?;
    socket.send_to(&question(name), SERVER)?;
    socket.recv(&mut [0; 512])?;
    Ok(())
}

/// A listening stand-in. It stops on drop.
pub struct StandInDns {
    socket: UdpSocket,
    thread: Option<JoinHandle<()>>,
}

impl StandInDns {
    /// One that takes the address for the nth question from `address`, or says that there is none.
    pub fn start(
        netns: &Netns,
        address: impl Fn(u32) -> Option<Ipv4Addr> + Send + 'static,
    ) -> Result<Self> {
        Self::with_answers_of(netns, 0, address)
    }

    /// The same, with answers that are at least this long and end in their address.
    pub fn with_answers_of(
        netns: &Netns,
        bytes: usize,
        address: impl Fn(u32) -> Option<Ipv4Addr> + Send + 'static,
    ) -> Result<Self> {
        let socket = netns.enter(|| Ok(UdpSocket::bind(SERVER)?))?;
        let server = socket.try_clone()?;
        let thread = std::thread::spawn(move || {
            let mut buffer = [0; 512];
            for n in 0.. {
                let Ok((length @ 12.., client)) = server.recv_from(&mut buffer) else { break };
                let _ = server.send_to(&answer(&buffer[..length], address(n), bytes), client);
            }
        });
        Ok(Self { socket, thread: Some(thread) })
    }
}

impl Drop for StandInDns {
    fn drop(&mut self) {
        // An empty datagram ends the thread, which frees the port.
        if self.socket.send_to(&[], SERVER).is_ok() {
            self.thread.take().map(JoinHandle::join);
        }
    }
}
