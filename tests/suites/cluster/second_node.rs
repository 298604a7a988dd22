//! Gives the lab a second node, or cuts its kubelets off, for as long as a guard lives.

use anyhow::Result;
use rig::eventually;

use crate::lab::Lab;

pub const SECOND_NODE: &str = "lab-node-2";

/// The second node. It leaves when this is dropped.
#[must_use]
pub struct SecondNode<'a>(&'a Lab);

/// The API server cannot reach the kubelets until this is dropped.
#[must_use]
pub struct CutOff<'a>(&'a Lab);

impl Lab {
    /// Adds the second node, and waits until it and the agent's pod on it are Ready.
    ///
    /// [`crate::agent::Agent`] expects one pod, so deploy the agent before this.
    pub fn join(&self) -> Result<SecondNode<'_>> {
        self.run(&["join"])?;
        let node = SecondNode(self);
        let pods = format!("pods -n proxywatch --field-selector spec.nodeName={SECOND_NODE}");
        // kubectl fails at once while the DaemonSet has made no pod.
        eventually(|| self.kubectl(&format!("wait --for condition=Ready --timeout 5s {pods}")))?;
        Ok(node)
    }

    /// Refuses the API server's connections to the kubelets of both nodes.
    pub fn cut_off_kubelets(&self) -> Result<CutOff<'_>> {
        self.run(&["cut-off"])?;
        Ok(CutOff(self))
    }
}

impl Drop for SecondNode<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.0.run(&["leave"]) {
            eprintln!("the second node could not leave: {error:#}");
        }
    }
}

impl Drop for CutOff<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.0.run(&["reconnect"]) {
            eprintln!("the kubelets are still cut off: {error:#}");
        }
    }
}
