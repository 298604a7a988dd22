//! A finding, as `run`, `replay` and `status` write it and `report` reads it.

use std::sync::Arc;

use proxywatch_dialects::{Diagnosis, Fix};
use serde::{Deserialize, Serialize};

use super::advice::{Advice, WrittenDiagnosis};
use crate::diagnostic::{Digests, Owner};
use crate::traffic::finding::{Finding, Sighting};

/// A finding with its advice.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WrittenFinding {
    #[serde(flatten)]
    finding: Finding,
    diagnosis: SeenDiagnosis,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct SeenDiagnosis {
    #[serde(flatten)]
    written: WrittenDiagnosis,
    #[serde(default, skip_serializing_if = "Digests::is_empty")]
    digests: Digests,
}

impl From<Sighting> for WrittenFinding {
    fn from(Sighting { finding, changes, digests }: Sighting) -> Self {
        let (diagnosis, owner) = (Arc::clone(&finding.diagnosis), Owner::of_finding(&finding));
        let advice = Advice::new(&diagnosis.fix, Some(&owner), finding.origin.as_ref(), changes);
        let written = WrittenDiagnosis { diagnosis, advice };
        Self { finding, diagnosis: SeenDiagnosis { written, digests } }
    }
}

impl From<WrittenFinding> for Sighting {
    fn from(WrittenFinding { finding, diagnosis }: WrittenFinding) -> Self {
        let SeenDiagnosis { written, digests } = diagnosis;
        let Advice { edits, remarks, changes, origin, .. } = written.advice;
        let (fix, setting) = (Fix { edits, remarks }, digests.keys().next().cloned());
        let diagnosis =
            Diagnosis { fix, setting, ..Arc::unwrap_or_clone(written.diagnosis) }.into();
        Self { finding: Finding { diagnosis, origin, ..finding }, changes, digests }
    }
}
