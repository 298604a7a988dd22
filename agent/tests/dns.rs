//! What is read of a DNS answer.

use proxywatch_core::traffic::decode::{DnsAnswer, MAX_ADDRESSES};

const ALIAS: &[u8] = include_bytes!("cases/fuzz/dns_answers/alias");
const IPV6: &[u8] = include_bytes!("cases/fuzz/dns_answers/ipv6");
const NO_SUCH_NAME: &[u8] = include_bytes!("cases/fuzz/dns_answers/no-such-name");
const MANY: &[u8] = include_bytes!("cases/fuzz/dns_answers/many");

fn read(message: &[u8]) -> Option<String> {
    DnsAnswer::parse(message).map(|answer| format!("{} {:?}", answer.name, answer.addresses))
}

fn with(message: &[u8], at: usize, byte: u8) -> Vec<u8> {
    let mut changed = message.to_vec();
    changed[at] = byte;
    changed
}

#[test]
fn addresses_belong_to_the_name_that_was_asked_for() {
    assert_eq!(read(ALIAS).unwrap(), "cdn.example.com [203.0.113.7, 203.0.113.8]");
    assert_eq!(read(IPV6).unwrap(), "www.example.com [2001:db8::7]");
    assert_eq!(DnsAnswer::parse(MANY).unwrap().addresses.len(), MAX_ADDRESSES);
}

#[test]
fn an_answer_that_is_cut_short_is_never_taken_for_a_failure() {
    let mut readings: Vec<_> = (0..ALIAS.len()).map(|length| read(&ALIAS[..length])).collect();
    readings.dedup();
    assert_eq!(readings, [None, Some("cdn.example.com [203.0.113.7]".to_owned())]);
}

#[test]
fn only_a_failed_question_for_an_ipv4_address_is_a_failure() {
    for code in [0x80, 0x82, 0x83, 0x85] {
        assert_eq!(read(&with(NO_SUCH_NAME, 3, code)).unwrap(), "absent.example.com []");
    }
    let truncated = with(&with(NO_SUCH_NAME, 3, 0x80), 2, 0x83);
    assert_eq!(read(&truncated), None, "the answer follows over TCP");
    let kind = NO_SUCH_NAME.len() - 3;
    for (what, at, byte) in
        [("a question", 2, 1), ("IPv6", kind, 28), ("a pointer", 12, 0xc0), ("an escape", 13, 0x1b)]
    {
        assert_eq!(read(&with(NO_SUCH_NAME, at, byte)), None, "{what}");
    }
}
