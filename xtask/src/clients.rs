//! Installs the real programs of the `clients` suite, and runs the recorder on any other.

use std::path::PathBuf;
use std::{env, thread};

use anyhow::{Result, anyhow};
use xshell::{Shell, cmd};

use crate::{build, cluster, tools};

const SOURCES: &str = "tests/suites/clients/programs";

pub const OKHTTP: &str = "/usr/share/java/okhttp.jar:/usr/share/java/okio.jar";

const FROM_DEBIAN: [&str; 6] =
    ["aria2", "git", "libokhttp-java", "libwww-perl", "openjdk-17-jdk-headless", "ruby"];
/// PHP is only unpacked, because installing it enables a timer.
const PHP: [&str; 2] = ["php8.2-cli", "php8.2-curl"];
const PHP_LIBRARIES: [&str; 5] = ["libargon2-1", "libcurl4", "libedit2", "libsodium23", "libxml2"];
const FROM_PYPI: [&str; 7] = [
    "aiohttp==3.14.5",
    "boto3==1.45.8",
    "httpx==0.29.0",
    "kubernetes==34.1.0",
    "pip==26.3.1",
    "requests==2.34.2",
    "uv==0.13.15",
];
const FROM_NPM: [&str; 4] =
    ["@grpc/grpc-js@1.14.7", "axios@1.23.0", "request@2.88.2", "undici@6.29.2"];

/// Installs or builds every program, and tells the suite where they are.
pub fn install(sh: &Shell) -> Result<()> {
    let built = sh.create_dir("target/clients")?;
    sh.set_var("RIG_BUILT_CLIENTS", &built);
    thread::scope(|scope| {
        // Go compiles its standard library while the others download.
        let (go, own_shell, built) = (tools::go(sh)?, sh.clone(), &built);
        let compiler = scope.spawn(move || -> Result<()> {
            let sh = own_shell;
            sh.write_file(built.join("go-version"), cmd!(sh, "{go}/go env GOVERSION").read()?)?;
            let compile = cmd!(sh, "{go}/go build -o {built}/fetch {SOURCES}/fetch.go");
            Ok(compile.env("CGO_ENABLED", "0").run()?)
        });
        install_from_debian(sh)?;
        cluster::install_helm(sh)?;
        sh.set_var("RIG_PYTHON_BIN", python(sh)?);
        sh.set_var("RIG_NODE_MODULES", tools::npm(sh, "node-clients", &FROM_NPM)?);
        let classes = ["FetchHttpClient", "FetchOkHttp", "FetchUrlConnection"];
        let sources = classes.map(|class| format!("{SOURCES}/{class}.java"));
        cmd!(sh, "javac -cp {OKHTTP} -d {built} {sources...}").run()?;
        sh.set_var("RIG_OKHTTP", format!("{}:{OKHTTP}", built.display()));
        compiler.join().map_err(|_| anyhow!("building the Go client panicked"))?
    })
}

/// Installs the programs and interpreters that come from Debian, and puts them on the path.
pub fn install_from_debian(sh: &Shell) -> Result<()> {
    tools::apt(sh, &[&FROM_DEBIAN[..], &PHP_LIBRARIES].concat())?;
    tools::unpack(sh, &PHP)
}

/// Installs the Python libraries, and returns the directory of their interpreter and programs.
pub fn python(sh: &Shell) -> Result<PathBuf> {
    tools::python(sh, "python-clients", &FROM_PYPI)
}

/// Runs the recorder as root, in the caller's directory, which `command` may refer to.
pub fn record(sh: &Shell, name: &str, command: &[String]) -> Result<()> {
    tools::apt(sh, &["iproute2", "mount", "util-linux"])?;
    let recorder = build::debug_program(sh, "record")?;
    let _inside = sh.push_dir(env::current_dir()?);
    Ok(tools::as_root(sh, recorder).arg(name).args(command).run()?)
}
