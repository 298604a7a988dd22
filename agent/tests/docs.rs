//! The reference pages name exactly the flags, metrics and causes that the code has.

mod exposed;

use std::collections::{BTreeMap, BTreeSet};

use proxywatch::config::options;
use proxywatch::export::Metrics;
use proxywatch_dialects::Cause;
use strum::IntoEnumIterator as _;

/// The rows of a page's tables whose first cell is in code and starts with `prefix`.
fn rows<'a>(page: &'a str, prefix: &str) -> Vec<Vec<&'a str>> {
    let rows = page.lines().filter(|line| line.starts_with(&format!("| `{prefix}")));
    rows.map(|line| line.split(" | ").collect()).collect()
}

fn code(cell: &str) -> Vec<&str> {
    cell.split('`').skip(1).step_by(2).collect()
}

#[test]
fn every_flag_is_listed_with_the_commands_that_take_it() {
    let rows = rows(include_str!("../../docs/configuration.md"), "--");
    let listed: BTreeMap<_, _> =
        rows.iter().map(|row| (code(row[0])[0].to_owned(), row[1].to_owned())).collect();
    let program = proxywatch::cli::command();
    let actual = options::ALL.iter().map(|setting| {
        let takers = program
            .get_subcommands()
            .filter(|command| command.get_arguments().any(|arg| arg.get_id() == setting.name));
        let takers: Vec<_> = takers.map(clap::Command::get_name).collect();
        (
            format!("--{}", setting.name),
            if takers.len() == program.get_subcommands().count() {
                "all".into()
            } else {
                takers.join(", ")
            },
        )
    });
    assert_eq!(listed, actual.collect());
}

#[test]
fn every_metric_is_listed_with_its_labels_and_their_closed_sets() {
    let (page, metrics) = (include_str!("../../docs/output.md"), Metrics::new().unwrap());
    let rows = rows(page, "proxywatch_");
    let labels = |cell| code(cell).into_iter().map(str::to_owned).collect();
    let listed = rows.iter().map(|row| (code(row[0])[0].to_owned(), labels(row[1])));
    assert_eq!(listed.collect::<BTreeMap<_, _>>(), exposed::labels());

    let exposition = metrics.render().unwrap();
    let values: BTreeSet<_> = exposition
        .lines()
        .filter(|line| !line.contains("build_info"))
        .filter_map(|line| line.split('"').nth(1))
        .collect();
    assert!(values.len() > 10);
    for value in values {
        assert!(page.contains(&format!("`{value}`")), "{value}");
    }
}

#[test]
fn every_example_in_the_help_is_a_valid_command() {
    let program = proxywatch::cli::command();
    for command in program.get_subcommands() {
        let help = command.get_after_help().unwrap().to_string();
        let examples: Vec<_> = help
            .lines()
            .filter_map(|line| line.rfind("proxywatch ").map(|at| &line[at..]))
            .collect();
        assert!(!examples.is_empty());
        for example in examples {
            assert_eq!(
                program.clone().try_get_matches_from(example.split(' ')).unwrap().subcommand_name(),
                Some(command.get_name())
            );
        }
    }
}

/// `UPDATE_DOCS=1` rewrites the table.
#[test]
fn the_table_of_causes_is_made_from_the_code() {
    const HEAD: &str = "| `cause` | `fault` | Meaning | Remedy |\n|---|---|---|---|\n";
    let row = |cause: Cause| {
        let fault = <&str>::from(cause.fault());
        format!("| `{cause}` | `{fault}` | {} | {} |\n", cause.meaning(), cause.remedy())
    };
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/causes.md");
    let page = std::fs::read_to_string(path).unwrap();
    let (before, table) = page.split_once(HEAD).unwrap();
    let after = &table[table.find("\n\n").unwrap() + 1..];
    let want = [before, HEAD, &Cause::iter().map(row).collect::<String>(), after].concat();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &want).unwrap();
    } else {
        assert_eq!(page, want);
    }
}
