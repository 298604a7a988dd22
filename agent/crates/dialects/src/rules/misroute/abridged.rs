//! Takes out of long lists the entries that cannot bear on one host. A diagnosis tries each entry
//! on many clients, several times, and most of a company's list is about other hosts.

use std::net::{IpAddr, Ipv4Addr};

use foldhash::HashSet;
use ipnet::IpNet;

use crate::syntax::entry::{range, split_last_colon};
use crate::syntax::names::BOTH_CASES;
use crate::syntax::{Environment, Url, list};

/// Every way to write one host, in lower case, and the addresses among those.
struct Spellings {
    texts: Vec<String>,
    addresses: Vec<IpAddr>,
}

impl Spellings {
    fn new(url: &Url, aliases: &[String]) -> Self {
        let given = [&url.host].into_iter().chain(aliases).map(|it| it.to_ascii_lowercase());
        let texts: Vec<_> = given.chain(url.address.map(|it| it.to_string())).collect();
        let addresses = texts.iter().filter_map(|it| it.parse::<IpAddr>().ok());
        Self { addresses: addresses.map(|it| it.to_canonical()).collect(), texts }
    }

    /// Whether `entry` is a name, an address or a range that every client accepts, and that neither
    /// a client nor a person could connect with this host.
    fn is_bystander(&self, entry: &str) -> bool {
        let (place, port) = split_last_colon(entry);
        let name = place.trim_matches('.');
        let stem = if is_ordinary_name(name) {
            name
        } else if self.is_other_network(place) {
            place.split('/').next().unwrap_or(place)
        } else {
            return false;
        };
        port.is_none_or(|port| u16::try_from(port).is_ok())
            && !self.texts.iter().any(|it| it.contains(stem) || stem.starts_with(it.as_str()))
    }

    fn is_other_network(&self, place: &str) -> bool {
        let one = || place.parse::<Ipv4Addr>().ok().map(|it| IpNet::from(IpAddr::V4(it)));
        range(place, false).or_else(one).is_some_and(|network| {
            let first = network.addr();
            first.is_ipv4()
                && !(first.is_loopback() || first.is_unspecified())
                && !self.addresses.iter().any(|address| network.contains(address))
        })
    }
}

fn is_ordinary_name(name: &str) -> bool {
    name.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
        && name.bytes().any(|b| b.is_ascii_lowercase())
        && !name.contains("..")
        && name != "localhost"
}

/// `environment` with shorter lists, which give the same diagnosis for `url` and its `aliases`.
pub(super) fn abridged(environment: &Environment, url: &Url, aliases: &[String]) -> Environment {
    let spellings = Spellings::new(url, aliases);
    let cases = environment.cases_of(BOTH_CASES[0]);
    let mut values: Vec<_> =
        cases.iter().map(|it| &*it.value).filter(|it| !it.is_empty()).collect();
    values.dedup();
    // An entry goes from every letter case or from none, so that they differ just as before.
    let spare = values.iter().map(|value| spare_entries(value, &spellings));
    let spare = spare.reduce(|common, own| &common & &own).unwrap_or_default();
    cases.iter().fold(environment.clone(), |shorter, list| {
        let pieces = list.value.split(',').filter(|it| !spare.contains(it.trim_start_matches(' ')));
        shorter.with(&list.name, &pieces.collect::<Vec<_>>().join(","))
    })
}

/// The bystanders that `value` can lose and still have all its flaws.
fn spare_entries<'a>(value: &'a str, spellings: &Spellings) -> HashSet<&'a str> {
    let pieces: Vec<_> = value.split(',').collect();
    let first_spaced = pieces.iter().skip(1).position(|it| it.starts_with(' ')).map(|at| at + 1);
    let mut spare = HashSet::with_capacity_and_hasher(pieces.len(), <_>::default());
    let mut kept = Vec::new();
    for (at, piece) in pieces.iter().enumerate() {
        let entry = piece.trim_start_matches(' ');
        let shows_form = at == 0 || at + 1 == pieces.len() || Some(at) == first_spaced;
        if !shows_form && spellings.is_bystander(entry) {
            spare.insert(entry);
        } else {
            kept.extend(list::entries(piece));
        }
    }
    for entry in kept {
        spare.remove(entry);
    }
    spare
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::super::evidence::Evidence;
    use super::super::inquiry::Inquiry;
    use super::super::list_fault::spellings;
    use super::{Environment, Url, abridged};
    use crate::{
        ClientSet, Host, Program, Protocol, Sender, Shape, Surroundings, Target, TargetRole,
    };

    const HOSTS: &str = "db db.shop db.shop.svc db.shop.svc.cluster.local. Git.corp.example \
        localhost 127.0.0.1 10.96.0.1 110.96.0.10 [fd00::abc] [::ffff:a60:1]";
    const ENTRIES: &str = "a,b,c.example,.d.example,e.example.,f:80,f:99999,192.168.0.0/16,\
        192.168.1.1,192.168.1.1:443,db,b.shop,shop,.svc,svc.,db.shop.svc.cluster.local,db.other,\
        .cluster.local,cluster..local,corp.example,*.corp.example,*.x.example,p.example,GIT.corp.example,\
        git.corp.example:443,localhost,localhost.,127.0.0.2,0.0.0.0,0.0.0.0/0,10.0.0.0/8,10.96.0.1,\
        10.96.0.1/0,0.96.0.1,10.96.,abc,::1,fd00::/64,*,,a_b,\"a\",a b,a;b,a|b,a\\,$(X),http://a";
    const AGENTS: [&str; 6] =
        ["", "Go-http-client/1.1", "curl/7.81.0", "Wget/1.21", "Ruby", "node"];

    fn list() -> impl Strategy<Value = String> {
        let entry = select(ENTRIES.split(',').collect::<Vec<_>>());
        let bystander = select(ENTRIES.split(',').take(10).collect::<Vec<_>>());
        let piece = (prop_oneof![9 => Just(""), 1 => Just(" ")], prop_oneof![entry, bystander]);
        let pieces =
            prop::collection::vec(piece.prop_map(|(space, it)| format!("{space}{it}")), 0..9);
        pieces.prop_map(|pieces| pieces.join(","))
    }

    proptest! {
        #[test]
        fn the_diagnosis_is_that_of_the_whole_lists(
            lower in list(),
            upper in prop::option::of(list()),
            host in select(HOSTS.split_whitespace().collect::<Vec<_>>()),
            user_agent in select(&AGENTS[..]),
        ) {
            let upper = upper.as_ref().unwrap_or(&lower);
            let settings = [format!("no_proxy={lower}"), format!("NO_PROXY={upper}")];
            let whole = Environment::whole(settings.into_iter().chain(["https_proxy=http://p".into()]));
            let (target, program) = (Target::parse(format!("{host}:443").as_bytes()), Program::default());
            let evidence = Evidence {
                sender: Sender { environment: None, program: &program, process: None },
                protocol: Protocol::HttpConnect,
                target: &target,
                user_agent: Some(user_agent).filter(|it| !it.is_empty()),
                shape: Shape::default(),
                aliases: &[Host::parse("10.96.0.1"), Host::parse("db.shop.svc")],
                around: Surroundings { role: TargetRole::Service, range: None, domain: "cluster.local" },
            };
            let url = Url::new(true, &target.spelling, target.port);
            let shorter = abridged(&whole, &url, &spellings(&url, evidence.aliases, "cluster.local"));
            let model = ClientSet::default();
            let fitting = model.fitting(evidence.signs());
            let diagnose = |settings| Inquiry::new(&evidence, settings, &model, &fitting).conclude();
            prop_assert_eq!(diagnose(&shorter), diagnose(&whole));
        }
    }

    #[test]
    fn only_the_ends_of_a_list_and_what_may_matter_are_left() {
        let whole = Environment::whole(["NO_PROXY=a,b.example,.svc,10.0.0.0/8, c, d:80,*.e,f"]);
        let shorter = abridged(&whole, &Url::new(true, "kiwi.svc", None), &[]);
        assert_eq!(shorter.text_of("NO_PROXY"), "a,.svc, c,*.e,f");
    }
}
