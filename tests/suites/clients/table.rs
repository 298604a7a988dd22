//! The real programs of the closed loop.

use anyhow::{Context, Result};
use rig::provided;
use rig::recorder::Coverage::{self, Full, Half, Quarter};
use rig::recorder::Style;

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/suites/clients/programs");

pub struct RealProgram {
    pub name: &'static str,
    /// The model's entries for it, and for the libraries that choose its proxy.
    pub clients: &'static [&'static str],
    pub coverage: Coverage,
    /// Words that spaces separate. `{scripts}` is the folder `programs`, and `{RIG_…}` a variable.
    command: &'static str,
}

/// The slowest come first, so that the workers finish together.
#[rustfmt::skip]
pub const PROGRAMS: &[RealProgram] = &[
    program("py-kubernetes-34", &["python-kubernetes"], Quarter,
        "{RIG_PYTHON_BIN}/python {scripts}/fetch_kubernetes.py"),
    program("java-httpclient", &["java-httpclient"], Quarter,
        "java -XX:TieredStopAtLevel=1 -XX:-UsePerfData -cp {RIG_BUILT_CLIENTS} FetchHttpClient"),
    // fabric8 sends the same User-Agent, and would read these variables.
    program("java-okhttp", &["java-okhttp"], Quarter,
        "env HTTPS_PROXY=http://198.51.100.1:3128 HTTP_PROXY=http://198.51.100.1:3128 \
         java -XX:TieredStopAtLevel=1 -XX:-UsePerfData -cp {RIG_OKHTTP} FetchOkHttp"),
    program("npm", &["npm"], Quarter,
        "npm view x --no-update-notifier --registry {url}"),
    program("pip", &["python-requests"], Quarter,
        "{RIG_PYTHON_BIN}/pip index versions x --disable-pip-version-check --index-url {url} \
         --trusted-host 10.45.0.7 --trusted-host cart.shop.svc --trusted-host cart.shop.svc."),
    program("boto3", &["python-botocore"], Quarter,
        "{RIG_PYTHON_BIN}/python {scripts}/fetch_boto3.py"),
    program("java-httpurlconnection", &["java-httpurlconnection"], Half,
        "java -XX:TieredStopAtLevel=1 -XX:-UsePerfData -cp {RIG_BUILT_CLIENTS} FetchUrlConnection"),
    program("aiohttp", &["python-aiohttp"], Quarter,
        "{RIG_PYTHON_BIN}/python {scripts}/fetch_aiohttp.py"),
    program("httpx", &["python-httpx"], Quarter,
        "{RIG_PYTHON_BIN}/python {scripts}/fetch_httpx.py"),
    program("requests", &["python-requests"], Quarter,
        "{RIG_PYTHON_BIN}/python {scripts}/fetch_requests.py"),
    program("axios", &["node-axios"], Quarter,
        "env NODE_PATH={RIG_NODE_MODULES} node {scripts}/fetch_axios.js"),
    program("undici", &["node-undici"], Quarter,
        "env NODE_PATH={RIG_NODE_MODULES} node {scripts}/fetch_undici.js"),
    program("node-request", &["node-request"], Quarter,
        "env NODE_PATH={RIG_NODE_MODULES} node {scripts}/fetch_request.js"),
    program("grpc-js", &["node-grpc-js"], Quarter,
        "env NODE_PATH={RIG_NODE_MODULES} node {scripts}/fetch_grpc.js"),
    program("ruby-net-http", &["ruby-net-http"], Half,
        "ruby {scripts}/fetch.rb"),
    program("perl-lwp", &["perl-lwp"], Half,
        "/usr/bin/perl {scripts}/fetch.pl"),
    program("urllib", &["python-urllib"], Half,
        "{RIG_PYTHON_BIN}/python {scripts}/fetch_urllib.py"),
    program("prometheus", &["go"], Quarter,
        "sh {scripts}/fetch_prometheus.sh"),
    program("helm", &["go"], Half,
        "helm repo add x"),
    program("uv", &["uv", "reqwest"], Full,
        "{RIG_PYTHON_BIN}/uv pip install x --dry-run --python {RIG_PYTHON_BIN}/python --index-url {url}"),
    program("php-curl", &["php-curl", "curl"], Full,
        "php8.2 -n -d extension={RIG_ROOT}/usr/lib/php/20220829/curl.so {scripts}/fetch.php"),
    program("git", &["git", "curl"], Full,
        "git ls-remote"),
    program("aria2", &["aria2"], Full,
        "aria2c --no-conf --dry-run --async-dns=false"),
    program("curl", &["curl"], Full,
        "curl --disable"),
    program("gnu-wget", &["gnu-wget"], Full,
        "wget --no-config --output-document=-"),
    program("busybox-wget", &["busybox-wget"], Full,
        "busybox wget -O -"),
    program("go", &["go"], Full,
        "{RIG_BUILT_CLIENTS}/fetch"),
];

const fn program(
    name: &'static str,
    clients: &'static [&'static str],
    coverage: Coverage,
    command: &'static str,
) -> RealProgram {
    RealProgram { name, clients, coverage, command }
}

impl RealProgram {
    pub fn style(&self) -> Style {
        if self.command.split(' ').any(|word| word == "java") {
            Style::Properties
        } else {
            Style::Variables
        }
    }

    pub fn command(&self) -> Result<Vec<String>> {
        self.command.split(' ').map(expand).collect()
    }
}

fn expand(word: &str) -> Result<String> {
    let Some((before, rest)) = word.split_once("{RIG_") else {
        return Ok(word.replace("{scripts}", SCRIPTS));
    };
    let (name, after) = rest.split_once('}').context("a brace is not closed")?;
    Ok(format!("{before}{}{after}", provided(&format!("RIG_{name}"))?.display()))
}
