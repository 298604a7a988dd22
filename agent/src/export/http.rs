//! Serves `/metrics`, `/healthz` and `/readyz`.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use anyhow::{Result, anyhow};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tracing::debug;

use super::Health;

/// One more closes the oldest, so that idle or slow clients cannot lock a scraper out.
const MAX_CONNECTIONS: usize = 64;
const MAX_REQUEST_BYTES: usize = 16 << 10;
const CONNECTION_LIFETIME: Duration = Duration::from_secs(30);
/// With this many scrapes unread, another gets the latest of them again, and takes no more memory.
const MAX_UNREAD_SCRAPES: usize = 3;

/// The text of one scrape.
struct Scrape(Arc<String>);

impl AsRef<[u8]> for Scrape {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

/// The scrapes that are still being sent, the oldest first.
#[derive(Default)]
struct UnreadScrapes(Mutex<Vec<Weak<String>>>);

impl UnreadScrapes {
    fn next(&self, render: impl FnOnce() -> Result<String>) -> Result<Scrape> {
        let mut unread = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        unread.retain(|text| text.strong_count() > 0);
        if let Some(latest) = unread.get(MAX_UNREAD_SCRAPES - 1).and_then(Weak::upgrade) {
            return Ok(Scrape(latest));
        }
        let text = Arc::new(render()?);
        unread.push(Arc::downgrade(&text));
        Ok(Scrape(text))
    }
}

/// Listens on `address`. `[::]` means every address, also on a host without IPv6.
pub async fn bind(address: SocketAddr) -> Result<TcpListener> {
    let everywhere = address.is_ipv6() && address.ip().is_unspecified();
    let result = match TcpListener::bind(address).await {
        Err(error) if everywhere && error.kind() != io::ErrorKind::AddrInUse => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await
        }
        result => result,
    };
    result.map_err(|error| {
        anyhow!("cannot listen on {address}: {error}; choose another address or port with --listen")
    })
}

/// Answers requests for as long as it is polled.
pub async fn serve(listener: TcpListener, health: Arc<Health>) -> Infallible {
    let mut connections = VecDeque::<JoinHandle<_>>::new();
    let scrapes = Arc::<UnreadScrapes>::default();
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                debug!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        connections.retain(|connection| !connection.is_finished());
        if connections.len() == MAX_CONNECTIONS {
            connections.pop_front().inspect(JoinHandle::abort);
        }
        let (health, scrapes) = (Arc::clone(&health), Arc::clone(&scrapes));
        let service = service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(respond(&request, &health, &scrapes)))
        });
        let connection = http1::Builder::new()
            .keep_alive(false)
            .half_close(true)
            .max_buf_size(MAX_REQUEST_BYTES)
            .serve_connection(TokioIo::new(stream), service);
        connections.push_back(tokio::spawn(tokio::time::timeout(CONNECTION_LIFETIME, connection)));
        // Let it be answered before a burst of others can push it out.
        tokio::task::yield_now().await;
    }
}

fn respond(
    request: &Request<Incoming>,
    health: &Health,
    scrapes: &UnreadScrapes,
) -> Response<Full<Bytes>> {
    let checked = |result: Result<(), String>| match result {
        Ok(()) => (StatusCode::OK, Bytes::from("ok\n")),
        Err(reason) => (StatusCode::SERVICE_UNAVAILABLE, (reason + "\n").into()),
    };
    let (status, body) = match request.uri().path() {
        _ if !matches!(*request.method(), Method::GET | Method::HEAD) => {
            (StatusCode::METHOD_NOT_ALLOWED, "use GET\n".into())
        }
        "/metrics" => match scrapes.next(|| health.metrics().render()) {
            Ok(text) => (StatusCode::OK, Bytes::from_owner(text)),
            Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n").into()),
        },
        "/healthz" => checked(health.alive()),
        "/readyz" => checked(health.ready()),
        _ => (StatusCode::NOT_FOUND, "try /metrics, /healthz or /readyz\n".into()),
    };
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    let text = HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
    response.headers_mut().insert(CONTENT_TYPE, text);
    response
}

#[cfg(test)]
mod tests {
    use super::UnreadScrapes;

    #[test]
    fn scrapes_that_nobody_reads_share_their_text() {
        let scrapes = UnreadScrapes::default();
        let scrape = |n: u8| scrapes.next(|| Ok(n.to_string())).unwrap();
        let mut held: Vec<_> = (1..=5).map(scrape).collect();
        assert_eq!(held.iter().map(|it| it.0.as_str()).collect::<String>(), "12333");
        held.remove(0);
        assert_eq!(*scrape(6).0, "6");
    }
}
