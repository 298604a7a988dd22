//! How often agents may write. `docs/agent.md` states these figures.

use std::time::Duration;

/// All agents together write no more often than this in a second.
pub const WRITES_A_SECOND: u32 = 25;
const SHORTEST_TURN: Duration = Duration::from_millis(500);
const SHORTEST_HEARTBEAT: Duration = Duration::from_mins(2);

/// A namespace with this many faults gets no further one, until the oldest have been removed.
pub const MAX_FAULTS_IN_NAMESPACE: usize = 500;
/// That many are then left.
pub const KEPT_IN_FULL_NAMESPACE: usize = 400;

/// The time between two writes of one agent among this many `nodes`.
pub fn turn(nodes: u32) -> Duration {
    SHORTEST_TURN.max(Duration::from_secs(nodes.into()) / WRITES_A_SECOND)
}

/// The time after which a node's record is written though nothing has changed.
pub fn heartbeat(nodes: u32) -> Duration {
    SHORTEST_HEARTBEAT.max(turn(nodes) * 10)
}
