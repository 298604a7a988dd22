//! Every modelled client. Each is one entry, which says how it is recognised and how each range of
//! its versions chooses a proxy.

mod aria2;
mod client;
mod curl;
mod dotnet;
mod fluent_bit;
mod go;
mod identify;
mod java;
mod node;
mod perl;
mod program;
mod python;
mod ruby;
mod rust;
mod table;
mod usual;
mod wget;

pub use client::Client;
pub use identify::ClientSet;
pub(crate) use identify::{Basis, Fitting, Signs};
pub use program::Program;
