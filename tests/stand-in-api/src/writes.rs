//! Takes objects that are written, in memory and by tokio's clock.

use std::convert::Infallible;
use std::fmt::Debug;
use std::sync::mpsc::{Receiver, channel};

use http::{Method, Request, Response};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tokio::time::Instant;
use tower::Service;

/// A request that wrote an object.
pub struct Write {
    /// When it came, in seconds since the start.
    pub second: u64,
    /// Its method.
    pub method: Method,
    /// Its body.
    pub body: Value,
}

/// A service that answers with the status that `status_at` gives for each second since the start,
/// and the requests that reach it.
pub fn taking_writes<B: BodyExt<Data: Send, Error: Debug> + Send>(
    status_at: fn(u64) -> u16,
) -> (
    impl Service<Request<B>, Response = Response<String>, Error = Infallible, Future: Send>,
    Receiver<Write>,
) {
    let (start, (noted, writes)) = (Instant::now(), channel());
    let service = tower::service_fn(move |request: Request<B>| {
        let noted = noted.clone();
        async move {
            let (second, method) = (start.elapsed().as_secs(), request.method().clone());
            let body = request.into_body().collect().await.expect("a whole body").to_bytes();
            let body = serde_json::from_slice(&body).expect("an object in JSON");
            let _ = noted.send(Write { second, method, body });
            let code = status_at(second);
            let answer = json!({"metadata": {}, "involvedObject": {}, "code": code});
            Ok(Response::builder().status(code).body(answer.to_string()).expect("a valid status"))
        }
    });
    (service, writes)
}
