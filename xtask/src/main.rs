//! Builds, demonstrates and tests proxywatch. Run it as `cargo xtask`.

mod arch;
mod bench;
mod build;
mod chart;
mod clients;
mod cluster;
mod debian;
mod demo;
mod dist;
mod ebpf;
mod fuzz;
mod image;
mod install;
mod laptops;
mod layout;
mod lint;
mod release;
mod releases;
mod sarif;
mod test;
mod toolchain;
mod tools;
mod vm;

use std::path::Path;

use anyhow::Result;
use clap::Parser;
use xshell::Shell;

use crate::arch::Arch;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Play real incidents against the real agent in a sealed namespace, and show what it finds
    Demo,
    /// Install what the suites need, and run them
    Test {
        /// Default: all
        suites: Vec<test::Suite>,
        /// Passed on to each suite, such as the name of a test
        #[arg(last = true)]
        arguments: Vec<String>,
    },
    /// Measure where a program sends requests under broken proxy settings, and print the rows
    Record {
        /// What the rows call the program
        #[arg(value_name = "NAME[@VERSION]")]
        name: String,
        /// The URL replaces `{url}`, or else is appended
        #[arg(last = true, required = true)]
        command: Vec<String>,
    },
    /// Build the container image with docker, podman or buildah
    Image {
        /// The image's name
        #[arg(long, value_name = "NAME", default_value = image::DEFAULT_TAG)]
        tag: String,
        /// Several make one multi-architecture image. Default: this machine's
        #[arg(long, value_delimiter = ',')]
        arch: Vec<Arch>,
    },
    /// Make the release in target/dist: tarballs, the packaged chart and checksums
    Dist {
        /// The architectures to make a tarball for
        #[arg(long, value_delimiter = ',', default_value = "x86_64,aarch64")]
        arch: Vec<Arch>,
    },
    /// Publish a tagged release: push the image and the chart, and make its files in target/dist
    Release(release::Release),
    /// Build for Windows and try the commands under Wine, and check the code for macOS
    Laptops,
    /// Generate deploy/proxywatch.yaml from the chart
    Manifests,
    /// Check formatting, and run every linter with warnings denied
    Lint,
    /// Check that no files of the product import each other, and that no two types share a name
    Layout,
    /// Measure what watching costs, against tcpdump and tshark
    Bench {
        /// Default: all
        #[arg(value_parser = ["traffic", "traffic-quick", "footprint", "memory", "lookups", "churn", "scaling", "replay", "check", "audit", "report"])]
        parts: Vec<String>,
    },
    /// Fuzz the parsers
    Fuzz {
        /// Default: all
        targets: Vec<String>,
        /// How long to run each
        #[arg(long, default_value_t = 600)]
        seconds: u32,
    },
    /// Rebuild the kernel programs' object file, installing what that needs
    Ebpf {
        /// Fail if the result differs from the committed object, and change nothing
        #[arg(long)]
        check: bool,
    },
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

/// Build scripts watch some of the variables that `cargo run` sets, so leaving them would make
/// every switch between `cargo` and `cargo xtask` a rebuild.
#[expect(unsafe_code, reason = "there is no safe way to remove a variable")]
fn forget_own_package() {
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            // SAFETY: no other thread has been started.
            unsafe { std::env::remove_var(name) };
        }
    }
}

fn main() -> Result<()> {
    forget_own_package();
    let sh = Shell::new()?;
    sh.change_dir(root());
    match Task::parse() {
        Task::Demo => demo::run(&sh),
        Task::Test { suites, arguments } => test::run(&sh, &suites, &arguments),
        Task::Record { name, command } => clients::record(&sh, &name, &command),
        Task::Fuzz { targets, seconds } => fuzz::run(&sh, &targets, seconds),
        Task::Bench { parts } => bench::run(&sh, &parts),
        Task::Image { tag, arch } if arch.is_empty() => image::run(&sh, &tag, &[Arch::host()?]),
        Task::Image { tag, arch } => image::run(&sh, &tag, &Arch::distinct(&arch)),
        Task::Release(release) => release.run(&sh),
        Task::Laptops => laptops::run(&sh),
        Task::Manifests => chart::write_manifests(&sh),
        Task::Dist { arch } => dist::run(&sh, &Arch::distinct(&arch))
            .map(|directory| println!("{}", directory.display())),
        Task::Lint => lint::run(&sh),
        Task::Layout => layout::run(root()),
        Task::Ebpf { check } => ebpf::build(&sh, check),
    }
}
