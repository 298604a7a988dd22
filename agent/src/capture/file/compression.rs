//! Unpacks a capture that was compressed with gzip.

use std::io::{self, Read};

use flate2::read::MultiGzDecoder;

pub(super) const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Keeps a fault of the compressed stream from being taken for one of the capture inside it.
pub(super) struct Gunzipped<R>(pub MultiGzDecoder<R>);

impl<R: Read> Read for Gunzipped<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| {
            let cause = match error.kind() {
                io::ErrorKind::UnexpectedEof => "its gzip stream is cut short".to_owned(),
                io::ErrorKind::InvalidInput => format!("its gzip stream is not valid ({error})"),
                _ => return error,
            };
            io::Error::new(io::ErrorKind::InvalidData, cause)
        })
    }
}

/// The command that unpacks a file which starts with `magic`.
pub(super) fn unpacker(magic: [u8; 4]) -> Option<&'static str> {
    match magic {
        [0x1f, 0x8b, ..] => Some("zcat"),
        [0x28, 0xb5, 0x2f, 0xfd] => Some("zstdcat"),
        [0xfd, b'7', b'z', b'X'] => Some("xzcat"),
        [b'B', b'Z', b'h', _] => Some("bzcat"),
        [0x04, 0x22, 0x4d, 0x18] => Some("lz4cat"),
        [b'P', b'K', 3, 4] => Some("unzip -p"),
        _ => None,
    }
}
