//! Shows that the chart refuses the values that would stop the agent, and no others.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use xshell::{Shell, cmd};

use super::template;
use crate::build;

/// A value of the chart, with texts that are good and bad for it. Spaces separate them.
struct Samples {
    chart_key: &'static str,
    config_key: &'static str,
    good: &'static str,
    bad: &'static str,
}

const SAMPLES: [Samples; 7] = [
    Samples {
        chart_key: "proxy",
        config_key: "proxy",
        good: "3128 :3128 *:3128 065535 10.0.0.1:80 Egress_1.Test.:3128 a.test:1,b.test:2 \
               [fd00::1]:3128 [::ffff:10.0.0.1]:80 [fe80::1%eth0]:1 [10.0.0.1]:1 fd00::1:10250 \
               http://egress HTTPS://egress/path?query socks5h://egress http://egress:/ \
               other://egress:1 egress:3128/ http://[fd00::1] http://fd00::1 dns:///egress:1 \
               http://me:p@ss@egress",
        bad: "egress 10.0.0.1 [fd00::1] fd00::1 fd00::1:3128 egress: egress:http egress:0 \
              egress:65536 0 70000 http:// other://egress http://egress:99999 10.0.0.256:1 a;b:1 \
              a..b:1 3128,egress me:secret@egress [fd00:::1]:1 $(PROXY)",
    },
    Samples {
        chart_key: "serviceCIDR",
        config_key: "service-cidr",
        good: "10.96.0.0/12 10.96.0.1 0.0.0.0/0 10.0.0.1/32,fd00::/128 ::/0 ::ffff:10.46.0.0/112 \
               1:2:3:4:5:6:7:8/64 10.0.0.0/08",
        bad: "10.96.0.0/33 10.96.0/12 10.256.0.0/16 10.0.0.0/ 10.0.0.0/8/8 fd00::/129 fd00:/8 \
              1::2::3/64 1:2:3:4:5:6:7/64 12345::/16 face 010.0.0.0/8 10.0.0.0/008",
    },
    Samples { chart_key: "podCIDR", config_key: "pod-cidr", good: "10.0.0.0/8", bad: "10/8" },
    Samples { chart_key: "nodeCIDR", config_key: "node-cidr", good: "10.0.0.0/8", bad: "10/8" },
    Samples {
        chart_key: "apiServer",
        config_key: "api-server",
        good: "api.test api.test:6443 https://api.test/ 10.0.0.1 fd00::1 [fd00::1]:6443",
        bad: "api.test:0 api.test: api.test:https 6443 10.0.0 https:// *.test /run/api.sock",
    },
    Samples {
        chart_key: "internal",
        config_key: "internal",
        good: "corp.test .corp.test. *.corp.test *corp.test 10.0.0.0/8 10.0.0.1 [fd00::]/8",
        bad: "* 10.* 10.0.0.256 corp.test:443 https://corp.test a.*.test a;b",
    },
    Samples {
        chart_key: "clusterDomain",
        config_key: "cluster-domain",
        good: "cluster.local .Cluster.Local.",
        bad: ". a..b a,b *.local",
    },
];

pub(super) fn the_chart_refuses_just_what_the_agent_refuses(sh: &Shell) -> Result<()> {
    let mut cases = Vec::new();
    for Samples { chart_key, config_key, good, bad } in SAMPLES {
        for (texts, is_good) in [(good, true), (bad, false)] {
            let case = |text| (chart_key, config_key, json!(text), is_good);
            cases.extend(texts.split(' ').map(case));
        }
    }
    cases.extend([
        ("proxy", "proxy", json!([3128, "a.test:1 b.test:2\n"]), true),
        ("proxy", "proxy", json!([3128, "egress"]), false),
        ("maxNodes", "max-nodes", json!(u32::MAX), true),
        ("maxNodes", "max-nodes", json!(u64::from(u32::MAX) + 1), false),
    ]);
    cases.extend(allow_rules().map(|(rule, is_good)| ("allow", "allow", json!([rule]), is_good)));

    let agent = build::agent_under_test(sh)?;
    let mut wrong = Vec::new();
    for (chart_key, config_key, value, is_good) in cases {
        // `check` reads every setting as `run` does, and needs neither privileges nor a network.
        let check = cmd!(sh, "{agent} check --no-proxy localhost --config /dev/stdin");
        let checked =
            check.stdin(json!({config_key: value}).to_string()).ignore_status().output()?;
        if matches!(checked.status.code(), Some(0 | 1)) != is_good {
            wrong.push(format!("the agent is wrong about {config_key}: {value}"));
        }
        match refusal(sh, &json!({chart_key: value}))? {
            None if is_good => {}
            Some(error) if !is_good && error.contains(chart_key) && !error.contains("secret") => {}
            error => {
                wrong.push(format!("the chart is wrong about {chart_key}: {value}: {error:?}"));
            }
        }
    }
    ensure!(wrong.is_empty(), wrong.join("\n"));
    Ok(())
}

/// Rules, each with whether it is good.
fn allow_rules() -> impl Iterator<Item = (Value, bool)> {
    let rules = [
        (
            json!({"target": ["*.svc", "10.0.0.0/8", "db:5432", "*.db:1", "https://me:p@db/a"]}),
            true,
        ),
        (json!({"proxy": [3128, "10.0.0.1:1"], "expires": "2028-02-29"}), true),
        (json!({"source": {"process": "Web Content"}}), true),
        (json!({"fault": ["bypass", "proxy_failure"]}), true),
        (json!({"fault": "misroute", "kind": "node"}), true),
        (json!({"fault": ["bypass", "misroute"]}), false),
        (json!({"target": "10.0.0.0/33"}), false),
        (json!({"target": "me:secret@db:port"}), false),
        (json!({"target": "*"}), false),
        (json!({"target": ","}), false),
        (json!({"source": {"namespace": " "}}), false),
        (json!({"proxy": "egress"}), false),
        (json!({"kind": "node", "expires": "2027-02-29"}), false),
        (json!({"kind": "node", "reason": " "}), false),
    ];
    rules.into_iter().map(|(mut rule, is_good)| {
        if rule["reason"].is_null() {
            rule["reason"] = "why".into();
        }
        (rule, is_good)
    })
}

/// These depend on which proxies are watched, which `check` does not ask.
pub(super) fn the_proxies_must_be_few_and_include_those_that_rules_name(sh: &Shell) -> Result<()> {
    let allow = json!([{"reason": "why", "proxy": "Egress.Test.:80"}]);
    let ports = |count: u16| (1..=count).chain([1]).collect::<Vec<_>>();
    for (values, want) in [
        (json!({"proxy": ports(256)}), None),
        (json!({"proxy": ports(257)}), Some("more than 256")),
        (json!({"proxy": ",", "findProxies": false}), Some("set proxy")),
        (json!({"allow": allow, "proxy": "http://egress.test"}), None),
        (json!({"allow": allow, "extraArgs": ["--proxy=egress.test:80"]}), None),
        (json!({"allow": allow, "proxy": "egress.test:81"}), Some("not among the watched")),
    ] {
        match (refusal(sh, &values)?, want) {
            (None, None) => {}
            (Some(error), Some(words)) if error.contains(words) => {}
            (error, _) => bail!("{values} gives {error:?}, and not {want:?}"),
        }
    }
    Ok(())
}

/// Why Helm refuses `values`, if it does.
fn refusal(sh: &Shell, values: &Value) -> Result<Option<String>> {
    let helm = template(sh).arg("--values=-").stdin(values.to_string());
    let output = helm.ignore_status().output()?;
    Ok((!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned()))
}
