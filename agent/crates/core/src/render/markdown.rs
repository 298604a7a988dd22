//! A view for a ticket or a chat.

use super::view::{Omissions, View};

/// `text`, such that no part of it becomes markup, a link or a mention.
fn escaped(text: &str) -> String {
    let mut safe = String::new();
    for c in text.chars() {
        let starts_link = c == '.' && safe.to_ascii_lowercase().ends_with("www");
        if r"\`*_[]<>#|!&~$@:".contains(c) || starts_link {
            safe.push('\\');
        }
        safe.push(c);
    }
    safe
}

/// A command's whole answer as Markdown.
pub fn markdown(view: &View) -> String {
    let mut blocks = vec![
        format!("# {}", escaped(&view.title)),
        format!("{} {}", view.verdict, escaped(&view.dated_basis())),
    ];
    for card in &view.cards {
        blocks.push(format!("## {} ({})", escaped(&card.title), escaped(&card.badge)));
        let rows =
            card.all_rows().map(|(label, text)| format!("- **{label}:** {}", escaped(&text)));
        blocks.push(rows.collect::<Vec<_>>().join("\n"));
        if !card.code.is_empty() {
            // No line of it can start with a backtick, so none can end the block.
            blocks.push(format!("```sh\n{}\n```", card.code.join("\n")));
        }
    }
    for Omissions { heading, lines } in &view.gaps {
        blocks.push(format!("## {heading}"));
        let lines = lines.iter().map(|line| format!("- {}", escaped(&line.in_short())));
        blocks.push(lines.collect::<Vec<_>>().join("\n"));
    }
    blocks.join("\n\n") + "\n"
}
