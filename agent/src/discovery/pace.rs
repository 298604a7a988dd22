//! Spaces requests by the cluster's size, so that all agents together ask at a steady rate.
//!
//! `docs/discovery.md` works out the load from these figures.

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
