//! The analysis that turns a request to a proxy into a finding, and the types that it shares with
//! the agent.
//!
//! An [`observation`] goes through [`decode`], [`classify`] and [`attribute`], is diagnosed, and
//! becomes a [`finding`]. [`analysis`] carries it from one stage to the next. [`audit`] asks the
//! same questions of settings, before anything is sent, and [`check`] of the files that
//! [`settings`] reads.
//!
//! This crate does no I/O and has no clock. It is private to the proxywatch workspace, and makes no
//! promise of stability.

pub mod analysis;
pub mod attribute;
pub mod audit;
pub mod bounded;
pub mod budget;
pub mod check;
pub mod classify;
pub mod cluster;
pub mod decode;
pub mod finding;
pub mod observation;
pub mod overview;
pub mod page;
pub mod proxies;
pub mod settings;
