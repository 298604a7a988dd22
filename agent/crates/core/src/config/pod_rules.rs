//! The allow rules that a pod has in its annotation.

use std::sync::Arc;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::{allow, yaml};
use crate::traffic::classify::{AllowRule, Candidate};
use crate::traffic::proxies::Proxies;

const MAX_BYTES: usize = 8 << 10;
const MAX_RULES: usize = 32;

/// Rules that hold for one pod alone. If one of them is bad, none holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PodRules(Option<Arc<Result<Vec<AllowRule>, String>>>);

impl PodRules {
    /// The annotation's key.
    pub const ANNOTATION: &str = "proxywatch.io/allow";

    /// Those of a pod, or of a template for pods.
    pub fn of(meta: &ObjectMeta) -> Self {
        Self::parse(
            meta.annotations.as_ref().and_then(|all| all.get(Self::ANNOTATION)).map(String::as_str),
        )
    }

    /// Those in the annotation's `text`.
    pub fn parse(text: Option<&str>) -> Self {
        let read = |text: &str| {
            ensure!(text.len() <= MAX_BYTES, "it is longer than {} KiB", MAX_BYTES >> 10);
            let rules = allow::rules_of_pod(yaml::without_aliases(text)?)?;
            ensure!(rules.len() <= MAX_RULES, "it has more than {MAX_RULES} rules");
            Ok(rules)
        };
        let ignored = |error: anyhow::Error| {
            format!("the annotation {} is ignored: {error:#}", Self::ANNOTATION)
        };
        Self(
            text.filter(|it| !it.trim().is_empty())
                .map(|text| Arc::new(read(text).map_err(ignored))),
        )
    }

    /// Why they do not hold, if they are bad.
    pub fn flaw(&self) -> Option<&str> {
        self.0.as_deref()?.as_ref().err().map(String::as_str)
    }

    /// Whether one of them covers `request` at this `time`.
    pub fn cover(&self, request: &Candidate<'_>, proxies: &Proxies, time: Timestamp) -> bool {
        let mut rules = self.0.as_deref().into_iter().flatten().flatten();
        rules.any(|rule| rule.covers(request, proxies) && !rule.has_expired(time))
    }
}
