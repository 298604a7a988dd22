//! Decides whether a client that leaves its tunnels does so because it rejects a certificate.

use std::time::Duration;

use proxywatch_dialects::RejectionSign;

use super::breadth::is_recent;
use crate::bounded::FairLru;
use crate::traffic::decode::TunnelEnd;
use crate::traffic::observation::Time;

/// Pairs of a program and a host. Beyond this, the repeats of the oldest are counted anew.
const MAX_PAIRS: usize = 4096;
/// How often a sign that is not certain must be seen.
const REPEATS: u8 = 3;
/// A client that rejects a certificate leaves at once. One that leaves later has been idle.
const PROMPTLY: Duration = Duration::from_secs(5);

/// How the tunnels of one program to one host have ended.
#[derive(Debug, Default)]
struct TunnelHistory {
    last_used: Option<Time>,
    last_failed: Option<Time>,
    /// Since it was last used.
    failures: u8,
    alerts: u8,
    knows_no_issuer: bool,
}

#[derive(Debug)]
pub(super) struct Certificates(FairLru<u64, TunnelHistory>);

impl Default for Certificates {
    fn default() -> Self {
        Self(FairLru::new(MAX_PAIRS, usize::MAX))
    }
}

impl Certificates {
    /// Notes the `end` of a tunnel that `lasted` so long. `pair` stands for a program of `workload`
    /// and a host. Returns how many tunnels this newly shows to have been rejected.
    pub fn note(
        &mut self,
        workload: u64,
        pair: u64,
        end: TunnelEnd,
        lasted: Duration,
        now: Time,
    ) -> u8 {
        if end == TunnelEnd::Unclear || (end == TunnelEnd::Left && lasted > PROMPTLY) {
            return 0;
        }
        if self.0.peek(&pair).is_none() {
            self.0.insert(workload, pair, TunnelHistory::default(), 0);
        }
        let Some(history) = self.0.touch(&pair) else { return 0 };
        if end == TunnelEnd::Used {
            *history = TunnelHistory { last_used: Some(now), ..TunnelHistory::default() };
            return 0;
        }
        if !is_recent(history.last_failed.replace(now), now) {
            (history.failures, history.alerts, history.knows_no_issuer) = (0, 0, false);
        }
        let was_shown = history.sign(now).is_some();
        history.failures = history.failures.saturating_add(1);
        history.alerts = history.alerts.saturating_add((end == TunnelEnd::Alerted).into());
        history.knows_no_issuer |= end == TunnelEnd::UnknownIssuer;
        match history.sign(now) {
            Some(RejectionSign::Alerts | RejectionSign::Silence) if !was_shown => REPEATS,
            sign => sign.is_some().into(),
        }
    }

    /// What shows that `pair` rejects the certificate, unless it has used a tunnel since.
    pub fn sign(&self, pair: u64, now: Time) -> Option<RejectionSign> {
        self.0.peek(&pair)?.sign(now)
    }
}

impl TunnelHistory {
    fn sign(&self, now: Time) -> Option<RejectionSign> {
        if self.knows_no_issuer {
            Some(RejectionSign::UnknownIssuer)
        } else if self.alerts >= REPEATS {
            Some(RejectionSign::Alerts)
        } else {
            // A pool opens spare connections beside one that it has used for long.
            let is_sign = self.failures >= REPEATS && !is_recent(self.last_used, now);
            is_sign.then_some(RejectionSign::Silence)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::TunnelEnd::{Alerted, Left, Unclear, UnknownIssuer, Used};
    use super::{Certificates, Duration, RejectionSign, Time};

    #[test]
    fn a_sign_that_is_not_certain_must_repeat_with_no_success() {
        // Each end comes so many seconds after the one before, on a tunnel that lasted so many.
        for (ends, apart, lasted, count, sign) in [
            (&[Used, UnknownIssuer][..], 1, 0, 1, Some(RejectionSign::UnknownIssuer)),
            (&[Used, Alerted, Alerted, Alerted, Alerted], 300, 0, 4, Some(RejectionSign::Alerts)),
            (&[Left, Unclear, Left, Left], 1, 5, 3, Some(RejectionSign::Silence)),
            (&[Alerted, Alerted, Used, Alerted], 1, 0, 0, None),
            (&[Used, Left, Left, Left, Left], 1, 0, 0, None),
            (&[Left, Left, Left, Used], 1, 0, 3, None),
            (&[Left, Left, Left], 1, 6, 0, None),
            (&[Alerted, Alerted, Alerted], 3600, 0, 0, None),
        ] {
            let (mut certificates, mut now, mut shown) = (Certificates::default(), Time::ZERO, 0);
            for &end in ends {
                now += Duration::from_secs(apart);
                shown += certificates.note(0, 0, end, Duration::from_secs(lasted), now);
            }
            assert_eq!((shown, certificates.sign(0, now)), (count, sign), "{ends:?}");
        }
    }
}
