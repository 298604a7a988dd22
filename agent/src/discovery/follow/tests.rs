//! The back-off of a source, on a clock that only waiting moves.

use std::cell::RefCell;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::anyhow;
use k8s_openapi::api::core::v1::Service;
use kube::core::Status;
use kube::runtime::watcher;
use proxywatch_core::cluster::DiscoverySource;
use stand_in_api::Content;
use tokio::time::{Instant, sleep, timeout};

use super::{Follower, Pace, SourceObserver, in_time};

fn follower() -> Follower {
    let observer: SourceObserver = Arc::new(|_, _| {});
    Follower::new(DiscoverySource::Services, &observer)
}

fn answered(code: u16) -> anyhow::Error {
    kube::Error::Api(Status { code, ..Status::default() }.into()).into()
}

/// How many seconds `follower` waits after `error`, without the jitter.
async fn wait_after(follower: &mut Follower, error: &anyhow::Error) -> f64 {
    fastrand::seed(1);
    let jitter = 0.5 + fastrand::f64();
    fastrand::seed(1);
    let start = Instant::now();
    follower.failed(error).await;
    start.elapsed().as_secs_f64() / jitter
}

async fn expect_waits(follower: &mut Follower, error: &anyhow::Error, waits: &[f64]) {
    for want in waits {
        let waited = wait_after(follower, error).await;
        // The clock rounds a sleep up to a whole millisecond.
        assert!((waited - want).abs() < 0.01, "{waited} s, not {want} s, after {error}");
    }
}

#[tokio::test(start_paused = true)]
async fn in_an_outage_the_wait_doubles_up_to_twenty_seconds() {
    for error in [anyhow!("connection refused"), answered(500), answered(429)] {
        expect_waits(&mut follower(), &error, &[0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 20.0, 20.0]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_refusal_the_wait_quadruples_up_to_half_an_hour() {
    for code in [403, 404] {
        let mut follower = follower();
        let waits = [0.5, 2.0, 8.0, 32.0, 128.0, 512.0, 1800.0, 1800.0];
        expect_waits(&mut follower, &answered(code), &waits).await;
        expect_waits(&mut follower, &answered(500), &[20.0]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn three_quiet_minutes_start_the_back_off_afresh() {
    let (mut follower, error) = (follower(), answered(500));
    expect_waits(&mut follower, &error, &[0.5, 1.0]).await;
    sleep(Duration::from_secs(179)).await;
    expect_waits(&mut follower, &error, &[2.0]).await;
    sleep(Duration::from_secs(181)).await;
    expect_waits(&mut follower, &error, &[0.5]).await;
}

#[tokio::test(start_paused = true)]
async fn a_read_is_repeated_until_it_works_which_ends_the_back_off() {
    let health = Arc::new(Mutex::new(Vec::new()));
    let told = Arc::clone(&health);
    let observer: SourceObserver = Arc::new(move |_, is_up| told.lock().unwrap().push(is_up));
    let mut follower = Follower::new(DiscoverySource::Nodes, &observer);
    let results = RefCell::new([Err(answered(500)), Err(answered(403)), Ok(7)].into_iter());
    let read = || std::future::ready(results.borrow_mut().next().unwrap());
    assert_eq!(follower.read(read).await, 7);
    assert_eq!(*health.lock().unwrap(), [false, false, false, true]);
    expect_waits(&mut follower, &answered(500), &[0.5]).await;
}

#[tokio::test(start_paused = true)]
async fn a_read_that_hangs_is_given_up_after_two_minutes() {
    let start = Instant::now();
    assert!(in_time::<()>(std::future::pending()).await.is_err());
    assert_eq!(start.elapsed().as_secs(), 120);
}

/// How many requests `follower` makes in an hour, of a server that lists and refuses every watch.
async fn requests_in_an_hour(follower: Follower) -> usize {
    let (server, urls) = Content { refuses_watches: true, ..Content::default() }.in_memory();
    let api = kube::Api::<Service>::all(kube::Client::new(server, "default"));
    let watch = follower.watch(api, watcher::Config::default(), drop, drop);
    timeout(Duration::from_hours(1), watch).await.unwrap_err();
    urls.try_iter().count()
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_is_refused_after_its_list_backs_off() {
    let requests = requests_in_an_hour(follower()).await;
    assert!((8..=24).contains(&requests), "{requests}");
}

#[tokio::test(start_paused = true)]
async fn a_large_list_is_not_asked_for_before_its_turn() {
    assert_eq!(requests_in_an_hour(follower().listing_in_turn(Pace::default())).await, 0);
}
