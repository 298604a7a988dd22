//! Steps over an HTTP/1 body by its declared length (RFC 9112, sections 6 and 7.1).

use super::lines::{HEADER_BYTES, Lines};

/// Sequence numbers give the length of a gap only up to a multiple of this.
const SEQUENCE_SPACE: u64 = 1 << 32;
/// With this much left, a gap that runs past a body's end can seem to stop inside it.
const LONG_BODY: u64 = SEQUENCE_SPACE / 2;

/// What is left of a body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Body {
    /// The head declared none.
    #[default]
    Undeclared,
    Bytes(u64),
    /// This many bytes, unless multiples of [`SEQUENCE_SPACE`] have gone by unnoticed.
    AtMost(u64),
    ChunkSize,
    ChunkBytes(u64),
    ChunkEnd,
    Trailers,
    /// The length cannot be read.
    Broken,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum BodyProgress {
    Unfinished,
    Finished,
    Lost,
}

impl Body {
    /// Takes note of a header, if it is one that declares the length.
    pub fn declare(&mut self, name: &[u8], value: &[u8]) {
        let last = value.rsplit(|&b| b == b',').next().unwrap_or_default().trim_ascii();
        if name.eq_ignore_ascii_case(b"transfer-encoding") {
            if last.eq_ignore_ascii_case(b"chunked") {
                *self = Self::ChunkSize;
            } else if !last.eq_ignore_ascii_case(b"identity") {
                *self = Self::Broken;
            }
        } else if name.eq_ignore_ascii_case(b"content-length") {
            *self = match (*self, number(last, 10)) {
                (Self::ChunkSize, _) => Self::ChunkSize,
                (Self::Undeclared, Some(length)) => Self::Bytes(length),
                (Self::Bytes(first), Some(length)) if first == length => Self::Bytes(length),
                _ => Self::Broken,
            };
        }
    }

    /// Takes the body's bytes off `input`.
    pub fn skip(&mut self, lines: &mut Lines, input: &mut &[u8]) -> BodyProgress {
        loop {
            match self {
                Self::Undeclared | Self::Bytes(0) | Self::AtMost(0) => {
                    return BodyProgress::Finished;
                }
                Self::Broken => return BodyProgress::Lost,
                Self::ChunkBytes(0) => *self = Self::ChunkEnd,
                _ if input.is_empty() => return BodyProgress::Unfinished,
                Self::Bytes(left) | Self::AtMost(left) | Self::ChunkBytes(left) => {
                    let taken = usize::try_from(*left).map_or(input.len(), |l| l.min(input.len()));
                    *left -= taken as u64;
                    *input = &input[taken..];
                }
                Self::ChunkSize | Self::ChunkEnd | Self::Trailers => {
                    if let Some(line) = lines.next(input, HEADER_BYTES) {
                        *self = self.after_line(&line);
                    }
                }
            }
        }
    }

    fn after_line(self, line: &[u8]) -> Self {
        let size = line.split(|&b| b == b';').next().unwrap_or_default().trim_ascii();
        match (self, number(size, 16)) {
            (Self::Trailers, _) if line.is_empty() => Self::Bytes(0),
            (Self::ChunkSize, Some(0)) | (Self::Trailers, _) => Self::Trailers,
            (Self::ChunkSize, Some(size)) => Self::ChunkBytes(size),
            (Self::ChunkEnd, _) if line.is_empty() => Self::ChunkSize,
            _ => Self::Broken,
        }
    }

    /// Notes that whole rounds of sequence numbers may have gone by unnoticed.
    pub fn allow_for_wrap(&mut self) {
        match *self {
            Self::Bytes(left @ LONG_BODY..) => *self = Self::AtMost(left),
            Self::ChunkBytes(LONG_BODY..) => *self = Self::Broken,
            _ => {}
        }
    }

    /// Whether the body may have ended already, so that a message which starts now is real.
    pub fn may_have_ended(self) -> bool {
        matches!(self, Self::AtMost(_))
    }

    /// Whether it may end just here, so that no message can have been missed since.
    pub fn may_end_here(self) -> bool {
        matches!(self, Self::AtMost(left) if left.is_multiple_of(SEQUENCE_SPACE))
    }

    /// Steps over bytes that were not captured. False if they reach past what was declared.
    pub fn skip_unseen(&mut self, length: u64) -> bool {
        self.allow_for_wrap();
        match self {
            Self::Bytes(left) | Self::AtMost(left) | Self::ChunkBytes(left) if *left >= length => {
                *left -= length;
                true
            }
            _ => false,
        }
    }
}

fn number(digits: &[u8], radix: u32) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}
