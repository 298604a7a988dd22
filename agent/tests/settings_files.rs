//! Each kind of file gives the values that its own consumer would.

use proxywatch_core::files::{FileSet, FileSettings, Reached, RemarkKind, read_settings};
use proxywatch_core::traffic::classify::Layout;

const DROP_IN: &str = "a.service.d/proxy.conf";

fn list(name: &str, text: &str) -> Option<String> {
    let settings = read_settings(name, text).unwrap_or_else(|it| panic!("{text}: {it}"));
    let in_force = FileSettings::in_force([&settings]);
    in_force
        .iter()
        .find(|(_, it)| it.name == "no_proxy")
        .and_then(|(_, it)| it.value.known().map(str::to_owned))
}

#[test]
fn every_usual_form_gives_the_value_that_a_process_would_get() {
    for (name, text) in [
        ("", "no_proxy=a,b"),
        ("", "# proxies\r\n\r\n  no_proxy = a,b  \r\n"),
        ("", "export no_proxy=\"a,b\" # internal"),
        ("", "no_proxy='a,b'"),
        ("", "KEY=\"one\nno_proxy=inside\"\nno_proxy=a,b # internal"),
        ("", "no_proxy=old\nno_proxy=a,\\\nb"),
        ("", "LIST=a\nno_proxy=${LIST},b"),
        ("", "no_proxy=a\nexport no_proxy=\"$no_proxy,b\""),
        ("", "no_proxy=a,b\0A=1\0no_proxy=second\0"),
        ("", "export A=1 no_proxy=a,b B='2 3'"),
        ("", "export A=1; export no_proxy=a,b;\nexport no_proxy"),
        ("", "declare -x no_proxy=\"a\",'b'"),
        ("", "ENV no_proxy=${no_proxy:-a},b"),
        ("", "Environment=A=1\\\nno_proxy=a,b"),
        ("a.sh", "no_proxy=a; no_proxy+=,b\noff() {\n unset no_proxy\n}\ncat <<E\nno_proxy='\nE"),
        (DROP_IN, "[Service]\nEnvironment = \"A=1 2\" no_proxy=\"a,b\""),
        (DROP_IN, "[Service]\nEnvironment=A=1 \\\n# a comment\n 'no_proxy=a\\x2cb'"),
        (DROP_IN, "[Service]\nEnvironment=A=%5F no_proxy=a,b \"open"),
        ("system.conf", "[Manager]\nDefaultEnvironment=no_proxy=a,b"),
        ("Dockerfile", "from x\nenv no_proxy a,b"),
        ("Dockerfile", "FROM x\nENV A=a\nENV A=z \\\n # a comment\n\n no_proxy=\"$A,b\""),
        ("Dockerfile", "ARG A=a\nFROM x\nARG A\nENV no_proxy=$A,b"),
        ("Dockerfile", "FROM x AS base\nENV no_proxy=a\nFROM base\nENV no_proxy=$no_proxy,b"),
        ("Dockerfile", "FROM x AS base\nARG A=a\nFROM base\nENV no_proxy=$A,b"),
        ("Dockerfile", "FROM x\nARG A=z\nARG A=a\nARG A\nENV no_proxy=$A,b"),
        ("default/a", "# no_proxy=c\n no_proxy = \"a\" ',b' \nA=\"\nno_proxy=inside\""),
        ("default/a", "no_proxy=a\\,\\\nb"),
        ("Dockerfile", "# escape=`\nFROM x\nENV no_proxy=a,`\nb"),
        ("Dockerfile", "FROM x\nENV no_proxy=a,b\nRUN cat <<E\nENV no_proxy=inside\nE"),
    ] {
        assert_eq!(list(name, text).as_deref(), Some("a,b"), "{text}");
    }
}

#[test]
fn a_comment_after_a_units_assignment_drops_nothing() {
    let text = "[Service]\nEnvironment=no_proxy=a # the cluster";
    assert_eq!(read_settings(DROP_IN, text).unwrap().remarks, []);
}

#[test]
fn what_a_consumer_keeps_or_leaves_out_is_not_tidied() {
    for (name, text, want) in [
        ("", "no_proxy=\"a\",\"b\"", Some("\"a\",\"b\"")),
        ("", "no_proxy=a,\u{a0}b", Some("a,\u{a0}b")),
        ("", "export no_proxy=a, b", Some("a,")),
        ("", "export no_proxy=a\nunset no_proxy", None),
        (DROP_IN, "[Service]\nEnvironment=A=a no_proxy=$A,100%%", Some("$A,100%")),
        (DROP_IN, "[Service]\nEnvironment=no_proxy=a\nEnvironment=", None),
        ("default/a", "A=a\nno_proxy=$A,\"b\"", Some("$A,\"b\"")),
        ("Dockerfile", "FROM x\nENV no_proxy a, b", Some("a, b")),
        ("Dockerfile", "FROM x\nENV no_proxy=\"a,\\\n  b\"", Some("a,  b")),
        ("Dockerfile", "FROM x\nARG no_proxy=a", None),
        ("Dockerfile", "FROM x\nENV no_proxy=a\nFROM y", None),
    ] {
        assert_eq!(list(name, text).as_deref(), want, "{text}");
    }
}

#[test]
fn an_assignment_that_its_reader_drops_is_named_with_its_line() {
    for (name, text) in [
        (DROP_IN, "[Service]\nEnvironment=https_proxy=http://u:a%40b@p"),
        (DROP_IN, "[Service]\nEnvironment=no_proxy=a, b"),
        (DROP_IN, "[Service]\nEnvironment=\"no_proxy=a"),
        (DROP_IN, "[Service]\nEnvironment=https_proxy=http://corp\\me:x@p"),
        (DROP_IN, "[Service]\nEnvironment=\u{201c}no_proxy=a\u{201d}"),
        (DROP_IN, "[Service]\nno_proxy=a"),
        (DROP_IN, "[Unit]\nEnvironment=no_proxy=a"),
        (DROP_IN, "\nEnvironment=no_proxy=a"),
        ("", "\nexport no_proxy=a, b"),
        ("a.sh", "\nno_proxy = a"),
        ("Dockerfile", "FROM x\nENV no_proxy = a"),
    ] {
        let remarks = read_settings(name, text).unwrap().remarks;
        let [remark] = &remarks[..] else { panic!("{text}: {remarks:?}") };
        assert!(matches!(remark.kind, RemarkKind::Dropped { .. }) && remark.line == 2, "{text}");
    }
}

#[test]
fn a_list_that_the_file_alone_does_not_give_is_incomplete() {
    for (name, text) in [
        ("", "export no_proxy=a,$(hostname -i)"),
        ("", "no_proxy=`hostname`"),
        ("", "no_proxy=$no_proxy,a"),
        (DROP_IN, "[Service]\nEnvironment=no_proxy=%H"),
        (DROP_IN, "[Service]\nEnvironment=https_proxy=http://p\nEnvironmentFile=/etc/a"),
        ("Dockerfile", "FROM x\nARG LIST\nENV no_proxy=$LIST"),
    ] {
        assert!(!read_settings(name, text).unwrap().environment().is_complete(), "{text}");
    }
}

#[test]
fn a_broken_file_gives_its_line() {
    for (name, text) in [
        ("", "\nno_proxy: a"),
        ("", "\n- no_proxy=a"),
        ("", "\nexport {http,https}_proxy=a"),
        ("", "\nexport no_proxy=\"a"),
        (DROP_IN, "\n[Service\nEnvironment=no_proxy=a"),
        ("Dockerfile", "FROM x\nENV no_proxy=a, b"),
        ("Dockerfile", "FROM x\nENV no_proxy"),
    ] {
        assert_eq!(read_settings(name, text).map_err(|it| it.line), Err(2), "{text}");
    }
}

/// What `check` could not read of one file.
fn not_read(name: &str, text: &str) -> Vec<String> {
    let mut check = FileSet::default();
    check.add(name.as_bytes(), text, Reached::ByName);
    check.survey(&Layout::default()).not_judged.into_iter().map(|it| it.reason).collect()
}

#[test]
fn each_limit_holds_at_its_edge() {
    type Make = fn(usize) -> String;
    let limits: [(&str, usize, &str, Make); 7] = [
        ("a.env", 1 << 16, "64 KiB", |n| format!("A={}\nno_proxy=", "a".repeat(n))),
        ("a.env", 10_000, "10000 assignments", |n| "no_proxy=a\n".repeat(n)),
        ("a.env", 64, "4 MiB", |n| {
            format!("no_proxy=\nA={}\n{}", "a".repeat(1 << 16), "B=$A\n".repeat(n - 1))
        }),
        ("Dockerfile", 256, "256 stages", |n| "FROM x\n".repeat(n) + "ENV no_proxy=a"),
        ("a.yaml", 64, "64 deep", |n| "[".repeat(n) + &"]".repeat(n) + " # no_proxy"),
        // The list and each alias of it count as 999 values.
        ("a.yaml", 999, "1000000 values", |n| {
            format!(
                "[&a [{}], {}] # no_proxy",
                "1,".repeat(998),
                "*a,".repeat(999) + &"1,".repeat(n)
            )
        }),
        ("a.yaml", 256, "too many variables", |n| {
            let env = "{name: no_proxy, value: a},".repeat(n);
            format!("kind: Pod\nspec: {{containers: [{{env: [{env}]}}]}}")
        }),
    ];
    for (name, limit, message, make) in limits {
        assert_eq!(not_read(name, &make(limit)), [""; 0], "{message}");
        assert!(not_read(name, &make(limit + 1)).concat().contains(message), "{message}");
    }
}

#[test]
fn remarks_and_nested_defaults_stop_at_their_limits() {
    let remarks = |n| read_settings("", &"export no_proxy=a, b\n".repeat(n)).unwrap().remarks;
    assert_eq!([64, 65].map(|n| remarks(n).len()), [64, 64]);
    let nested = |n| list("", &format!("no_proxy={}a{}", "${A:-".repeat(n), "}".repeat(n)));
    assert_eq!([8, 9].map(|n| nested(n).as_deref() == Some("a")), [true, false]);
}

#[test]
fn the_parsers_own_limits_never_make_valid_yaml_invalid() {
    let commented = format!("no_proxy_note:\n{0}- {0}  b\n", "# Why.\n".repeat(200));
    assert_eq!(not_read("a.yaml", &commented), [""; 0]);
    let deep = "[".repeat(1000) + "no_proxy" + &"]".repeat(1000);
    assert!(not_read("a.yaml", &deep).concat().contains("64 deep"));
}
