//! Whatever a list holds, every client's model gives an answer that is safe to print.

use proxywatch_dialects::{
    Client, ClientSet, Environment, Evidence, Program, Protocol, Sender, Shape, Surroundings,
    Target, TargetRole, apply, diagnose, flaws, foresee_bypass, route, sentences,
};

const USER_AGENTS: [Option<&str>; 5] = [
    None,
    Some("curl/8.5.0"),
    Some("Go-http-client/1.1"),
    Some("Python-urllib/3.11"),
    Some("Java/17"),
];

/// The first byte picks the client. Zeros separate the host, `no_proxy`, `NO_PROXY` and the JVM's list.
pub fn check(data: &[u8]) {
    let Some((&pick, data)) = data.split_first() else { return };
    let mut fields = data.split(|&byte| byte == 0);
    let url = [b"http://", fields.next().unwrap_or_default()].concat();
    let lists = ["no_proxy=", "NO_PROXY=", "-Dhttp.nonProxyHosts="]
        .iter()
        .zip(fields)
        .map(|(name, list)| [name.as_bytes(), list].concat());
    let proxies =
        ["http_proxy=http://p", "-Dhttp.proxyHost=p"].map(|entry| entry.as_bytes().to_vec());
    let environment = Environment::new(lists.chain(proxies), true);
    let evidence = Evidence {
        sender: Sender {
            environment: Some(&environment),
            process: None,
            program: &Program::default(),
        },
        protocol: Protocol::Http,
        target: &Target::parse(&url),
        user_agent: USER_AGENTS[usize::from(pick) % USER_AGENTS.len()],
        shape: Shape::default(),
        aliases: &[],
        around: Surroundings { role: TargetRole::Pod, range: None, domain: "cluster.local" },
    };
    let mut diagnoses = flaws(&environment);
    diagnoses.push(diagnose(&evidence, &ClientSet::default()));
    diagnoses.extend(foresee_bypass(&environment, None, "localhost,.svc").map(|(_, it)| it));
    let mut texts = Vec::new();
    for diagnosis in diagnoses {
        let values = apply(&diagnosis.fix.edits, &environment).unwrap_or_default();
        texts.extend(values.iter().map(|change| change.value.to_string()));
        texts.extend(sentences(&diagnosis.fix).into_iter().chain([diagnosis.summary]));
    }
    if let Ok(url) = String::from_utf8_lossy(&url).parse() {
        texts.extend(Client::all().map(|client| route(client, &environment, &url).reason));
    }
    assert!(!texts.iter().any(|text| text.contains(char::is_control)), "{texts:?}");
}
