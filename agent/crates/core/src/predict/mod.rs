//! Says from their settings alone what would go wrong for processes, containers and files.

mod cluster_list;
mod node_entries;
mod predictions;
mod predictor;
mod role;
mod subject;
mod targets;
mod workloads;

pub use cluster_list::{ClusterList, list_for_newcomer};
pub(crate) use predictions::PROPOSAL;
pub use predictions::{Predicted, Predictions, fails};
pub use predictor::{Exposure, Prediction};
pub(crate) use role::runs_the_node;
pub use subject::{Footing, Subject, Survey, Unjudged};
pub use workloads::{ConfigMapState, FailedPull, Variant, Workloads};
