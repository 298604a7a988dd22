//! Reads the config file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use proxywatch_core::config::yaml;
use serde_json::Value;

const MAX_BYTES: u64 = 4 << 20;

pub(super) fn read(path: &Path) -> Result<Value> {
    let mut documents: Vec<Value> = yaml::documents_or(&read_text(path)?, with_remedy)?;
    documents.retain(|document| !document.is_null());
    ensure!(documents.len() <= 1, "it has several YAML documents; join them into one");
    Ok(documents.pop().unwrap_or_default())
}

fn with_remedy(error: &serde_saphyr::Error) -> String {
    // The snippet would show the file's lines, which may hold a password.
    match error.without_snippet() {
        serde_saphyr::Error::DuplicateMappingKey { location, .. } => {
            format!("the key in line {} is there twice; remove one", location.line())
        }
        cause => format!(
            "not valid YAML: {cause}; check the indentation, \
             and put quotes around a value that starts with `[` or `*`"
        ),
    }
}

/// Reads a file of settings.
pub fn read_text(path: &Path) -> Result<String> {
    read_verbatim(File::open(path).context("cannot read it")?, MAX_BYTES)
}

/// Reads text as editors save it: UTF-8, or UTF-16 with a byte order mark.
pub fn read_verbatim(source: impl Read, max_bytes: u64) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(max_bytes + 1).read_to_end(&mut bytes).context("cannot read it")?;
    ensure!(bytes.len() as u64 <= max_bytes, "it is larger than {} MiB", max_bytes >> 20);
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
