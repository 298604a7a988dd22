//! The one layout for each format.
//!
//! An item becomes a [`Card`] of labelled rows, and a command's whole answer a [`View`]. The text, the
//! Markdown, the page, an Event and SARIF only lay those out.

pub mod account;
mod card;
mod html;
pub mod json;
mod markdown;
pub mod page;
mod sarif;
pub mod text;
mod view;

pub use card::{Card, Times};
pub use html::html;
pub use markdown::markdown;
pub use sarif::sarif;
pub use view::View;
