//! Hosts that mean the same in every cluster.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use proxywatch_dialects::Host;

use super::pattern::below;

const LOOPBACK_NAMES: [&str; 7] = [
    "",
    "localhost",
    "localhost.localdomain",
    "localhost4",
    "localhost6",
    "ip6-localhost",
    "ip6-loopback",
];

const METADATA_NAMES: [&str; 6] = [
    "metadata",
    "metadata.google.internal",
    "metadata.goog",
    "metadata.tencentyun.com",
    "instance-data",
    "instance-data.ec2.internal",
];

/// Metadata services outside the link-local ranges.
const METADATA_ADDRESSES: [IpAddr; 7] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)), // Alibaba Cloud
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),   // Azure
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)), // EC2
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23)), // EKS Pod Identity
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x253)), // EC2's DNS
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x123)), // EC2's time service
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)), // Compute Engine
];

pub(crate) fn is_loopback(host: &Host) -> bool {
    match host {
        Host::Address(address) => address.is_loopback() || address.is_unspecified(),
        Host::Name(name) => LOOPBACK_NAMES.contains(&&**name) || below(name, "localhost").is_some(),
        Host::Unix => false,
    }
}

pub(super) fn is_link_local(host: &Host) -> bool {
    match host {
        Host::Address(address) if METADATA_ADDRESSES.contains(address) => true,
        Host::Address(IpAddr::V4(address)) => address.is_link_local(),
        Host::Address(IpAddr::V6(address)) => address.is_unicast_link_local(),
        Host::Name(name) => {
            // Outside its first region, EC2 puts the region in the name.
            let is_regional =
                name.starts_with("instance-data.") && name.ends_with(".compute.internal");
            is_regional || METADATA_NAMES.contains(&&**name)
        }
        Host::Unix => false,
    }
}

/// Whether `address` may be on the Internet. The ranges kept for documentation count, and those
/// that companies and clouds use inside do not.
pub(crate) fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => {
            // Carrier-grade NAT, benchmarking, and everything from multicast up.
            let is_reserved = matches!(
                address.octets(),
                [0 | 224.., ..] | [100, 64..128, ..] | [198, 18 | 19, ..]
            );
            !(is_reserved
                || address.is_private()
                || address.is_loopback()
                || address.is_link_local())
        }
        IpAddr::V6(address) => matches!(address.segments()[0], 0x64 | 0x2000..0x4000),
    }
}
