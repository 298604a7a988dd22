//! Tells how a TLS handshake in a tunnel ends, from the types and lengths of the client's records and
//! the code of a plain alert. `agent-ebpf` includes this file by path, so that no byte of a tunnel
//! leaves the kernel.

/// A record's type, its version and its length.
pub type RecordHeader = [u8; 5];

/// A tunnel is no longer watched once the proxy has sent this much.
pub const LONGEST_WATCH: u64 = 64 << 10;

const HEADER_BYTES: u32 = 5;
const CHANGE_CIPHER: u8 = 20;
const ALERT: u8 = 21;
const HANDSHAKE: u8 = 22;
const ENCRYPTED: u8 = 23;
const CLOSE_NOTIFY: u8 = 0;
const UNKNOWN_CA: u8 = 48;
/// An encrypted alert of TLS 1.3, and the same with the padding that a JVM adds.
const ALERT_LENGTHS: [u32; 2] = [19, 35];
/// The longest `Finished` of TLS 1.2. A second `ClientHello` is longer.
const LONGEST_FINISHED: u32 = 96;
/// A server that has sent less has shown no certificate.
const LEAST_CERTIFICATE: u64 = 500;
/// The longest flight has six records, with a client's certificate and a request behind it.
const MAX_RECORDS_AT_ONCE: usize = 8;

/// What came of a tunnel's handshake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum TunnelEnd {
    /// It carries no TLS, or nothing follows from how it ended.
    Unclear,
    /// The client went on to send data, so it has accepted the certificate.
    Used,
    /// The client said in plain that it does not know the certificate's issuer.
    UnknownIssuer,
    /// It sent another alert about the certificate, or an encrypted one in place of `Finished`.
    Alerted,
    /// It saw the certificate, and left without a request. So does one that has no use for a spare.
    Left,
}

/// The values of [`Handshake::stage`]. Not an enum: the kernel, not the compiler, initialises it.
mod stage {
    pub const START: u32 = 0;
    pub const GREETED: u32 = 1;
    pub const CIPHER_CHANGED: u32 = 2;
    pub const FINISHED: u32 = 3;
}

/// The client's side of one tunnel. Every offset counts from the start of the connection.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Handshake {
    next_record: u64,
    /// How far the proxy's stream had come when the client greeted the server.
    served_before: u64,
    stage: u32,
    padding: u32,
}

impl Handshake {
    /// For a tunnel in which the client's first byte will have this `offset`.
    #[cfg_attr(target_arch = "bpf", inline(always))]
    pub fn starting_at(offset: u64) -> Self {
        Self { next_record: offset, ..Self::default() }
    }

    /// Takes `length` bytes that the client sent at `offset`, once the proxy's stream has come to
    /// `served`. `peek` gives five of them, from a place counted from their start.
    #[cfg_attr(target_arch = "bpf", inline(always))]
    pub fn client_sent(
        &mut self,
        offset: u64,
        length: u32,
        served: u64,
        peek: impl Fn(u32) -> Option<RecordHeader>,
    ) -> Option<TunnelEnd> {
        for _ in 0..MAX_RECORDS_AT_ONCE {
            // The start of a record may have gone by unseen.
            let Some(at) = self.next_record.checked_sub(offset) else { break };
            let at = u32::try_from(at).ok().filter(|&at| at < length)?;
            let Some([kind, 3, _, high, low]) = peek(at) else { break };
            let size = u32::from(u16::from_be_bytes([high, low]));
            self.next_record = self.next_record.saturating_add((HEADER_BYTES + size).into());
            let alert_code = || peek(at.saturating_add(2)).map(|[.., code]| code);
            if let Some(end) = self.take_record(kind, size, served, alert_code) {
                return Some(end);
            }
        }
        Some(TunnelEnd::Unclear)
    }

    #[cfg_attr(target_arch = "bpf", inline(always))]
    fn take_record(
        &mut self,
        kind: u8,
        size: u32,
        served: u64,
        alert_code: impl FnOnce() -> Option<u8>,
    ) -> Option<TunnelEnd> {
        let may_be_alert = kind == ALERT || size == ALERT_LENGTHS[0] || size == ALERT_LENGTHS[1];
        match (self.stage, kind) {
            (stage::START, HANDSHAKE) => {
                (self.stage, self.served_before) = (stage::GREETED, served);
            }
            (stage::START, _) => return Some(TunnelEnd::Unclear),
            (stage::FINISHED, ALERT | ENCRYPTED) if may_be_alert => {
                return Some(self.after_certificate(TunnelEnd::Left, served));
            }
            (stage::FINISHED, ENCRYPTED) => return Some(TunnelEnd::Used),
            (_, ALERT) => {
                return Some(match alert_code().filter(|_| size == 2) {
                    Some(CLOSE_NOTIFY) => self.after_certificate(TunnelEnd::Left, served),
                    Some(UNKNOWN_CA) => TunnelEnd::UnknownIssuer,
                    // From `bad_certificate` to `certificate_unknown`.
                    Some(42..=46) => TunnelEnd::Alerted,
                    _ => TunnelEnd::Unclear,
                });
            }
            (_, ENCRYPTED) if may_be_alert => {
                return Some(self.after_certificate(TunnelEnd::Alerted, served));
            }
            (_, ENCRYPTED) => self.stage = stage::FINISHED,
            (stage::CIPHER_CHANGED, HANDSHAKE) if size <= LONGEST_FINISHED => {
                self.stage = stage::FINISHED;
            }
            (stage::GREETED, CHANGE_CIPHER) => self.stage = stage::CIPHER_CHANGED,
            (_, HANDSHAKE | CHANGE_CIPHER) => {}
            _ => return Some(TunnelEnd::Unclear),
        }
        None
    }

    /// The end, if the client now closes the connection, having sent `sent` bytes.
    #[cfg_attr(target_arch = "bpf", inline(always))]
    pub fn client_closed(&self, sent: u64, served: u64) -> TunnelEnd {
        if self.stage == stage::START || sent != self.next_record {
            return TunnelEnd::Unclear;
        }
        self.after_certificate(TunnelEnd::Left, served)
    }

    #[cfg_attr(target_arch = "bpf", inline(always))]
    fn after_certificate(&self, end: TunnelEnd, served: u64) -> TunnelEnd {
        let is_after = served.saturating_sub(self.served_before) >= LEAST_CERTIFICATE;
        if is_after { end } else { TunnelEnd::Unclear }
    }
}
