//! Cards and views for a terminal, with colours.

use super::card::Card;
use super::page::{BAD, DOUBTFUL, HEADING, Page, REMEDY, assignment, some_of, styled};
use super::view::{Omissions, View};
use crate::diagnostic::Severity;
use crate::predict::ClusterList;

const SHOWN_ENTRIES: usize = 20;

/// One item.
pub fn card(card: &Card) -> String {
    let style = match card.severity {
        Severity::Error => BAD,
        Severity::Warning => DOUBTFUL,
        Severity::None => REMEDY,
    };
    let mut page = Page::default();
    // Editors and CI systems read this as one line.
    page.line(&format!(
        "{} {}",
        styled(HEADING, &format!("{}:", card.title)),
        styled(style, &card.badge)
    ));
    for (label, text) in card.all_rows() {
        page.paragraph(2, &format!("{label}: {text}"));
    }
    for line in &card.code {
        page.line(&format!("    {}", styled(REMEDY, line)));
    }
    page.finish()
}

/// A command's whole answer.
pub fn view(view: &View) -> String {
    let mut page = Page::default();
    page.paragraph(0, format!("{} {}", styled(HEADING, &view.verdict), view.basis).trim_end());
    for one in &view.cards {
        page.gap();
        page.line(card(one).trim_end());
    }
    for Omissions { heading, lines } in &view.gaps {
        page.gap();
        page.line(&styled(DOUBTFUL, &format!("{heading}:")));
        for line in lines {
            page.paragraph(2, &line.in_short());
        }
    }
    page.finish()
}

/// The list for the whole cluster, with which an audit ends.
pub fn cluster_list(list: &ClusterList) -> String {
    let mut page = Page::default();
    page.gap();
    page.line(&styled(HEADING, "For this cluster, give no_proxy the same value as:"));
    page.line(&assignment("NO_PROXY", &list.recommendation.value));
    page.line("And for a JVM:");
    page.line(&assignment("-Dhttp.nonProxyHosts", &list.jvm));
    if !list.kept.is_empty() {
        let kept = some_of(&list.kept, SHOWN_ENTRIES, ", ");
        page.paragraph(0, &format!("These are kept because every present list has them: {kept}"));
    }
    for note in &list.notes {
        page.paragraph(0, note);
    }
    let unserved = &list.recommendation.unserved;
    if !unserved.is_empty() {
        page.gap();
        page.paragraph(
            0,
            "No one list serves every client. These still send some of the cluster to the proxy:",
        );
    }
    for client in unserved {
        page.paragraph(2, &format!("{}: {}", client.client, client.reason));
    }
    page.finish()
}
