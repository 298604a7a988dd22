//! Which requests an allow rule covers, and that the index finds the rule that a search would.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proxywatch_core::traffic::attribute::Source;
use proxywatch_core::traffic::classify::{AllowRule, AllowRules, Candidate, Kind};
use proxywatch_core::traffic::proxies::Proxies;
use proxywatch_dialects::Target;

fn sender(namespace: &str, workload: &str, pod: &str) -> Source {
    Source {
        namespace: Some(namespace.into()),
        workload: workload.parse().ok(),
        pod: Some(pod.into()),
        ..Source::default()
    }
}

fn first_covering(rules: &AllowRules, request: &Candidate<'_>) -> Option<usize> {
    rules.first(request, |rule| rule.covers(request, &Proxies::default()))
}

#[test]
fn a_workload_may_be_spelled_as_kubectl_or_an_alert_does() {
    let cases = [
        (
            "Deployment/web",
            "web Deployment/web deploy/web deployment/web Deployments/web deployment.apps/web",
            true,
        ),
        ("Deployment/web", "shop/Deployment/web shop/deploy/web shop/web pod/one", true),
        (
            "Deployment/web",
            "sts/web deploy/cart mall/Deployment/web mall/web Shop/web pod/web Pod",
            false,
        ),
        ("DaemonSet/logs", "ds/logs daemonsets/logs", true),
        ("StatefulSet/db", "sts/db statefulset.apps/db", true),
        ("CronJob/backup", "cj/backup cronjob/backup", true),
        ("CronJob/backup", "job/backup", false),
        ("Rollout/web", "rollout/web rollouts.argoproj.io/web shop/Rollout/web", true),
        ("StaticPod/etcd", "etcd StaticPod/etcd staticpod/etcd shop/StaticPod/etcd", true),
        ("Pod", "Pod shop/Pod Pod/one po/one shop/pod/one", true),
        ("Pod", "one mall/Pod pod/two", false),
        ("kubelet.service", "kubelet.service", true),
    ];
    let target = Target::new(b"db", None);
    for (workload, spellings, is_covered) in cases {
        let source = sender("shop", workload, "one");
        for spelling in spellings.split(' ') {
            let rule =
                AllowRule { workloads: vec![spelling.parse().unwrap()], ..AllowRule::default() };
            let found = first_covering(
                &AllowRules::new(vec![rule]),
                &source.asking(&target, Kind::Pod, None),
            );
            assert_eq!(found.is_some(), is_covered, "{spelling} for {workload}");
        }
    }
}

#[test]
fn of_five_thousand_rules_a_request_is_tried_on_one() {
    let shapes: [fn(u16) -> AllowRule; 4] = [
        |n| AllowRule {
            targets: vec![(format!("h{n}.svc").parse().unwrap(), None)],
            ..AllowRule::default()
        },
        |n| AllowRule { targets: vec![(".svc".parse().unwrap(), Some(n))], ..AllowRule::default() },
        |n| AllowRule {
            processes: vec![format!("p{n}")],
            targets: vec![(".svc".parse().unwrap(), None)],
            ..AllowRule::default()
        },
        |n| AllowRule {
            workloads: vec![format!("deploy/w{n}").parse().unwrap()],
            namespaces: vec!["shop".into()],
            ..AllowRule::default()
        },
    ];
    let source =
        Source { process: Some("p4321".into()), ..sender("shop", "Deployment/w4321", "one") };
    let target = Target::new(b"h4321.svc", Some(4321));
    let request = source.asking(&target, Kind::Service, None);
    for shape in shapes {
        let tried = Cell::new(0);
        let found = AllowRules::new((0..5000).map(shape).collect()).first(&request, |rule| {
            tried.set(tried.get() + 1);
            rule.covers(&request, &Proxies::default())
        });
        assert_eq!((found, tried.get()), (Some(4321), 1));
    }
}

fn any_rule() -> impl Strategy<Value = AllowRule> {
    let some = |all: &'static [&'static str]| subsequence(all, 0..=2);
    let matchers = (
        some(&["curl", "konnectivity-server"]),
        some(&["shop", "mall"]),
        some(&["web", "deploy/cart", "shop/web", "pod/one"]),
        some(&["svc", "db.svc", "b.svc", "10.0.0.0/8", "10.1.2.3", "0.0.0.0/0", "fd00::/64"]),
        select(&[None, Some(80)][..]),
        subsequence(&[Kind::Pod, Kind::Service][..], 0..=1),
    );
    matchers.prop_map(|(processes, namespaces, workloads, targets, port, kinds)| AllowRule {
        processes: processes.into_iter().map(str::to_owned).collect(),
        namespaces: namespaces.into_iter().map(str::to_owned).collect(),
        workloads: workloads.iter().map(|it| it.parse().unwrap()).collect(),
        targets: targets.iter().map(|it| (it.parse().unwrap(), port)).collect(),
        kinds,
        ..AllowRule::default()
    })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn the_index_finds_the_first_rule_that_covers(
        rules in prop::collection::vec(any_rule(), 0..30),
        process in select(&["curl", "konnectivity-se", "wget"][..]),
        namespace in select(&["shop", "mall"][..]),
        workload in select(&["Deployment/web", "Deployment/cart", "Pod"][..]),
        host in select(&["db.svc", "a.db.svc", "svc", "10.1.2.3", "10.9.9.9", "fd00::1", ""][..]),
        port in select(&[None, Some(80), Some(443)][..]),
        address in select(&[None, Some("10.1.2.3")][..]),
    ) {
        let source = Source { process: Some(process.into()), ..sender(namespace, workload, "one") };
        let target = Target::new(host.as_bytes(), port);
        let address = address.map(|it| it.parse().unwrap());
        let request = Candidate { address, ..source.asking(&target, Kind::Pod, None) };
        let searched = rules.iter().position(|rule| rule.covers(&request, &Proxies::default()));
        prop_assert_eq!(first_covering(&AllowRules::new(rules), &request), searched);
    }
}
