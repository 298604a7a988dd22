//! Whether the agent is alive, and whether it is known to see.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Metrics;

/// The capture thread reports every second; this much silence means that it is stuck.
const SILENCE_LIMIT: Duration = Duration::from_secs(30);

struct Condition {
    blind: Option<String>,
    heartbeat: Instant,
}

/// What `/healthz`, `/readyz` and `proxywatch_capture_up` say.
pub struct Health {
    backend: &'static str,
    metrics: Arc<Metrics>,
    state: Mutex<Condition>,
}

impl Health {
    /// Alive, and not yet ready.
    pub fn new(backend: &'static str, metrics: Arc<Metrics>) -> Self {
        let state = Condition { blind: Some("starting".into()), heartbeat: Instant::now() };
        Self { backend, metrics, state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, Condition> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes that the capture thread is running.
    pub fn beat(&self) {
        self.state().heartbeat = Instant::now();
    }

    /// Notes that the agent sees, or why not. Returns whether that is news.
    pub fn set_ready(&self, ready: Result<(), String>) -> bool {
        let blind = ready.err();
        std::mem::replace(&mut self.state().blind, blind.clone()) != blind
    }

    /// Why the agent should be restarted, if it should.
    pub fn alive(&self) -> Result<(), String> {
        let silence = self.state().heartbeat.elapsed();
        if silence > SILENCE_LIMIT {
            return Err(format!("the capture has been stuck for {} s", silence.as_secs()));
        }
        Ok(())
    }

    /// Why the agent may be missing misroutes, if it may.
    pub fn ready(&self) -> Result<(), String> {
        self.alive()?;
        self.state().blind.clone().map_or(Ok(()), Err)
    }

    /// The back end's name.
    pub fn backend(&self) -> &'static str {
        self.backend
    }

    /// The metrics, with `proxywatch_capture_up` brought up to date.
    pub fn metrics(&self) -> &Metrics {
        self.metrics.set_capture_up(self.backend, self.ready().is_ok());
        &self.metrics
    }
}
