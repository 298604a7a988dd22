//! Runs the stand-in API server on the rig's node.

use std::net::TcpListener;
use std::path::PathBuf;

use anyhow::Result;
use stand_in_api::{Content, kubeconfig};
pub use stand_in_api::{Lists, Objects};

use crate::Rig;
use crate::stand_in::listen;

/// A listening API server. It stops accepting on drop.
pub struct ApiServer {
    /// A file that leads to it.
    pub kubeconfig: PathBuf,
    listener: TcpListener,
}

impl ApiServer {
    /// One that has these lists by their paths. Every other list is empty.
    pub fn start(rig: &Rig, lists: Lists) -> Result<Self> {
        Self::with_objects(rig, lists, Objects::new())
    }

    /// The same, with objects that are read one by one.
    pub fn with_objects(rig: &Rig, lists: Lists, objects: Objects) -> Result<Self> {
        let listener = listen(&rig.node, "127.0.0.1:0")?;
        let server = format!("http://{}", listener.local_addr()?);
        // An agent that counts a thousand nodes waits minutes for its turn.
        let content = Content { lists, objects, hides_totals: true, ..Content::default() };
        content.serve_on(listener.try_clone()?);
        Ok(Self { kubeconfig: rig.file("kubeconfig", kubeconfig(&server))?, listener })
    }
}

impl Drop for ApiServer {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
    }
}
