//! The allow rules that a command judges by, which all hold or have expired at one moment.

use std::sync::Arc;

use jiff::Timestamp;

use super::{AllowRule, AllowRules, Candidate};
use crate::config::PodRules;
use crate::traffic::proxies::Proxies;

/// The operator's rules, and the time by which they and a pod's own expire.
#[derive(Clone, Debug)]
pub struct Exemptions {
    rules: Arc<AllowRules>,
    now: Timestamp,
}

impl Default for Exemptions {
    fn default() -> Self {
        Self::new(Vec::new(), Timestamp::UNIX_EPOCH)
    }
}

impl Exemptions {
    /// `rules`, as they stand `now`.
    pub fn new(rules: Vec<AllowRule>, now: Timestamp) -> Self {
        Self { rules: Arc::new(AllowRules::new(rules)), now }
    }

    /// Whether one of them, or of its pod's `own`, covers `request`.
    pub fn cover(&self, request: &Candidate<'_>, own: &PodRules) -> bool {
        let proxies = &Proxies::default();
        let applies =
            |rule: &AllowRule| rule.covers(request, proxies) && !rule.has_expired(self.now);
        self.rules.first(request, applies).is_some() || own.cover(request, proxies, self.now)
    }
}
