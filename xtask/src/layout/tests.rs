//! Runs the check on small crates.

use xshell::Shell;

use super::problems_of;

/// Each file whose name ends in `lib.rs` is the root of a crate.
fn problems(files: &[(&str, &str)]) -> Vec<String> {
    let sh = Shell::new().unwrap();
    let checkout = sh.create_temp_dir().unwrap();
    for (name, text) in files {
        sh.write_file(checkout.path().join(name), text).unwrap();
    }
    let roots: Vec<_> = files.iter().map(|it| it.0).filter(|it| it.ends_with("lib.rs")).collect();
    problems_of(checkout.path(), &roots).unwrap()
}

/// The problems of a crate in which `a.rs` uses `b.rs`.
fn problems_with_b(b: &str) -> Vec<String> {
    problems(&[
        ("lib.rs", "mod a; mod b; pub use a::{A as Renamed, a};"),
        ("a.rs", "pub struct A(crate::b::B); pub fn a() {} generate!(Generated);"),
        ("b.rs", &format!("pub struct B; {b}")),
    ])
}

#[test]
fn a_cycle_through_a_re_export_names_the_defining_files() {
    let expected = "2 files import each other:
  a.rs
    uses b.rs: B
  b.rs
    uses a.rs: A";
    assert_eq!(problems_with_b("use crate::Renamed;"), [expected]);
}

#[test]
fn every_way_to_name_an_item_closes_a_cycle() {
    for b in [
        "use super::a::A;",
        "use crate::a::{self as other}; fn f(_: other::A) {}",
        "use crate::a::*; fn f(_: Vec<A>) {}",
        "pub use crate::a::A; fn f(_: A) {}",
        "fn f() { crate::a() }",
        "fn f() { use crate::a::A; }",
        "fn f() { println!(\"{}\", crate::a::A::new()) }",
        "fn f(_: crate::a::Generated) {}",
        "mod inner { use super::super::a::A; }",
        "struct C(#[arg(value_parser = crate::a::a)] u8);",
        "struct C(#[serde(default = \"crate::a::a\")] u8);",
    ] {
        assert_eq!(problems_with_b(b).len(), 1, "{b}");
    }
}

#[test]
fn re_exports_tests_and_comments_close_no_cycle() {
    for b in [
        "pub use crate::a::A;",
        "pub(crate) use crate::a::*;",
        "use other_crate::a::A;",
        "#[cfg(test)] mod tests { use crate::a::A; }",
        "#[cfg(test)] mod tests;",
        "impl B { #[cfg(test)] fn f(_: crate::a::A) {} }",
        "/// See [`crate::a::A`].\nfn f() {}",
    ] {
        assert_eq!(problems_with_b(b), [""; 0], "{b}");
    }
}

#[test]
fn a_long_cycle_lists_only_the_files_on_it() {
    let found = problems(&[
        ("lib.rs", "mod a; mod leaf; use a::A;"),
        ("a/mod.rs", "mod b; pub struct A(b::B);"),
        ("a/b.rs", "mod c; pub struct B(self::c::C);"),
        ("a/b/c.rs", "pub struct C(crate::a::A, crate::leaf::Leaf);"),
        ("leaf.rs", "pub struct Leaf;"),
    ]);
    assert_eq!(found.len(), 1);
    assert!(found[0].starts_with("3 files") && !found[0].contains("leaf"), "{found:?}");
}

#[test]
fn a_name_may_not_repeat_in_another_crate() {
    for second in [
        "enum Host {}",
        "trait Host {}",
        "type Host = u8;",
        "fn f() { struct Host; }",
        "generate! { pub struct Host {} }",
    ] {
        let found = problems(&[("one/lib.rs", "struct Host;"), ("two/lib.rs", second)]);
        assert_eq!(found, ["Several types are named `Host`:\n  one/lib.rs\n  two/lib.rs"]);
    }
}

#[test]
fn associated_types_test_types_and_shared_files_repeat_no_name() {
    let root = "#[path = \"../common.rs\"] mod common;
        impl Iterator for common::Item { type Item = u8; }
        #[cfg(test)] mod tests { struct Item; }";
    let files = [("one/lib.rs", root), ("two/lib.rs", root), ("common.rs", "pub struct Item;")];
    assert_eq!(problems(&files), [""; 0]);
}
