//! Finds cluster-internal traffic that is sent to an HTTP or SOCKS proxy.
//!
//! This is the agent's I/O and wiring: [`capture`] and [`discovery`] feed the analysis in
//! `proxywatch-core`, whose findings the [`ledger`] keeps, [`export`] tells and [`store`] puts
//! in the cluster.
//!
//! This library is private to the workspace: it serves the `proxywatch` binary and its tests, and
//! makes no promise of stability.

#![cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only the agent uses some of it"))]

pub mod capture;
pub mod cli;
pub mod commands;
pub mod config;
pub mod discovery;
pub mod export;
pub mod ledger;
pub mod store;
