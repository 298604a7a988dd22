//! A stand-in API server that serves fixed objects, with lists in pages, and tells what it is asked.
//!
//! [`Content`] decides each answer, and gives it on a socket or in memory. Neither needs privileges.

mod socket;
mod store;
pub mod stored;
mod writes;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::future::ready;
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use http::{Request, Response};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tower::Service;

pub use store::{Exchange, Store};
pub use writes::{Write, taking_writes};

/// Objects by the path that lists them.
pub type Lists = BTreeMap<String, Vec<Value>>;

/// Single objects by their paths. A number is the status with which the path is refused.
pub type Objects = BTreeMap<String, Value>;

/// What the server holds, and how it behaves.
#[derive(Default)]
pub struct Content {
    /// Its lists. Every other list is empty.
    pub lists: Lists,
    /// What is read one by one.
    pub objects: Objects,
    /// The bearer token that each request needs.
    pub token: Option<String>,
    /// Whether a watch is forbidden. Otherwise it stays silent.
    pub refuses_watches: bool,
    /// Whether each request needs a connection of its own.
    pub closes_connections: bool,
    /// Whether a page leaves out how many objects follow it.
    pub hides_totals: bool,
}

enum Answer {
    Document { status: u16, body: String },
    SilentWatch,
}

impl Answer {
    fn refusal(status: u16) -> Self {
        let body = json!({"status": "Failure", "code": status, "message": "refused"});
        Self::Document { status, body: body.to_string() }
    }
}

/// Serves `objects` on loopback, by path: an array as a list, and the rest as [`Objects`]. A `token`
/// among them is required of each request.
///
/// Returns a kubeconfig whose URL has the password `SESAME`, and the URLs that are asked for.
pub fn serve(objects: Value) -> (NamedTempFile, Receiver<String>) {
    let mut content = Content { closes_connections: true, ..Content::default() };
    for (path, value) in serde_json::from_value::<Objects>(objects).expect("a map of paths") {
        match value {
            Value::String(token) if path == "token" => content.token = Some(token),
            Value::Array(items) => drop(content.lists.insert(path, items)),
            Value::Null => {}
            object => drop(content.objects.insert(path, object)),
        }
    }
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port on loopback");
    let server = format!("http://me:SESAME@{}", listener.local_addr().expect("it is bound"));
    let file = NamedTempFile::new().expect("a temporary file");
    std::fs::write(&file, kubeconfig(&server)).expect("room for a kubeconfig");
    (file, content.serve_on(listener))
}

/// The text of a kubeconfig that leads to the URL `server`.
pub fn kubeconfig(server: &str) -> String {
    let kubeconfig = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": server}}],
    });
    kubeconfig.to_string()
}

impl Content {
    /// A service for a client on a paused clock, which would not wait for a socket, and the URLs
    /// that are asked for. It cannot hold a watch open.
    pub fn in_memory<B>(
        self,
    ) -> (
        impl Service<Request<B>, Response = Response<String>, Error = Infallible, Future: Send>,
        Receiver<String>,
    ) {
        let (asked, urls) = channel();
        let service = tower::service_fn(move |request: Request<B>| {
            let url = request.uri().to_string();
            let authorization = request.headers().get("authorization");
            let answer = self.answer(&url, authorization.and_then(|it| it.to_str().ok()));
            let Answer::Document { status, body } = answer else { panic!("{url} needs a socket") };
            let _ = asked.send(url);
            ready(Ok(Response::builder().status(status).body(body).expect("a valid status")))
        });
        (service, urls)
    }

    fn answer(&self, url: &str, authorization: Option<&str>) -> Answer {
        let token = authorization.and_then(|it| it.strip_prefix("Bearer "));
        if self.token.as_deref().is_some_and(|needed| token != Some(needed)) {
            return Answer::refusal(401);
        }
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        if parameter(query, "watch") == Some("true") {
            return if self.refuses_watches { Answer::refusal(403) } else { Answer::SilentWatch };
        }
        match self.objects.get(path) {
            Some(Value::Number(status)) => {
                Answer::refusal(status.to_string().parse().expect("an HTTP status"))
            }
            Some(object) => Answer::Document { status: 200, body: object.to_string() },
            None => Answer::Document { status: 200, body: self.page(path, query).to_string() },
        }
    }

    /// Of all selectors, only that for a name is applied.
    fn page(&self, path: &str, query: &str) -> Value {
        let name =
            parameter(query, "fieldSelector").and_then(|it| it.strip_prefix("metadata.name%3D"));
        let is_selected =
            |object: &&Value| name.is_none_or(|name| object["metadata"]["name"] == name);
        let objects: Vec<_> =
            self.lists.get(path).into_iter().flatten().filter(is_selected).collect();
        let number = |name| parameter(query, name)?.parse::<usize>().ok();
        let first = number("continue").unwrap_or(0);
        let end = objects.len().min(first + number("limit").unwrap_or(objects.len()));
        let mut metadata = json!({"resourceVersion": "1"});
        if end < objects.len() {
            metadata["continue"] = end.to_string().into();
            if !self.hides_totals {
                metadata["remainingItemCount"] = (objects.len() - end).into();
            }
        }
        json!({"metadata": metadata, "items": objects.get(first..end)})
    }
}

fn parameter<'a>(query: &'a str, name: &str) -> Option<&'a str> {
    query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}
