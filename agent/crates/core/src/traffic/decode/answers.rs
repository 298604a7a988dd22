//! The proxy's side of an HTTP/1 connection: one status after another, with the rest stepped over.

use proxywatch_dialects::AuthSchemes;

use super::body::{Body, BodyProgress};
use super::lines::{HEADER_BYTES, Lines, header};

/// What a status line starts with; `0` stands for any digit.
const STATUS_PATTERN: &[u8; 12] = b"HTTP/1.0 000";

#[derive(Debug)]
enum AnswerState {
    /// `matched` bytes of the pattern have been seen; `code` is their trailing digits.
    Status {
        matched: usize,
        code: u16,
    },
    /// The rest of the status line, then the headers.
    Head {
        in_status_line: bool,
        body: Body,
        bodiless: bool,
    },
    Body(Body),
}

impl Default for AnswerState {
    fn default() -> Self {
        Self::Status { matched: 0, code: 0 }
    }
}

#[derive(Debug, Default)]
pub(super) struct Answers {
    state: AnswerState,
    lines: Lines,
    /// The end of the last answer is not known, so the next is looked for where a segment starts.
    framing_lost: bool,
    /// What the head that is being read offers so far.
    offered: AuthSchemes,
}

/// What the proxy's bytes have come to.
pub(super) enum AnswerStep {
    Status(u16),
    /// A head has ended that offers these schemes.
    Challenge(AuthSchemes),
}

impl Answers {
    /// Reads from `input` until something is known. A status takes only its first 12 bytes.
    pub fn read(&mut self, input: &mut &[u8]) -> Option<AnswerStep> {
        loop {
            match &mut self.state {
                AnswerState::Body(body)
                    if body.may_have_ended() && input.starts_with(b"HTTP/1.") =>
                {
                    self.state = AnswerState::default();
                }
                AnswerState::Body(body) => {
                    self.framing_lost = *body == Body::Undeclared;
                    match body.skip(&mut self.lines, input) {
                        BodyProgress::Unfinished => return None,
                        BodyProgress::Finished => self.state = AnswerState::default(),
                        BodyProgress::Lost => self.lose_framing(),
                    }
                }
                _ if input.is_empty() => return None,
                AnswerState::Status { .. } => return self.status(input).map(AnswerStep::Status),
                AnswerState::Head { in_status_line, body, bodiless } => {
                    let line = self.lines.next(input, HEADER_BYTES)?;
                    if std::mem::take(in_status_line) {
                        continue;
                    }
                    if line.is_empty() {
                        self.state =
                            AnswerState::Body(if *bodiless { Body::Bytes(0) } else { *body });
                        if !self.offered.is_empty() {
                            return Some(AnswerStep::Challenge(std::mem::take(&mut self.offered)));
                        }
                    } else if let Some((name, value)) = header(&line) {
                        body.declare(name, value);
                        if name.eq_ignore_ascii_case(b"proxy-authenticate") {
                            self.offered = self.offered.union(AuthSchemes::of_challenge(value));
                        }
                    }
                }
            }
        }
    }

    fn status(&mut self, input: &mut &[u8]) -> Option<u16> {
        let AnswerState::Status { mut matched, mut code } = self.state else { return None };
        let (segment, carried) = (*input, matched > 0);
        if !carried {
            *input = input.trim_ascii_start();
        }
        while let Some(&byte) = input.split_off_first() {
            code = match STATUS_PATTERN[matched] {
                b'0' if byte.is_ascii_digit() => code * 10 + u16::from(byte - b'0'),
                expected if expected == byte => 0,
                _ => {
                    self.lose_framing();
                    // A body that ended in `H` must not hide the answer in the next segment.
                    *input = if carried { segment } else { &[] };
                    return self.status(input);
                }
            };
            matched += 1;
            if matched == STATUS_PATTERN.len() {
                let bodiless = matches!(code, 100..200 | 204 | 304);
                self.state =
                    AnswerState::Head { in_status_line: true, body: Body::default(), bodiless };
                return Some(code);
            }
        }
        self.state = AnswerState::Status { matched, code };
        None
    }

    /// Notes that the answer just begun is to a `HEAD`, so that its length is not a body's.
    pub fn has_no_body(&mut self) {
        if let AnswerState::Head { bodiless, .. } = &mut self.state {
            *bodiless = true;
        }
    }

    /// Notes that the client has asked again, which it mostly does once it has a whole answer.
    pub fn asked_again(&mut self) {
        if let AnswerState::Body(body) = &mut self.state {
            body.allow_for_wrap();
        }
    }

    /// Steps over bytes that were not captured. True if an answer is known to start among them.
    pub fn skip_unseen(&mut self, length: u64) -> bool {
        let missed = match &mut self.state {
            AnswerState::Body(body) => {
                if body.skip_unseen(length) {
                    return false;
                }
                matches!(body, Body::Bytes(_) | Body::AtMost(_))
            }
            AnswerState::Status { .. } => !self.framing_lost,
            AnswerState::Head { .. } => false,
        };
        self.lose_framing();
        missed
    }

    /// Whether it is not known where the next answer starts.
    pub fn has_lost_framing(&self) -> bool {
        self.framing_lost && matches!(self.state, AnswerState::Status { .. })
    }

    fn lose_framing(&mut self) {
        *self = Self { framing_lost: true, ..Self::default() };
    }
}
