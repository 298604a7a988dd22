//! Whatever a DNS answer holds, what is read of it is bounded and safe to print, and less of the
//! message never gives more addresses.

use proxywatch_core::traffic::decode::{DnsAnswer, MAX_ADDRESSES};

pub fn check(data: &[u8]) {
    let Some(answer) = DnsAnswer::parse(data) else { return };
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_.".contains(c);
    assert!((1..=253).contains(&answer.name.len()) && answer.name.chars().all(is_plain));
    assert!(answer.addresses.len() <= MAX_ADDRESSES);
    if let Some(cut) = DnsAnswer::parse(&data[..data.len() * 3 / 4]) {
        assert!(cut.name == answer.name && answer.addresses.starts_with(&cut.addresses));
        assert_eq!(cut.addresses.is_empty(), answer.addresses.is_empty());
    }
}
