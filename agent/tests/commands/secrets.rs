//! Marked secrets, in odd forms and wrong places, reach no output. `SECRETS_SEED` picks other cases.

use jiff::Timestamp;
use proxywatch::config::Output;
use proxywatch::export::line;
use proxywatch_core::render::Card;
use proxywatch_core::traffic::classify::Layout;
use serde_json::json;

use crate::fed_agent::{Deed, witness};
use crate::watched_cluster::{PROXY, WatchedCluster, with_env, with_env_from};
use crate::{proxywatch, run};

/// One mark could pass for a host, and the other for a port.
const MARKS: [&str; 2] = ["sesame", "47111"];
const ROUNDS: usize = 120;
const IN_PASSWORDS: [&str; 16] =
    ["", "@", "/", "#", "?", ",", ";", "&", "|", " ", ":", "=", "$", "%40", "\\", "!"];
/// `{}` is a password.
const FORMS: [&str; 9] = [
    "http://bob:{}@egress.corp.example:3128",
    "http://bob:{}@egress:3128/",
    "bob:{}@egress:3128",
    "DB_PASSWORD={}",
    "-Dhttp.proxyPassword={}",
    "password: {}",
    "http://bob%3Asesame%40host:3128",
    "https://git.example/sesame",
    "https://git.example/x?token={}",
];
const BEFORE: [&str; 6] = ["", "localhost,", "localhost ", "db:80\n", "a|", "http://proxy:3128 "];
const NAMES: [&str; 8] = [
    "no_proxy",
    "NO_PROXY",
    "no_proxy",
    "https_proxy",
    "HTTP_PROXY",
    "JAVA_TOOL_OPTIONS",
    "-Dhttp.nonProxyHosts",
    "-Dhttp.proxyHost",
];

struct Plant {
    name: &'static str,
    value: String,
    /// A URL with the same password.
    url: String,
}

impl Plant {
    fn new(random: &mut fastrand::Rng) -> Self {
        let mut pick = |all: &[&'static str]| all[random.usize(..all.len())];
        let password = [pick(&MARKS), pick(&IN_PASSWORDS), pick(&MARKS)].concat();
        let value = pick(&BEFORE).to_owned() + &pick(&FORMS).replace("{}", &password);
        let name = pick(&NAMES);
        let value = if name == "JAVA_TOOL_OPTIONS" {
            format!("'-Dhttp.nonProxyHosts={value}'")
        } else {
            value
        };
        Self { name, value, url: format!("http://bob:{password}@db/") }
    }

    fn variables(&self) -> Vec<(&str, &str)> {
        let proxies = ["http_proxy", "https_proxy", "-Dhttps.proxyHost"]
            .into_iter()
            .filter(|name| *name != self.name);
        proxies.map(|name| (name, PROXY)).chain([(self.name, &*self.value)]).collect()
    }

    /// Each kind of file, with the value in quotes and without.
    fn files(&self) -> Vec<(String, String)> {
        let Self { name, value, .. } = self;
        let starts =
            [("env", ""), ("sh", "export "), ("Dockerfile", "ENV "), ("service", "Environment=")];
        let mut files = Vec::new();
        for (ending, start) in starts.into_iter().filter(|_| !name.starts_with('-')) {
            let head = [("service", "[Service]\n"), ("Dockerfile", "FROM a\n")]
                .into_iter()
                .find(|it| it.0 == ending);
            let head = format!("{}{start}http_proxy={PROXY}\n", head.unwrap_or_default().1);
            files.push((format!("bare.{ending}"), format!("{head}{start}{name}={value}\n")));
            files.push((format!("quoted.{ending}"), format!("{head}{start}{name}=\"{value}\"\n")));
        }
        files
    }
}

/// All that the agent, `explain`, `check`, `audit` and `report` say of `plant`.
fn outputs(plant: &Plant, round: usize) -> Vec<String> {
    let (variables, mut said) = (plant.variables(), Vec::new());
    let request = format!("GET {} HTTP/1.1\r\n\r\n", plant.url).leak();
    let deeds = [
        Deed::Asks("db.shop.svc", "curl/8"),
        Deed::Asks("10.96.0.1", "Java/17"),
        Deed::Sends(request, 403),
        Deed::GoesDirect,
        Deed::TriesLoopback,
    ];
    let mut container = [with_env(&variables), with_env_from("configMapRef")][round % 2].clone();
    container["args"] = json!([format!("{}={}", plant.name, plant.value), plant.url]);
    container["livenessProbe"] = json!({"exec": {"command": ["curl", plant.url]}});
    for sighting in
        witness(Layout::default(), &container, &variables, &deeds, Timestamp::UNIX_EPOCH).sightings
    {
        said.extend([Output::Text, Output::Json].map(|format| line(format, &sighting, None)));
        said.push(Card::message(&(&sighting).into(), usize::MAX));
    }

    let cluster = WatchedCluster::new(&container, &variables).seeing(&variables, &deeds);
    let format = ["json", "text"][round / 2 % 2];
    for command in ["report", "audit --cluster"] {
        said.extend(<[_; 2]>::from(cluster.ask(&format!("{command} --output {format}"))));
    }
    let folder = tempfile::tempdir().unwrap();
    let pod =
        json!({"kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [container]}});
    let files = plant.files();
    for (name, text) in files.iter().chain([&("pod.json".into(), pod.to_string())]) {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let explain = format!("explain http://www.example.com/ --output {format}");
    let of_files = files.iter().skip(round % 3).step_by(3);
    let mut commands: Vec<_> =
        of_files.map(|(name, _)| proxywatch(&format!("{explain} --env-file {name}"))).collect();
    let (mut of_url, mut of_variables) = (proxywatch("explain"), proxywatch(&explain));
    of_url.arg(&plant.url);
    of_variables.envs(variables.iter().copied());
    commands.extend([proxywatch(&format!("check . --output {format}")), of_url, of_variables]);
    for command in &mut commands {
        let ran = run(command.current_dir(&folder));
        said.extend([ran.stdout, ran.stderr]);
    }
    said
}

#[test]
fn no_marked_secret_is_output() {
    let seed = std::env::var("SECRETS_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (mut random, mut leaks, mut fixes) = (fastrand::Rng::with_seed(seed), Vec::new(), 0);
    for round in 0..ROUNDS {
        let plant = Plant::new(&mut random);
        let said = outputs(&plant, round).join("\n").to_lowercase();
        fixes += usize::from(said.contains("add .svc"));
        if let Some(at) = MARKS.iter().find_map(|mark| said.find(mark)) {
            let around = &said[said.floor_char_boundary(at.saturating_sub(120))
                ..said.ceil_char_boundary(at + 40)];
            leaks.push(format!("{}={:?} {}: {around}", plant.name, plant.value, plant.url));
        }
    }
    assert!(leaks.is_empty(), "with seed {seed}:\n{}", leaks.join("\n"));
    assert!(fixes * 2 > ROUNDS, "the cases hardly lead to a fix");
}
