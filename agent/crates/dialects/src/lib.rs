//! How each client picks a proxy, how to recognise it, and from that, causes and fixes.
//!
//! `syntax` reads hosts, lists and settings. `model` has the terms in which `clients` describes
//! each client. `rules` turn settings, and what was done with them, into a [`Diagnosis`], whose
//! [`Fix`] is a set of edits. Each of these modules uses only the ones before it, and `fix`.
//!
//! This crate does no I/O and has no clock. It is private to the proxywatch workspace, and makes no
//! promise of stability.

mod clients;
mod fix;
mod model;
mod rules;
mod syntax;
mod wording;

pub use clients::{Client, ClientSet, Program};
pub use fix::{
    Change, Difference, Edit, Fix, Surroundings, TargetRole, apply, is_made, sentences,
    take_differences,
};
pub use model::Route;
pub use rules::{
    BypassEvidence, Cause, Decision, Destination, Diagnosis, DirectHosts, Evidence,
    FailureEvidence, Fault, ForeseenMisroute, PossibleClients, ProxyFailure, Recommendation,
    RejectionEvidence, RejectionSign, Sender, Unserved, diagnose, diagnose_bypass,
    diagnose_proxy_failure, diagnose_rejection, diagnose_relay, fatal_url, flaws, foresee_bypass,
    over_ssh, recommend, route, why_skipped,
};
pub use syntax::entry::{is_listable, is_public_suffix, is_too_broad};
pub use syntax::{
    AuthSchemes, BOTH_CASES, Environment, Extent, Host, InvalidUrl, LIST_TOO_LONG, ListBound,
    ListFlaw, ListedHosts, NamedProxy, Protocol, SSH_PORT, Scheme, Shape, Target, Url, Value,
    WANTED, domains_of, is_list, is_property, is_proxy_setting, is_top_level_domain, jvm_list,
    may_name_proxy, names_proxy,
};
pub use wording::printable;
