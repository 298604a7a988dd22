//! A set of address ranges whose lookups stay fast however many there are.

use std::net::IpAddr;

use ipnet::IpNet;

#[derive(Clone, Debug, Default)]
pub(super) struct Ranges(Vec<IpNet>);

impl Ranges {
    pub fn contains(&self, address: IpAddr) -> bool {
        self.around(address).is_some()
    }

    /// All of them, with those that touch joined.
    pub fn all(&self) -> &[IpNet] {
        &self.0
    }

    /// The widest range that holds `address`.
    pub fn around(&self, address: IpAddr) -> Option<IpNet> {
        let after = self.0.partition_point(|range| range.network() <= address);
        self.0[..after].last().copied().filter(|range| range.contains(&address))
    }
}

impl FromIterator<IpNet> for Ranges {
    fn from_iter<I: IntoIterator<Item = IpNet>>(ranges: I) -> Self {
        // Aggregated ranges are sorted and do not overlap.
        Self(IpNet::aggregate(&ranges.into_iter().collect()))
    }
}
