//! Says from its settings alone whether a process would skip its proxy.

use serde::Serialize;

use super::{BypassEvidence, BypassInquiry, Familiarity, USUAL_LIST, suspects};
use crate::cause::Cause;
use crate::change::Change;
use crate::environment::{Environment, ProxySetting};
use crate::place::Place;
use crate::program::Program;
use crate::sender::Sender;
use crate::url::Url;

/// Stands for any host outside. Only an entry that is far too broad covers it.
const EXTERNAL_HOST: &str = "any-external-host.com";

/// External requests that would not go to the proxy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ForeseenBypass {
    /// `http` or `https`.
    pub scheme: &'static str,
    /// The kind of fault.
    pub cause: Cause,
    /// False if it depends on the client, or may be meant.
    pub likely: bool,
    /// The fault, in one sentence.
    pub summary: String,
    /// What to change.
    pub fix: String,
    /// The fix as new values, all of which are to be set.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
}

/// Why a process of this name would skip the proxy that `environment` names, if it would.
pub fn foresee_bypass(environment: &Environment, process: Option<&str>) -> Option<ForeseenBypass> {
    let (program, place) = (&Program::default(), &Place::Unknown);
    let sender = Sender { environment: Some(environment), process, program, place };
    let (suspects, familiarity) = suspects(&sender);
    // Whoever gives properties to a program has a JVM, whatever starts it.
    let is_hidden_jvm = familiarity == Familiarity::Stranger
        && environment.proxies().any(ProxySetting::is_property);
    if !environment.is_complete() || !environment.names_proxy() || is_hidden_jvm {
        return None;
    }
    let evidence = &BypassEvidence {
        sender,
        host: EXTERNAL_HOST,
        port: None,
        node_proxy: None,
        cluster_list: USUAL_LIST,
    };
    let ask = |secure| {
        let url = Url::new(secure, EXTERNAL_HOST, None);
        let (scheme, variable) = (url.scheme(), format!("{}_proxy", url.scheme()));
        let is_wanted = environment.proxies().any(|it| it.name.eq_ignore_ascii_case(&variable));
        // Many need no plain HTTP, and so name no proxy for it.
        if !secure && !is_wanted {
            return None;
        }
        let suspects = suspects.clone();
        let found =
            BypassInquiry { evidence, environment, suspects, familiarity, url }.by_settings()?;
        Some(ForeseenBypass {
            scheme,
            cause: found.cause,
            likely: found.certain && is_wanted && found.cause != Cause::ListTooBroad,
            summary: found.summary,
            fix: found.fix?,
            changes: found.changes,
        })
    };
    [true, false].into_iter().filter_map(ask).min_by_key(|bypass| !bypass.likely)
}
