//! Keeps the objects that are written, with versions and conflicts, in memory and by tokio's clock.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt::Debug;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use http::{Method, Request, Response};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tower::Service;

use crate::{Content, parameter};

/// Long enough for two writers to meet.
const LATENCY: Duration = Duration::from_millis(10);

/// A request, and how it ended.
pub struct Exchange {
    /// When it came, since the start.
    pub time: Duration,
    /// Its method.
    pub method: Method,
    /// The answer's status.
    pub status: u16,
}

type Refusal = fn(u64, &str) -> Option<u16>;

struct State {
    /// By their paths.
    objects: BTreeMap<String, Value>,
    exchanges: Vec<Exchange>,
    start: Instant,
    refusal: Refusal,
}

/// An API server that has every node that it is asked for.
#[derive(Clone)]
pub struct Store(Arc<Mutex<State>>);

impl Store {
    /// `refusal` gives the status, if any, with which a path is refused in a second since the start.
    pub fn new(refusal: Refusal) -> Self {
        let (objects, exchanges) = Default::default();
        Self(Arc::new(Mutex::new(State { objects, exchanges, start: Instant::now(), refusal })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no holder has panicked")
    }

    /// The objects that this `path` lists.
    pub fn list(&self, path: &str) -> Vec<Value> {
        self.state().listed(path).cloned().collect()
    }

    /// Takes the requests that have come since the last call.
    pub fn exchanges(&self) -> Vec<Exchange> {
        std::mem::take(&mut self.state().exchanges)
    }

    /// A way to it for one client.
    pub fn service<B: BodyExt<Data: Send, Error: Debug> + Send>(
        &self,
    ) -> impl Service<Request<B>, Response = Response<String>, Error = Infallible, Future: Send> + use<B>
    {
        let store = self.clone();
        tower::service_fn(move |request: Request<B>| {
            let store = store.clone();
            async move {
                let (head, body) = request.into_parts();
                let body = body.collect().await.expect("a whole body").to_bytes();
                sleep(LATENCY).await;
                let (mut state, body) =
                    (store.state(), serde_json::from_slice(&body).unwrap_or_default());
                let (time, path) = (state.start.elapsed(), head.uri.path());
                let answer = (state.refusal)(time.as_secs(), path).map_or_else(
                    || state.answer(&head.method, path, head.uri.query().unwrap_or_default(), body),
                    Err,
                );
                let (status, body) = answer.map_or_else(
                    |code| (code, json!({"code": code, "reason": if code == 404 { "NotFound" } else { "Refused" }})),
                    |it| (200, it),
                );
                state.exchanges.push(Exchange { time, method: head.method, status });
                Ok(Response::builder()
                    .status(status)
                    .body(body.to_string())
                    .expect("a valid status"))
            }
        })
    }
}

impl State {
    fn listed<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a Value> {
        let (start, plural) = path.rsplit_once('/').unwrap_or_default();
        let (start, plural) = (format!("{start}/"), format!("/{plural}/"));
        let below =
            self.objects.range(start.clone()..).take_while(move |it| it.0.starts_with(&start));
        below.filter(move |it| it.0.contains(&plural)).map(|it| it.1)
    }

    fn answer(
        &mut self,
        method: &Method,
        path: &str,
        query: &str,
        mut body: Value,
    ) -> Result<Value, u16> {
        let version = |it: &Value| it["metadata"]["resourceVersion"].clone();
        match *method {
            Method::GET if path == "/api/v1/nodes" => {
                let name = parameter(query, "fieldSelector").and_then(|it| it.rsplit("%3D").next());
                Ok(json!({"metadata": {}, "items": [{"metadata": {"name": name, "uid": "u"}}]}))
            }
            Method::GET if path.ends_with("/proxyfaults") => {
                let slim = self.listed(path).map(|it| json!({"metadata": it["metadata"]}));
                let lists = [(path.to_owned(), slim.collect())].into();
                Ok(Content { lists, ..Content::default() }.page(path, query))
            }
            Method::GET => self.objects.get(path).cloned().ok_or(404),
            Method::DELETE => match self.objects.get(path).map(version) {
                Some(it) if it != body["preconditions"]["resourceVersion"] => Err(409),
                _ => self.objects.remove(path).ok_or(404),
            },
            _ => {
                let name = body["metadata"]["name"].as_str().unwrap_or_default();
                let path =
                    if method == Method::POST { format!("{path}/{name}") } else { path.to_owned() };
                if self.objects.get(&path).map(version).unwrap_or_default() != version(&body) {
                    return Err(409);
                }
                let namespace =
                    path.split_once("/namespaces/").and_then(|it| it.1.split('/').next());
                body["metadata"]["namespace"] = json!(namespace);
                let last = version(&body).as_str().and_then(|it| it.parse().ok()).unwrap_or(0_u64);
                body["metadata"]["resourceVersion"] = (last + 1).to_string().into();
                self.objects.insert(path, body.clone());
                Ok(body)
            }
        }
    }
}
