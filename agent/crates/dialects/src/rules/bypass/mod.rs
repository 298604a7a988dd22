//! Why external traffic skips the proxy, and what sends it through.

mod ahead;
mod broad_entry;
mod case;
mod missing_proxy;
mod seen;
mod ssh;

pub use ahead::{foresee_bypass, why_skipped};
pub use case::BypassEvidence;
pub use seen::diagnose_bypass;
pub use ssh::over_ssh;
