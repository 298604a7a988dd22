//! Derives causes and fixes from the model, for a fault that was seen and for one that is foreseen.

mod bypass;
mod cause;
mod certificate;
mod diagnosis;
mod misroute;
mod proxy_failure;
mod recommend;
mod setting;

pub use bypass::{BypassEvidence, diagnose_bypass, foresee_bypass, over_ssh, why_skipped};
pub use cause::{Cause, Fault};
pub use certificate::{RejectionEvidence, RejectionSign, diagnose_rejection};
pub use diagnosis::{Diagnosis, Sender};
pub use misroute::{
    Decision, Destination, Evidence, ForeseenMisroute, PossibleClients, diagnose, diagnose_relay,
    route,
};
pub use proxy_failure::{FailureEvidence, ProxyFailure, diagnose_proxy_failure};
pub use recommend::{DirectHosts, Recommendation, Unserved, recommend};
pub use setting::{fatal_url, flaws};
