//! Tells what was found: as metrics, as lines on stdout, as Events, and to `proxywatch status`.

pub mod events;
mod health;
pub mod http;
mod metrics;
mod output;
mod proxies;
mod ranges;
mod series;
#[cfg(target_os = "linux")]
pub mod status;
#[cfg(target_os = "linux")]
mod status_text;

pub use health::Health;
pub use metrics::Metrics;
pub use output::{QueuedStdout, line};
pub use proxies::ProxyList;
pub use ranges::KnownRanges;
pub(crate) use series::Series;
