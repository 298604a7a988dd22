//! Capture files as people and other tools save them.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::capture_file::{Packet, RAW, block, pcap, pcapng, refused, words};
use crate::replay::{CLIENT, FLAGS, PROXY, WHOLE, replay, told};
use crate::{file, proxywatch, run};

fn gzip(bytes: &[u8], level: Compression) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), level);
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn two_requests() -> Vec<Packet> {
    [refused(CLIENT, PROXY, "a.svc:1"), refused("10.44.0.2:40001", PROXY, "b.svc:1")].concat()
}

#[test]
fn gzip_changes_nothing_in_a_file_on_standard_input_or_in_several_members() {
    for plain in [pcap(RAW, WHOLE, &two_requests()), pcapng(1, &two_requests())] {
        let want = replay(&plain);
        assert_eq!(told(&want), ["a.svc denied 1", "b.svc denied 1"]);
        let members = plain.chunks(301).flat_map(|part| gzip(part, Compression::fast())).collect();
        for packed in [gzip(&plain, Compression::default()), members] {
            let input = file(&packed);
            let piped =
                run(proxywatch(&format!("replay - {FLAGS}")).stdin(input.reopen().unwrap()));
            for ran in [replay(&packed), piped] {
                assert_eq!((ran.code, &ran.stdout, &ran.stderr), (1, &want.stdout, &want.stderr));
            }
        }
    }
}

#[test]
fn a_damaged_gzip_gives_what_came_before_and_names_the_cause() {
    for plain in [pcap(RAW, WHOLE, &two_requests()), pcapng(1, &two_requests())] {
        let packed = gzip(&plain, Compression::none());
        let mut wrong_checksum = packed.clone();
        wrong_checksum[packed.len() - 8] ^= 1;
        let half_packed = gzip(&plain[..plain.len() * 6 / 10], Compression::default());
        for (damaged, findings, cause) in [
            (&packed[..packed.len() * 6 / 10], 1, "gzip stream is cut short"),
            (&half_packed[..half_packed.len() - 10], 1, "gzip stream is cut short"),
            (&packed[..packed.len() - 3], 2, "gzip stream is cut short"),
            (&packed[..5], 0, "gzip stream is cut short"),
            (&packed[..25], 0, "gzip stream is cut short"),
            (&wrong_checksum, 2, "gzip stream is not valid"),
            (&half_packed, 1, "it ends in the middle of a record"),
        ] {
            let ran = replay(damaged);
            assert_eq!((ran.code, ran.lines().len()), (2, findings), "{}", ran.stderr);
            assert!(ran.stderr.contains(cause), "{cause}: {}", ran.stderr);
        }
    }
}

#[test]
fn any_other_compression_is_named() {
    let once = gzip(&pcap(RAW, WHOLE, &[]), Compression::fast());
    replay(&gzip(&once, Compression::fast())).is_error(&["compressed twice"]);
    replay(&gzip(b"some text", Compression::fast())).is_error(&["neither pcap nor pcapng"]);
    replay(b"\x28\xb5\x2f\xfd\0\0").is_error(&["zstdcat FILE"]);
    replay(b"\xfd7zXZ\0").is_error(&["xzcat FILE"]);
}

/// A pcapng file in which every kind of block has text in Latin-1, around the options for the clock.
fn with_latin_1(packets: &[Packet], is_big_endian: bool) -> Vec<u8> {
    let number = |value: usize, size: usize| {
        let mut bytes = (value as u64).to_le_bytes()[..size].to_vec();
        if is_big_endian {
            bytes.reverse();
        }
        bytes
    };
    let padded = |bytes: &[u8]| [bytes, &[0; 3][..bytes.len().wrapping_neg() % 4]].concat();
    let option =
        |code, value: &[u8]| [number(code, 2), number(value.len(), 2), padded(value)].concat();
    let text = |code| option(code, b"Netzwerkger\xe4t");
    let block = |kind, parts: &[Vec<u8>]| {
        let length = number(parts.concat().len() + 12, 4);
        [number(kind, 4), length.clone(), parts.concat(), length].concat()
    };
    let section = [number(0x1a2b_3c4d, 4), number(1, 2), number(0, 2), vec![0xff; 8], text(3)];
    let (nanoseconds, offset) = (option(9, &[9]), option(14, &number(1000, 8)));
    let interface = [number(RAW.into(), 2), vec![0; 6], text(2), nanoseconds, text(3), offset];
    let mut file = [block(0x0a0d_0d0a, &section), block(1, &interface)].concat();
    file.extend(block(4, &[option(1, b"\x0a\0\0\x01ger\xe4t\0"), vec![0; 4]]));
    for (time, packet) in packets {
        let time = usize::try_from(time.as_nanos()).unwrap() - 1_000_000_000_000;
        let fields = [0, time >> 32, time, packet.len(), packet.len()].map(|it| number(it, 4));
        file.extend(block(6, &[fields.concat(), padded(packet), text(1)]));
    }
    file.extend(block(5, &[vec![0; 12], text(1)]));
    file
}

#[test]
fn text_that_is_not_utf_8_is_no_damage() {
    let packets = two_requests();
    let want = replay(&pcap(RAW, WHOLE, &packets));
    let sections = [with_latin_1(&packets[..8], true), with_latin_1(&packets[8..], false)].concat();
    for capture in [with_latin_1(&packets, false), with_latin_1(&packets, true), sections] {
        let ran = replay(&capture);
        assert_eq!((ran.code, &ran.stdout, &ran.stderr), (1, &want.stdout, &want.stderr));
    }
}

#[test]
fn a_pcapng_file_may_have_blocks_of_1_mib_and_4096_interfaces() {
    let start = pcapng(RAW, &two_requests());
    let with_block = |size: usize| [start.clone(), block(0x99, vec![0; size - 12])].concat();
    let interface = block(1, words(&[RAW.into(), 0]));
    let with_interfaces = |count: usize| [start.clone(), interface.repeat(count - 2)].concat();
    for (largest, too_large, cause) in [
        (with_block(1 << 20), with_block((1 << 20) + 4), "a block claims 1048580 bytes"),
        (with_interfaces(4096), with_interfaces(4097), "more than 4096 interfaces"),
    ] {
        assert_eq!(replay(&largest).code, 1);
        let ran = replay(&too_large);
        assert!(ran.code == 2 && ran.stderr.contains(cause), "{}", ran.stderr);
    }
}
