//! Tells a capture that is being taken from a recorded one that comes through a pipe.

use proxywatch_core::traffic::observation::Time;

/// How much faster than the clock a live capture may seem to run, since its writer buffers packets.
const MAX_SPEED: u32 = 4;

/// Compares the times in a capture with the clock.
#[derive(Debug, Default)]
pub struct ReplayPace {
    /// The time of the first packet, and when it was read.
    first: Option<(Time, Time)>,
}

impl ReplayPace {
    /// Takes a packet of the time `captured`, which was read at `now`.
    pub fn is_live(&mut self, captured: Time, now: Time) -> bool {
        let (first_captured, first_read) = *self.first.get_or_insert((captured, now));
        let reading = now.saturating_sub(first_read);
        reading.as_secs() >= 1 && captured.abs_diff(first_captured) <= reading * MAX_SPEED
    }
}

#[cfg(test)]
mod tests {
    use super::{ReplayPace, Time};

    #[test]
    fn a_capture_is_live_while_it_keeps_pace_with_the_clock() {
        for (captured, read, is_live) in [
            (3000, 3000, true),
            (12_000, 3000, true),
            (12_001, 3000, false),
            (3000, 5, false),
            (0, 5, false),
        ] {
            let mut pace = ReplayPace::default();
            pace.is_live(Time::from_secs(901), Time::from_secs(50));
            let (captured, now) = (901_000 + captured, 50_000 + read);
            assert_eq!(pace.is_live(Time::from_millis(captured), Time::from_millis(now)), is_live);
        }
    }
}
