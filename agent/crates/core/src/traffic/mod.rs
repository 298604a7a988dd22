//! Turns what a back end saw into findings.
//!
//! An [`observation`] goes through [`decode`], [`classify`] and [`attribute`], is diagnosed, and
//! becomes a [`finding`]. [`analysis`] carries it from one stage to the next.

pub mod analysis;
pub mod attribute;
pub mod classify;
pub mod decode;
mod faults;
pub mod finding;
mod knowledge;
pub mod observation;
mod processes;
pub mod proxies;
