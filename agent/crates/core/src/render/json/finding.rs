//! A finding, as `run`, `replay` and `status` write it and `report` reads it.

use std::sync::Arc;

use proxywatch_dialects::Fix;
use serde::{Deserialize, Serialize};

use super::advice::{Advice, WrittenDiagnosis};
use crate::diagnostic::Owner;
use crate::traffic::finding::{Finding, Sighting};

/// A finding with its advice.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WrittenFinding {
    #[serde(flatten)]
    finding: Finding,
    diagnosis: WrittenDiagnosis,
}

impl From<Sighting> for WrittenFinding {
    fn from(Sighting { finding, changes }: Sighting) -> Self {
        let (diagnosis, owner) = (Arc::clone(&finding.diagnosis), Owner::of_finding(&finding));
        let advice = Advice::new(&diagnosis.fix, Some(&owner), finding.origin.as_ref(), changes);
        Self { finding, diagnosis: WrittenDiagnosis { diagnosis, advice } }
    }
}

impl From<WrittenFinding> for Sighting {
    fn from(WrittenFinding { finding, diagnosis: written }: WrittenFinding) -> Self {
        let Advice { edits, remarks, changes, origin, .. } = written.advice;
        let mut diagnosis = written.diagnosis;
        Arc::make_mut(&mut diagnosis).fix = Fix { edits, remarks };
        Self { finding: Finding { diagnosis, origin, ..finding }, changes }
    }
}
