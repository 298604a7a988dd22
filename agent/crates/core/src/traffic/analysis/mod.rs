//! Carries what a back end sees through the stages. [`Pipeline`] follows the connections, and its
//! judge wires the stages that their requests and failures then pass.

mod admission;
mod diagnoses;
mod explainer;
mod external;
mod judge;
mod misroutes;
mod pipeline;
mod placement;
mod recorder;
mod repeats;
mod settings;
mod sidecars;
mod waiting;

pub use admission::Trust;
pub use pipeline::Pipeline;
pub use recorder::{FindingKey, Recorder, RequestVerdict, Table};
pub use waiting::ANSWER_TIMEOUT;

pub use super::faults::{BypassState, BypassWatch, FaultWatch};
