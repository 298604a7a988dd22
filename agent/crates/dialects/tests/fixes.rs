//! What holds for every fix, on random lists and clients.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use proxywatch_dialects::{
    Cause, Client, Destination, Edit, Environment, Fix, PossibleClients, Route, Surroundings,
    TargetRole, Url, apply, flaws, why_skipped,
};

const ENTRIES: [&str; 14] = [
    "localhost",
    "127.0.0.1",
    ".svc",
    "*.svc",
    "db",
    ".corp.example",
    "*.corp.example",
    "10.96.0.0/12",
    "10.96.0.1",
    "10.244.*",
    "db.shop.svc:80",
    ".com",
    "example.com",
    "*",
];
const SEPARATORS: [&str; 9] = [",", ",", ",", ", ", ";", " ", "|", "\\,", "\u{200b},"];
const LISTS: [&str; 3] = ["no_proxy", "NO_PROXY", "-Dhttp.nonProxyHosts"];
const PROXIES: [&str; 6] = [
    "http_proxy",
    "https_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "-Dhttp.proxyHost",
    "-Dhttps.proxyHost",
];
/// Each with the range that it is in.
const INTERNAL: [(&str, Option<&str>); 5] = [
    ("10.96.0.1", Some("10.96.0.0/12")),
    ("10.244.3.4", Some("10.244.0.0/16")),
    ("db.shop.svc", None),
    ("db", None),
    ("127.0.0.1", None),
];

/// The entries that a list was made of, and its text.
type WrittenList = (Vec<&'static str>, String);
type Variables = BTreeMap<String, String>;

#[derive(Debug)]
struct Case {
    client: Client,
    lists: [Option<WrittenList>; 3],
    internal: (&'static str, Option<&'static str>),
}

fn cases() -> impl Strategy<Value = Case> {
    let list = || {
        let entries = subsequence(&ENTRIES[..], 0..6).prop_shuffle();
        let written = (entries, select(&SEPARATORS[..]), select(&["", "", "", "\"", "'"][..]));
        proptest::option::of(written.prop_map(|(entries, between, quote)| {
            let text = format!("{quote}{}{quote}", entries.join(between));
            (entries, text)
        }))
    };
    let clients = select(Client::all().filter(|it| it.reads_list()).collect::<Vec<_>>());
    (clients, [list(), list(), list()], select(&INTERNAL[..]))
        .prop_map(|(client, lists, internal)| Case { client, lists, internal })
}

fn environment(variables: &Variables) -> Environment {
    Environment::new(variables.iter().map(|(name, value)| format!("{name}={value}")), true)
}

impl Case {
    fn variables(&self) -> Variables {
        let proxies =
            PROXIES.map(|name| (name, if name.starts_with('-') { "p" } else { "http://p:1" }));
        let lists =
            LISTS.iter().zip(&self.lists).filter_map(|(name, it)| Some((*name, &*it.as_ref()?.1)));
        proxies.into_iter().chain(lists).map(|(name, value)| (name.into(), value.into())).collect()
    }

    /// The settings after `fix`, which must lose no entry, and must change nothing when made again.
    fn after(&self, fix: &Fix) -> Environment {
        let mut variables = self.variables();
        let values =
            apply(&fix.edits, &environment(&variables)).expect("plain entries can be written");
        variables.extend(values.iter().map(|it| (it.variable.clone(), it.value.to_string())));
        let mended = environment(&variables);
        assert_eq!(apply(&fix.edits, &mended).as_ref(), Some(&values), "a second time");

        for change in values {
            let place = LISTS.iter().position(|name| *name == change.variable);
            let before = place.and_then(|at| self.lists[at].as_ref()).map_or(&[][..], |it| &it.0);
            let now: BTreeSet<_> = change.value.split([',', '|']).collect();
            for &entry in before.iter().filter(|entry| !now.contains(*entry)) {
                let removal =
                    Edit::Remove { variable: change.variable.clone(), entry: entry.into() };
                assert!(fix.edits.contains(&removal), "{entry} is lost from {change:?} by {fix:?}");
            }
            assert!(before.contains(&"*") || !now.contains("*"), "{change:?} gains a *");
        }
        mended
    }
}

/// Runs `check` on the same cases each time. It says whether a case had the problem, as many must.
fn for_all(check: impl Fn(&Case) -> bool) {
    const CASES: u32 = 3000;
    let config = Config {
        cases: CASES,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let had_problem = std::cell::Cell::new(0);
    let count = |case| {
        had_problem.set(had_problem.get() + u32::from(check(&case)));
        Ok(())
    };
    TestRunner::new(config).run(&cases(), count).unwrap();
    assert!(had_problem.get() > CASES / 20, "only {} cases had the problem", had_problem.get());
}

#[test]
fn the_fix_for_a_misroute_sends_the_request_direct() {
    for_all(|case| {
        let (present, (host, range)) = (environment(&case.variables()), case.internal);
        let urls = &[Url::new(false, host, None)];
        let range = range.map(|range| range.parse().unwrap());
        let around = Surroundings { role: TargetRole::Other, range, domain: "cluster.local" };
        let clients = PossibleClients::exactly(&present, vec![case.client]);
        let Some(found) = clients.misroute(Destination { urls, around, stands_for: None }) else {
            assert_ne!(case.client.route(&present, &urls[0]), Route::Proxy);
            return false;
        };
        let fix = &found.diagnosis.fix;
        // fabric8 reads no further than an entry with a `*`, which only a person may move.
        let has_star = present.list_entries().any(|entry| entry.contains('*'));
        if case.client.name() == "java-fabric8" && has_star && fix.edits.is_empty() {
            assert!(fix.remarks[0].starts_with("Put the host first"), "{fix:?}");
            return false;
        }
        assert_eq!(case.client.route(&case.after(fix), &urls[0]), Route::Direct, "{fix:?}");
        true
    });
}

#[test]
fn the_fix_for_a_bypass_sends_the_request_to_the_proxy() {
    for_all(|case| {
        let (present, url) =
            (environment(&case.variables()), Url::new(false, "www.example.com", None));
        let Some(found) = why_skipped(case.client, &present, &url, "localhost,.svc") else {
            return false;
        };
        let after = case.after(&found.fix);
        let route = case.client.route(&after, &url);
        // An entry that may be a company's own is left to a person.
        let keeps_entry = after.list_entries().any(|entry| entry.contains("example.com"))
            && found.summary.contains("covers www.example.com");
        assert!(route != Route::Direct || keeps_entry, "{found:?}");
        true
    });
}

#[test]
fn the_merged_fixes_for_all_flaws_leave_no_list_malformed() {
    for_all(|case| {
        let (found, mut fix) = (flaws(&environment(&case.variables())), Fix::default());
        for flaw in &found {
            fix.merge(&flaw.fix);
        }
        let left = flaws(&case.after(&fix));
        assert!(
            left.iter().all(|it| it.cause != Cause::MalformedList && it.fix.edits.is_empty()),
            "{left:?}"
        );
        !found.is_empty()
    });
}
