//! The file in which discovery keeps what it has learned. An agent in the lab wrote the fixture.

use std::fs;

use anyhow::Result;
use proxywatch::discovery::{ProxyCache, SnapshotCache};
use proxywatch_core::cluster::Snapshot;
use proxywatch_core::traffic::classify::{Classifier, Kind, Layout};
use proxywatch_dialects::Target;
use serde_json::Value;

const VERSION_1: &str = include_str!("cases/discovery-v1.json");
const CLUSTER: &str = "https://10.96.0.1/";

fn load(content: impl AsRef<[u8]>, cluster: &str) -> Result<Snapshot> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, content)?;
    Ok(SnapshotCache { path: file.path().into(), cluster: cluster.into() }.load())
}

fn is_empty(snapshot: &Snapshot) -> bool {
    snapshot.facts.is_empty() && snapshot.services.iter().next().is_none()
}

#[test]
fn a_file_of_version_1_opens_whole() -> Result<()> {
    let snapshot = load(VERSION_1, CLUSTER)?;
    let stored: Value = serde_json::from_str(VERSION_1)?;
    assert_eq!(serde_json::to_value(&snapshot.facts)?, stored["facts"]);
    let services = stored["services"].as_array().unwrap();
    assert_eq!(snapshot.services.iter().count(), services.len());
    for service in services {
        let loaded = snapshot.services.by_name(service["name"].as_str().unwrap());
        assert_eq!(serde_json::to_value(loaded)?, *service);
    }

    let classifier = Classifier::new(Layout::default(), snapshot);
    for (target, kind) in [
        ("api.lab.test:443", Some(Kind::ApiServer)),
        ("cart.shop:80", Some(Kind::Service)),
        ("10.50.0.10:10250", Some(Kind::Node)),
        ("172.20.0.1:80", Some(Kind::Pod)),
        ("www.shop:80", None),
    ] {
        assert_eq!(classifier.classify(&Target::parse(target.as_bytes())), kind, "{target}");
    }
    Ok(())
}

#[test]
fn what_is_saved_is_loaded() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let cache =
        SnapshotCache { path: directory.path().join("discovery.json"), cluster: CLUSTER.into() };
    assert!(is_empty(&cache.load()));
    let snapshot = load(VERSION_1, CLUSTER)?;
    cache.save(&snapshot)?;
    let again = cache.load();
    assert_eq!(again.facts, snapshot.facts);
    assert!(snapshot.services.iter().all(|s| again.services.by_name(&s.name) == Some(s)));
    assert_eq!(fs::read_dir(&directory)?.count(), 1);
    Ok(())
}

#[test]
fn a_damaged_file_is_ignored() -> Result<()> {
    for length in 0..VERSION_1.trim_end().len() {
        assert!(is_empty(&load(&VERSION_1[..length], CLUSTER)?), "cut at {length}");
    }
    for (whole, damaged) in [("10.244.0.0/16", "10.244.0.0/99"), ("6443", "-1"), ("{", "\0")] {
        assert!(is_empty(&load(VERSION_1.replace(whole, damaged), CLUSTER)?), "{damaged}");
    }
    assert!(is_empty(&load([0xff; 4096], CLUSTER)?));
    Ok(())
}

#[test]
fn a_file_of_a_later_version_is_ignored() -> Result<()> {
    assert!(is_empty(&load(VERSION_1.replace(r#""version":1"#, r#""version":2"#), CLUSTER)?));
    Ok(())
}

#[test]
fn another_clusters_file_is_ignored() -> Result<()> {
    assert!(is_empty(&load(VERSION_1, "https://10.43.0.1/")?));
    Ok(())
}

#[test]
fn found_proxies_of_version_1_open_whole_and_a_damaged_or_later_file_is_ignored() -> Result<()> {
    const WHOLE: &str = include_str!("cases/proxies-v1.json");
    let file = tempfile::NamedTempFile::new()?;
    for (content, proxies) in [
        (WHOLE, "198.51.100.1:3128 [2001:db8::1]:3128"),
        (&WHOLE[..40], ""),
        (&WHOLE.replace(r#""version":1"#, r#""version":2"#), ""),
    ] {
        fs::write(&file, content)?;
        let loaded = ProxyCache(file.path().into()).load();
        assert_eq!(loaded.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "), proxies);
    }
    Ok(())
}
