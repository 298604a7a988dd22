#![no_main]

#[path = "../../tests/fuzz_properties/handshakes.rs"]
mod property;

libfuzzer_sys::fuzz_target!(|data: &[u8]| property::check(data));
