//! How each client picks a proxy, how to recognise it, and from that, causes and fixes.
//!
//! Everything rests on one model, with an entry for each client: [`route`] asks it about one URL,
//! [`diagnose`] explains a request that was seen at the proxy, [`diagnose_bypass`] one that skipped
//! it, and [`flaws`] and [`recommend`] look ahead.
//!
//! This crate does no I/O and has no clock. It is private to the proxywatch workspace, and makes no
//! promise of stability.

mod additions;
mod amendment;
mod bypass;
mod cause;
mod change;
mod clients;
mod diagnosis;
mod environment;
mod fault_search;
mod fix;
mod flaws;
mod identify;
mod inquiry;
mod intent;
mod jvm_list;
mod list_fault;
mod listed;
mod model;
mod place;
mod printable;
mod program;
mod proxy_failure;
mod proxy_value;
mod recommend;
mod redact;
mod relay;
mod repair;
mod request;
mod route;
mod sender;
mod url;
mod wording;

pub use additions::Role;
pub use amendment::{Amendment, amend, commonest_fault};
pub use bypass::{BypassEvidence, ForeseenBypass, diagnose_bypass, foresee_bypass, why_skipped};
pub use cause::{Cause, Fault};
pub use change::Change;
pub use diagnosis::{Diagnosis, Evidence, diagnose, diagnose_without};
pub use environment::{Environment, Extent, LIST_TOO_LONG, ListBound, WANTED, may_name_proxy};
pub use flaws::{Flaw, flaws};
pub use identify::clients_in_process;
pub use jvm_list::jvm_list;
pub use listed::ListedHosts;
pub use model::{Client, Route, UnknownClient};
pub use place::{JVM_OPTIONS, OriginKind, Place, SettingOrigin, VariableSources};
pub use printable::printable;
pub use program::Program;
pub use proxy_failure::{FailureEvidence, ProxyFailure, diagnose_proxy_failure};
pub use proxy_value::NamedProxy;
pub use recommend::{DirectHosts, Recommendation, Unserved, recommend, recommend_keeping};
pub use relay::diagnose_relay;
pub use request::{Host, Protocol, Scheme, Shape, Target, is_top_level_domain};
pub use route::{Decision, route};
pub use sender::Sender;
pub use url::{InvalidUrl, Url};
