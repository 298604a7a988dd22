//! What is known of a request that was seen at the proxy.

use crate::clients::Signs;
use crate::fix::Surroundings;
use crate::rules::diagnosis::Sender;
use crate::syntax::{Host, Protocol, Shape, Target};

/// What is known about a misrouted request.
#[derive(Clone, Copy, Debug)]
pub struct Evidence<'a> {
    /// Whose it was.
    pub sender: Sender<'a>,
    /// How it spoke to the proxy.
    pub protocol: Protocol,
    /// What it asked for.
    pub target: &'a Target,
    /// Its `User-Agent`, which is never repeated.
    pub user_agent: Option<&'a str>,
    /// The layout of its request.
    pub shape: Shape,
    /// Other names and addresses of the same destination.
    pub aliases: &'a [Host],
    /// What the cluster says of the target.
    pub around: Surroundings<'a>,
}

impl Evidence<'_> {
    pub(super) fn signs(&self) -> Signs<'_> {
        let Self { sender: Sender { process, program, .. }, user_agent, protocol, shape, .. } =
            *self;
        Signs { process, program, user_agent, protocol, shape }
    }
}
