//! The names that DNS has lately given addresses for. A cgroup learns only of its own lookups.

use std::net::IpAddr;
use std::sync::Arc;

use crate::bounded::BoundedLru;
use crate::traffic::classify::is_public;
use crate::traffic::decode::DnsAnswer;
use crate::traffic::observation::ConnectionOrigin;

const MAX_ADDRESSES: usize = 8192;
const MAX_BYTES: usize = 512 << 10;

#[derive(Debug)]
pub(super) struct ResolvedNames(BoundedLru<(Option<u64>, IpAddr), Arc<str>>);

impl Default for ResolvedNames {
    fn default() -> Self {
        Self(BoundedLru::new(MAX_ADDRESSES, MAX_BYTES))
    }
}

impl ResolvedNames {
    pub fn learn(&mut self, cgroup: Option<u64>, answer: DnsAnswer) {
        let name = Arc::<str>::from(answer.name);
        for address in answer.addresses {
            self.0.cache((cgroup, address), Arc::clone(&name), name.len());
        }
    }

    /// The name that the client last got its server's address for.
    pub fn of(&self, origin: &ConnectionOrigin) -> Option<&str> {
        self.0.peek(&(origin.cgroup, origin.server.ip())).map(|name| &**name)
    }

    /// Whether that name also has a private address, which the client may go on to use.
    pub fn has_private_twin(&self, origin: &ConnectionOrigin) -> bool {
        let Some(name) = self.of(origin) else { return false };
        self.0.entries().any(|(&(cgroup, address), other)| {
            cgroup == origin.cgroup && !is_public(address) && **other == *name
        })
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::{DnsAnswer, MAX_ADDRESSES, MAX_BYTES, ResolvedNames};

    #[test]
    fn the_table_is_bounded_in_entries_and_in_bytes() {
        for (length, kept) in [(8, MAX_ADDRESSES), (253, MAX_BYTES / 253)] {
            let mut names = ResolvedNames::default();
            for address in 0..10_000 {
                let addresses = vec![Ipv4Addr::from_bits(address).into()];
                names.learn(None, DnsAnswer { name: "a".repeat(length), addresses });
            }
            assert_eq!(names.0.count(), kept);
        }
    }
}
