//! Everything between what proxywatch reads and what it writes.
//!
//! [`traffic`] turns what a back end saw into findings. [`files`] and [`cluster`] give subjects, on
//! which [`predict`] runs every rule. Both ways lead to a [`diagnostic`], and those are grouped by
//! the thing to edit. [`report`] joins predictions with the findings that agents have [`stored`], and [`render`] has the one
//! layout for each format.
//!
//! This crate does no I/O and has no clock. It is private to the proxywatch workspace, and makes no
//! promise of stability.

pub mod bounded;
pub mod budget;
pub mod cluster;
pub mod config;
pub mod diagnostic;
pub mod files;
pub mod keepers;
mod paths;
pub mod predict;
pub mod render;
pub mod report;
mod shell;
pub mod stored;
pub mod traffic;
