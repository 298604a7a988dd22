//! Reads the start of a DNS answer: the name that was asked for, and its addresses.

use std::net::IpAddr;

use super::fields::{counted, take};

const MAX_NAME: usize = 253;
/// How many addresses of one answer are kept.
pub const MAX_ADDRESSES: usize = 16;

const A: u16 = 1;
const AAAA: u16 = 28;
const IS_RESPONSE: u8 = 0x80;
const OPCODE: u8 = 0x78;
const IS_TRUNCATED: u8 = 0x02;
const RESPONSE_CODE: u8 = 0x0f;
const POINTER: u8 = 0xc0;
const NO_ERROR: u8 = 0;
const SERVER_FAILURE: u8 = 2;
const NAME_ERROR: u8 = 3;
const REFUSED: u8 = 5;

/// The answer to a question for a host's addresses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DnsAnswer {
    /// The host, in lower case and without a dot at its end.
    pub name: String,
    /// Its addresses, whatever aliases lead to them. With none, the lookup has failed.
    pub addresses: Vec<IpAddr>,
}

impl DnsAnswer {
    /// Reads a message that may be cut short. `None` if it says nothing about a host's addresses.
    pub fn parse(mut message: &[u8]) -> Option<Self> {
        let input = &mut message;
        let [_, _, flags, code, 0, 1, high, low, ..] = take::<12>(input)? else { return None };
        if flags & (IS_RESPONSE | OPCODE) != IS_RESPONSE {
            return None;
        }
        let name = host_name(input)?;
        let (asked_for, _class) = (number(input)?, number(input)?);
        let addresses = match (code & RESPONSE_CODE, asked_for) {
            // Where no external name resolves, a forwarder fails or refuses. Some servers deny a
            // name that only lacks an IPv6 address, so only the question for IPv4 counts.
            (NAME_ERROR | SERVER_FAILURE | REFUSED, A) => Vec::new(),
            (NO_ERROR, A) if [high, low] == [0; 2] && flags & IS_TRUNCATED == 0 => Vec::new(),
            (NO_ERROR, A | AAAA) => {
                let records = (0..u16::from_be_bytes([high, low])).map_while(|_| record(input));
                let found: Vec<_> = records.filter_map(address).take(MAX_ADDRESSES).collect();
                Some(found).filter(|found| !found.is_empty())?
            }
            _ => return None,
        };
        Some(Self { name, addresses })
    }

    /// What stands for the answer that `question` never got.
    pub fn in_place_of(mut question: &[u8]) -> Option<Self> {
        take::<12>(&mut question)?;
        Some(Self { name: host_name(&mut question)?, addresses: Vec::new() })
    }
}

/// Whether `asked` is `name`, or `name` with a domain of the search path after it.
pub(crate) fn is_expansion(asked: &str, name: &str) -> bool {
    asked.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

fn number(input: &mut &[u8]) -> Option<u16> {
    take(input).map(u16::from_be_bytes)
}

/// The first name of a message, which has nothing before it to point to.
fn host_name(input: &mut &[u8]) -> Option<String> {
    let mut name = String::with_capacity(64);
    loop {
        let label = counted(input).filter(|label| label.len() < 64)?;
        if label.is_empty() {
            return name.pop().and(Some(name)).filter(|name| name.len() <= MAX_NAME);
        }
        for &byte in label {
            if !(byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
                return None;
            }
            name.push(byte.to_ascii_lowercase().into());
        }
        name.push('.');
    }
}

/// A record's type and data. Its name is stepped over, so no pointer is ever followed.
fn record<'a>(input: &mut &'a [u8]) -> Option<(u16, &'a [u8])> {
    loop {
        if input.first()? & POINTER == POINTER {
            take::<2>(input)?;
            break;
        }
        if counted(input)?.is_empty() {
            break;
        }
    }
    let (kind, _class_and_lifetime, length) = (number(input)?, take::<6>(input)?, number(input)?);
    Some((kind, input.split_off(..usize::from(length))?))
}

fn address((kind, data): (u16, &[u8])) -> Option<IpAddr> {
    match kind {
        A => <[u8; 4]>::try_from(data).ok().map(IpAddr::from),
        AAAA => <[u8; 16]>::try_from(data).ok().map(|octets| IpAddr::from(octets).to_canonical()),
        _ => None,
    }
}
