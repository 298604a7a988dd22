//! Removes the faults that have passed their retention, whichever node wrote them.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use kube::api::{DeleteParams, ListParams, ObjectMeta, Preconditions};
use tokio::time::{sleep, timeout};
use tracing::debug;

use super::budget::{KEPT_IN_FULL_NAMESPACE, MAX_FAULTS_IN_NAMESPACE};
use super::objects;
use super::writer::StoreSettings;
use crate::discovery::{describe, status};

const INTERVALS: (Duration, Duration) = (Duration::from_secs(5), Duration::from_mins(10));
const BETWEEN_DELETIONS: Duration = Duration::from_millis(200);
/// As many as can be deleted until the next sweep is due.
const MAX_DELETIONS: usize = 3000;

/// A fault, and the version of it that was judged.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Listed {
    last_seen: Timestamp,
    namespace: Option<String>,
    name: String,
    version: Option<String>,
}

/// Draws lots with all other agents in each interval, so that about one of them sweeps. It never returns.
pub async fn expire(settings: StoreSettings, now: impl Fn() -> Timestamp) {
    let interval = (settings.retention.unsigned_abs() / 4).clamp(INTERVALS.0, INTERVALS.1);
    loop {
        sleep(interval).await;
        let nodes = *settings.nodes.borrow();
        if nodes.is_some_and(|nodes| fastrand::u32(..nodes.max(1)) == 0)
            && let Ok(Err(error)) =
                timeout(INTERVALS.1 * 2, sweep(&settings, settings.horizon(now()))).await
        {
            // The writer has warned of whatever stands in the way.
            debug!("cannot remove old faults: {}", describe(&error));
        }
    }
}

async fn sweep(settings: &StoreSettings, horizon: Timestamp) -> Result<()> {
    for Listed { namespace, name, version, .. } in doomed(settings, horizon).await? {
        // One that has been written since is not old.
        let preconditions = Some(Preconditions { resource_version: version, uid: None });
        let api = objects::faults(&settings.client, namespace.as_deref());
        let result =
            api.delete(&name, &DeleteParams { preconditions, ..DeleteParams::default() }).await;
        match result.map_err(anyhow::Error::from) {
            Err(error) if !matches!(status(&error), Some(404 | 409)) => return Err(error),
            _ => sleep(BETWEEN_DELETIONS).await,
        }
    }
    Ok(())
}

/// The API server lists one namespace after another, so only one is held at a time.
async fn doomed(settings: &StoreSettings, horizon: Timestamp) -> Result<Vec<Listed>> {
    let (mut doomed, mut namespace) = (Vec::new(), Vec::<Listed>::new());
    let mut judge = |namespace: &mut Vec<Listed>| {
        namespace.sort();
        let is_full = namespace.len() >= MAX_FAULTS_IN_NAMESPACE;
        let excess = if is_full { namespace.len() - KEPT_IN_FULL_NAMESPACE } else { 0 };
        let expired = namespace.partition_point(|it| it.last_seen < horizon);
        doomed.extend(namespace.drain(..).take(expired.max(excess)));
        doomed.truncate(MAX_DELETIONS);
    };
    let (api, mut page) =
        (objects::faults(&settings.client, None), ListParams::default().limit(250));
    loop {
        let list = api.list_metadata(&page).await?;
        for metadata in list.items.into_iter().map(|it| it.metadata) {
            if namespace.last().is_some_and(|it| it.namespace != metadata.namespace) {
                judge(&mut namespace);
            }
            namespace.push(listed(metadata));
        }
        let Some(token) = list.metadata.continue_.filter(|it| !it.is_empty()) else { break };
        page = page.continue_token(&token);
    }
    judge(&mut namespace);
    Ok(doomed)
}

fn listed(metadata: ObjectMeta) -> Listed {
    let last_seen = objects::last_seen(&metadata);
    let ObjectMeta { namespace, name, resource_version: version, .. } = metadata;
    Listed { last_seen, namespace, name: name.unwrap_or_default(), version }
}
