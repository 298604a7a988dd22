//! Writes a list of `no_proxy`'s kind in the syntax of the JVM's `http.nonProxyHosts`.

use std::net::IpAddr;

use foldhash::HashSet;
use ipnet::{IpNet, Ipv4Net};

use super::list;

/// The entries of `list` as patterns between bars. An IPv6 range has no such form and is left out.
pub fn jvm_list(list: &str) -> String {
    let mut seen = HashSet::default();
    let mut all: Vec<_> = list::entries(list).flat_map(patterns).collect();
    all.retain(|pattern| seen.insert(pattern.clone()));
    all.join("|")
}

fn patterns(entry: &str) -> Vec<String> {
    match (entry.parse::<IpNet>(), entry.parse::<IpAddr>()) {
        (Ok(IpNet::V4(range)), _) => by_whole_octets(range),
        (Ok(IpNet::V6(_)), _) => Vec::new(),
        (_, Ok(IpAddr::V6(address))) => vec![format!("[{address}]")],
        (_, Ok(IpAddr::V4(_))) => vec![entry.to_owned()],
        _ if entry.starts_with('.') => vec![format!("*{entry}")],
        _ if entry.contains('.') && !entry.contains('*') => {
            vec![entry.to_owned(), format!("*.{entry}")]
        }
        _ => vec![entry.to_owned()],
    }
}

/// A pattern can leave out only whole octets, so a range takes up to 128 of them.
fn by_whole_octets(range: Ipv4Net) -> Vec<String> {
    let octets = range.prefix_len().div_ceil(8);
    let pattern = |part: Ipv4Net| {
        let known =
            part.network().octets().into_iter().take(octets.into()).map(|it| it.to_string());
        known.chain((octets < 4).then(|| "*".to_owned())).collect::<Vec<_>>().join(".")
    };
    range.subnets(octets * 8).into_iter().flatten().map(pattern).collect()
}

#[cfg(test)]
mod tests {
    use super::jvm_list;

    #[test]
    fn every_kind_of_entry_keeps_its_meaning() {
        for (list, want) in [
            ("localhost, 127.0.0.1,::1", "localhost|127.0.0.1|[::1]"),
            (".svc,corp.example,*.corp.example", "*.svc|corp.example|*.corp.example"),
            ("10.0.0.0/8,10.96.0.0/15,fd00::/64", "10.*|10.96.*|10.97.*"),
            ("192.168.1.4/31", "192.168.1.4|192.168.1.5"),
        ] {
            assert_eq!(jvm_list(list), want);
        }
    }
}
