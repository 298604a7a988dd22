//! Limits the share of time that optional work may take, however often outside input asks for it.

use std::time::Duration;

use crate::bounded::BoundedLru;

/// Reads a clock that never steps back. The caller supplies it, since this crate has none.
pub type Clock = fn() -> Duration;

const SECOND: Duration = Duration::from_secs(1);

/// How much unused time can be saved up for a burst.
const SAVINGS: Duration = Duration::from_secs(1);

/// The longest pause after one piece of work, which may only have seemed long, on a busy machine.
/// It pays for the slowest diagnosis, which takes about 200 ms.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// So many pieces of work are let through a pause, and one more each second. On a slow machine a
/// few of them must not pass for a flood.
const EXCEPTIONS: u32 = 16;

/// Allows work for one part in `PARTS` of the time.
#[derive(Debug, Default)]
pub struct TimeBudget<const PARTS: u32> {
    busy_until: Duration,
    /// When every exception is available again.
    exceptions_back: Duration,
}

impl<const PARTS: u32> TimeBudget<PARTS> {
    /// Does `work`, unless its share is used up.
    pub fn run<T>(&mut self, clock: Clock, work: impl FnOnce() -> T) -> Option<T> {
        let start = clock();
        if start < self.busy_until {
            let back = self.exceptions_back.max(start) + SECOND;
            if back > start + SECOND * EXCEPTIONS {
                return None;
            }
            self.exceptions_back = back;
        }
        let result = work();
        let saved_since = start.saturating_sub(SAVINGS).max(self.busy_until);
        let end = clock();
        self.busy_until =
            (saved_since + end.saturating_sub(start) * PARTS).min(end + LONGEST_PAUSE);
        Some(result)
    }
}

/// A tenant is modest while its work takes less than one part in so many of the time.
const MODEST_PARTS: u32 = 50;
/// How soon after its last work any tenant is modest again.
const LONGEST_DEBT: Duration = Duration::from_secs(10);
const MAX_TENANTS: usize = 1024;

/// A third of the time, for all tenants. A part of it is kept for those that ask for little.
#[derive(Debug)]
pub struct FairTime {
    for_modest: TimeBudget<12>,
    for_all: TimeBudget<4>,
    /// When each tenant's work so far will have become a modest share.
    debts: BoundedLru<u64, Duration>,
}

impl Default for FairTime {
    fn default() -> Self {
        let (for_modest, for_all) = (TimeBudget::default(), TimeBudget::default());
        Self { for_modest, for_all, debts: BoundedLru::new(MAX_TENANTS, usize::MAX) }
    }
}

impl FairTime {
    /// Does `work` for `tenant`, unless the time that is open to it is used up.
    pub fn run<T>(&mut self, tenant: u64, clock: Clock, work: impl Fn() -> T) -> Option<T> {
        let start = clock();
        let debt = self.debts.touch(&tenant).map_or(start, |until| start.max(*until));
        let is_modest = debt <= start + SAVINGS;
        let result = self
            .for_all
            .run(clock, &work)
            .or_else(|| is_modest.then(|| self.for_modest.run(clock, &work)).flatten())?;
        let debt = debt + clock().saturating_sub(start) * MODEST_PARTS;
        self.debts.cache(tenant, debt.min(start + LONGEST_DEBT), 0);
        Some(result)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::{Duration, EXCEPTIONS, FairTime, TimeBudget};

    thread_local!(static NOW: Cell<Duration> = const { Cell::new(Duration::from_mins(1)) });

    #[test]
    fn eight_floods_take_no_time_from_a_modest_tenant() {
        let mut time = FairTime::default();
        let millisecond = || NOW.set(NOW.get() + Duration::from_millis(1));
        let mut flooded = 0;
        for round in 0..20_000 {
            match time.run(round % 8, || NOW.get(), millisecond) {
                Some(()) => flooded += 1,
                None => millisecond(),
            }
            if round > 2000 && round % 100 == 0 {
                assert!(time.run(99, || NOW.get(), millisecond).is_some(), "round {round}");
            }
        }
        assert!((5000..7500).contains(&flooded), "{flooded}");
    }

    #[test]
    fn after_a_burst_work_gets_only_its_share() {
        let mut budget = TimeBudget::<10>::default();
        let millisecond = || NOW.set(NOW.get() + Duration::from_millis(1));
        let mut worked_in = |milliseconds| {
            let mut worked = 0;
            for _ in 0..milliseconds {
                match budget.run(|| NOW.get(), millisecond) {
                    Some(()) => worked += 1,
                    None => millisecond(),
                }
            }
            worked
        };
        assert_eq!(worked_in(100), 100);
        worked_in(100);
        worked_in(1000);
        assert_eq!(worked_in(10_000), 1000);
    }

    #[test]
    fn slow_work_gets_only_its_share_and_the_exceptions() {
        let mut budget = TimeBudget::<10>::default();
        let pass = |milliseconds| NOW.set(NOW.get() + Duration::from_millis(milliseconds));
        let (end, mut done) = (NOW.get() + Duration::from_secs(100), 0);
        while NOW.get() < end {
            match budget.run(|| NOW.get(), || pass(200)) {
                Some(()) => done += 1,
                None => pass(1),
            }
        }
        assert!((100..=102 + EXCEPTIONS).contains(&done), "{done}");
    }

    #[test]
    fn one_stall_does_not_stop_work_for_long() {
        let mut budget = TimeBudget::<10>::default();
        let pass = |milliseconds| NOW.set(NOW.get() + Duration::from_millis(milliseconds));
        budget.run(|| NOW.get(), || pass(5000));
        pass(1999);
        let let_through = std::iter::from_fn(|| budget.run(|| NOW.get(), || ())).take(100).count();
        assert_eq!(let_through, EXCEPTIONS as usize);
        assert_eq!(budget.run(|| NOW.get(), || ()), None);
        pass(1);
        assert_eq!(budget.run(|| NOW.get(), || ()), Some(()));
    }

    #[test]
    fn a_long_rest_saves_up_only_one_second() {
        let mut budget = TimeBudget::<10>::default();
        NOW.set(NOW.get() + Duration::from_hours(1));
        let millisecond = || NOW.set(NOW.get() + Duration::from_millis(1));
        let burst = std::iter::from_fn(|| budget.run(|| NOW.get(), millisecond)).take(1000).count();
        // Each piece costs ten milliseconds and earns one, so a second pays for 112.
        assert_eq!(burst, 112 + 16);
    }

    #[test]
    fn once_the_exceptions_are_spent_one_comes_back_each_second() {
        let mut budget = TimeBudget::<10>::default();
        let mut let_through_after = |milliseconds| {
            NOW.set(NOW.get() + Duration::from_millis(milliseconds));
            let in_a_pause = || {
                budget.busy_until = NOW.get() + Duration::from_millis(1);
                budget.run(|| NOW.get(), || ())
            };
            std::iter::from_fn(in_a_pause).take(100).count()
        };
        assert_eq!([0, 999, 1, 3000, 60_000].map(&mut let_through_after), [16, 0, 1, 3, 16]);
    }
}
