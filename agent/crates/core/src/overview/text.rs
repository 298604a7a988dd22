//! An overview for a terminal.

use super::Overview;
use super::item::Severity;
use crate::page::{BAD, DOUBTFUL, HEADING, Page, REMEDY, styled};

impl Overview {
    /// What a terminal shows, with colours.
    pub fn text(&self) -> String {
        let (view, mut page) = (self.view(), Page::default());
        let [verdict, basis] = &view.summary;
        page.paragraph(0, &styled(HEADING, verdict));
        page.paragraph(0, basis);
        for card in &view.cards {
            let style = match card.severity {
                Severity::Error => BAD,
                Severity::Warning => DOUBTFUL,
                Severity::None => REMEDY,
            };
            page.gap();
            page.paragraph(
                0,
                &format!("{} ({})", styled(HEADING, &card.title), styled(style, &card.badge)),
            );
            for (label, text) in &card.rows {
                page.paragraph(2, &format!("{label}: {text}"));
            }
            for line in &card.code {
                page.line(&format!("    {}", styled(REMEDY, line)));
            }
        }
        for gap in &view.gaps {
            page.gap();
            page.line(&styled(DOUBTFUL, &format!("{}:", gap.heading)));
            for line in &gap.lines {
                page.paragraph(2, line);
            }
        }
        page.finish()
    }
}
