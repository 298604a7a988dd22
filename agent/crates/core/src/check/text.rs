//! A check in words.

use super::problem::{CheckReport, Severity, SharedProblem};
use crate::page::{BAD, DOUBTFUL, HEADING, Page, REMEDY, counted, some_of, styled};

/// How many containers are named for one problem.
const SHOWN_CONTAINERS: usize = 6;

impl CheckReport {
    /// What a terminal shows, with colours.
    pub fn text(&self) -> String {
        let mut page = Page::default();
        for SharedProblem { problem, affects } in &self.problems {
            let style = if problem.severity == Severity::Error { BAD } else { DOUBTFUL };
            let location = styled(HEADING, &format!("{}:", problem.location));
            let severity = styled(style, &format!("{}:", problem.severity));
            // Editors and CI systems read this as one line.
            page.line(&format!("{location} {severity} {}", problem.cause));
            page.paragraph(2, &problem.summary);
            if !affects.is_empty() {
                page.paragraph(
                    2,
                    &format!("affects: {}", some_of(affects, SHOWN_CONTAINERS, ", ")),
                );
            }
            page.paragraph(2, &format!("{} {}", styled(REMEDY, "fix:"), problem.fix));
            page.gap();
        }
        if !self.not_read.is_empty() {
            page.line(&styled(DOUBTFUL, "Not judged:"));
            for what in &self.not_read {
                page.paragraph(2, &what.to_string());
            }
            page.gap();
        }
        let looked_at = match self.files {
            0 => "Result".to_owned(),
            files => format!(
                "Read {}, with {} that {} a proxy",
                counted(files, "file"),
                counted(self.with_proxy, "environment"),
                if self.with_proxy == 1 { "names" } else { "name" },
            ),
        };
        let [errors, warnings] = [Severity::Error, Severity::Warning].map(|it| self.count(it));
        let (errors, warnings) = (counted(errors, "error"), counted(warnings, "warning"));
        page.paragraph(0, &format!("{looked_at}: {errors} and {warnings}."));
        page.finish()
    }
}
