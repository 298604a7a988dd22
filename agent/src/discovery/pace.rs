//! Spaces requests by the cluster's size, so that all agents together ask at a steady rate.
//!
//! `docs/agent.md` works out the load from these figures.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;

const SHORTEST_INTERVAL: Duration = Duration::from_mins(5);

/// Between half of `duration` and one and a half times it, so that nodes do not act in step.
pub(super) fn jittered(duration: Duration) -> Duration {
    duration.mul_f64(0.5 + fastrand::f64())
}

/// What a read costs the API server.
#[derive(Clone, Copy)]
pub(super) enum Cost {
    /// An object or a few.
    Small,
    /// Every node, Service, Ingress or Route.
    WholeList,
}

/// How many nodes there are, once that is known or cannot be.
#[derive(Clone, Default)]
pub(super) struct Pace {
    nodes: watch::Sender<Option<u32>>,
    hurried: bool,
}

impl Pace {
    pub fn hurried() -> Self {
        Self { hurried: true, ..Self::default() }
    }

    pub fn is_hurried(&self) -> bool {
        self.hurried
    }

    pub fn set_nodes(&self, count: u32) {
        self.nodes.send_replace(Some(count));
    }

    pub fn node_count(&self) -> watch::Receiver<Option<u32>> {
        self.nodes.subscribe()
    }

    /// Lets the reads go ahead, since the agent may not count the nodes.
    pub fn give_up(&self) {
        self.nodes.send_modify(|count| *count = count.or(Some(0)));
    }

    /// Waits for this agent's turn at a read that all may want at once: after an installation, or
    /// when the API server comes back.
    pub async fn turn(&self, cost: Cost) {
        if self.hurried {
            return;
        }
        let per_node = match cost {
            Cost::Small => Duration::from_millis(30),
            Cost::WholeList => Duration::from_millis(200),
        };
        let nodes = self.nodes.subscribe().wait_for(Option::is_some).await.map_or(None, |n| *n);
        sleep((per_node * nodes.unwrap_or(0)).mul_f64(fastrand::f64())).await;
    }

    /// Waits until a read is worth repeating.
    pub async fn rest(&self, cost: Cost) {
        let per_node = match cost {
            Cost::Small => Duration::from_secs(1),
            Cost::WholeList => Duration::from_secs(4),
        };
        let nodes = self.nodes.borrow().unwrap_or(0);
        sleep(jittered(SHORTEST_INTERVAL.max(per_node * nodes))).await;
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, timeout};

    use super::{Cost, Duration, Pace};

    fn among(nodes: u32) -> Pace {
        let pace = Pace::default();
        pace.set_nodes(nodes);
        pace
    }

    /// Expects many waits to fill the span from `least` to `most` seconds, and none to leave it.
    async fn expect_spread(wait: impl AsyncFn(), least: f64, most: f64) {
        fastrand::seed(1);
        let (mut shortest, mut longest) = (f64::MAX, 0_f64);
        for _ in 0..500 {
            let start = Instant::now();
            wait().await;
            let waited = start.elapsed().as_secs_f64();
            (shortest, longest) = (shortest.min(waited), longest.max(waited));
        }
        let margin = (most - least) / 20.0;
        assert!((least..=least + margin).contains(&shortest), "{shortest} s, not {least} s");
        assert!((most - margin..=most).contains(&longest), "{longest} s, not {most} s");
    }

    #[tokio::test(start_paused = true)]
    async fn turns_are_spread_over_a_time_that_grows_with_the_cluster() {
        for (nodes, cost, span) in [
            (5000, Cost::Small, 150.0),
            (5000, Cost::WholeList, 1000.0),
            (100, Cost::WholeList, 20.0),
        ] {
            expect_spread(async || among(nodes).turn(cost).await, 0.0, span).await;
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_rest_takes_about_five_minutes_or_longer_in_a_large_cluster() {
        for (nodes, cost, mean) in [
            (3, Cost::WholeList, 300.0),
            (5000, Cost::Small, 5000.0),
            (5000, Cost::WholeList, 20_000.0),
        ] {
            expect_spread(async || among(nodes).rest(cost).await, mean * 0.5, mean * 1.5).await;
        }
    }

    #[tokio::test(start_paused = true)]
    async fn no_turn_comes_until_the_nodes_are_counted_or_cannot_be() {
        let pace = Pace::default();
        assert!(timeout(Duration::from_hours(24), pace.turn(Cost::Small)).await.is_err());
        pace.give_up();
        expect_spread(async || pace.turn(Cost::WholeList).await, 0.0, 0.0).await;
    }

    #[tokio::test(start_paused = true)]
    async fn giving_up_keeps_an_earlier_count() {
        let pace = among(5000);
        pace.give_up();
        expect_spread(async || pace.turn(Cost::Small).await, 0.0, 150.0).await;
    }

    #[tokio::test(start_paused = true)]
    async fn a_command_in_a_hurry_waits_for_no_turn() {
        let pace = Pace::hurried();
        pace.set_nodes(5000);
        expect_spread(async || pace.turn(Cost::WholeList).await, 0.0, 0.0).await;
    }
}
