//! Whatever a file holds and whichever reader gets it, what `check` says is safe to print, and
//! points at a line.

use proxywatch_core::check::Check;
use proxywatch_core::classify::Layout;

const NAMES: [&str; 6] = ["a.yaml", "a.service", "Dockerfile", "a.sh", "a.env", "-"];

pub fn check(data: &[u8]) {
    let (text, mut check) = (String::from_utf8_lossy(data), Check::default());
    for name in NAMES {
        check.add(name.as_bytes(), &text);
    }
    let report = check.judge(&Layout::default(), &[], None);
    for shared in &report.problems {
        let problem = &shared.problem;
        assert!(problem.location.line > 0 && !problem.fix.is_empty(), "{problem:?}");
        for said in [&problem.summary, &problem.fix].into_iter().chain(&shared.affects) {
            assert!(!said.contains(char::is_control), "{said:?}");
        }
    }
    for not_judged in &report.not_read {
        assert!(!not_judged.reason.contains(char::is_control), "{not_judged:?}");
    }
}
