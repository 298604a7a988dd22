//! A stand-in API server that serves fixed lists, in pages, and keeps every watch silent.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tungstenite::WebSocket;
use tungstenite::handshake::derive_accept_key;
use tungstenite::protocol::Role;

use crate::Rig;
use crate::stand_in::listen;

/// About what a real API server, a kubelet and a runtime take together to start a command.
const EXEC_TIME: Duration = Duration::from_millis(250);
const STDOUT: u8 = 1;

/// Objects by the path that lists them.
pub type Lists = BTreeMap<String, Vec<Value>>;

/// Single objects by their paths. At a path that ends in `/exec` stands what the command prints, or
/// else the status with which it is refused.
pub type Objects = BTreeMap<String, Value>;

/// A listening API server. It stops accepting on drop.
pub struct ApiServer {
    /// A file that leads to it.
    pub kubeconfig: PathBuf,
    listener: TcpListener,
}

impl ApiServer {
    /// One that has these lists by their paths. Every other list is empty.
    pub fn start(rig: &Rig, lists: Lists) -> Result<Self> {
        Self::with_objects(rig, lists, Objects::new())
    }

    /// The same, with objects that are read one by one.
    pub fn with_objects(rig: &Rig, lists: Lists, objects: Objects) -> Result<Self> {
        let content = Arc::new((lists, objects));
        let listener = listen(&rig.node, "127.0.0.1:0")?;
        let kubeconfig = json!({
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "clusters": [{
                "name": "c",
                "cluster": {"server": format!("http://{}", listener.local_addr()?)},
            }],
        });
        let accepting = listener.try_clone()?;
        std::thread::spawn(move || {
            while let Ok((stream, _)) = accepting.accept() {
                let content = Arc::clone(&content);
                std::thread::spawn(move || while answer(&stream, &content).is_ok() {});
            }
        });
        Ok(Self { kubeconfig: rig.file("kubeconfig", kubeconfig.to_string())?, listener })
    }
}

impl Drop for ApiServer {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
    }
}

fn answer(mut stream: &TcpStream, (lists, singles): &(Lists, Objects)) -> Result<()> {
    let head: Vec<_> = BufReader::new(stream)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let url = head.first().and_then(|line| line.split(' ').nth(1)).context("no request")?;
    let parameter = |name: &str| {
        url.split(['?', '&']).find_map(|pair| pair.strip_prefix(name)?.parse::<usize>().ok())
    };
    if url.contains("watch=true") {
        return Ok(stream.write_all(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")?);
    }
    if let Some((pod, _)) = url.split_once("/exec?") {
        return exec(stream, &head, singles.get(&format!("{pod}/exec")).context("no such pod")?);
    }
    // The agent asks for its own node by name, and none of these is that.
    let path = url
        .split('?')
        .next()
        .filter(|_| !(url.contains("/nodes?") && url.contains("fieldSelector")));
    let objects = path.and_then(|path| lists.get(path)).map_or(&[][..], Vec::as_slice);
    let total = objects.len();
    let first = parameter("continue=").unwrap_or(0);
    let end = total.min(first + parameter("limit=").unwrap_or(total));
    let mut metadata = json!({"resourceVersion": "1"});
    if end < total {
        // Without `remainingItemCount` the agent does not wait minutes for its turn among a thousand.
        metadata["continue"] = end.to_string().into();
    }
    let list = || json!({"metadata": metadata, "items": objects.get(first..end)}).to_string();
    let body = path.and_then(|path| singles.get(path)).map_or_else(list, Value::to_string);
    Ok(stream.write_all(
        format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes(),
    )?)
}

fn exec(mut stream: &TcpStream, head: &[String], result: &Value) -> Result<()> {
    std::thread::sleep(EXEC_TIME);
    if let Some(code) = result.as_u64() {
        return Ok(write!(stream, "HTTP/1.1 {code} No\r\nContent-Length: 0\r\n\r\n")?);
    }
    let key =
        head.iter().find_map(|line| line.strip_prefix("sec-websocket-key: ")).context("no key")?;
    write!(
        stream,
        "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
         Sec-WebSocket-Protocol: v4.channel.k8s.io\r\nSec-WebSocket-Accept: {}\r\n\r\n",
        derive_accept_key(key.as_bytes())
    )?;
    let mut socket = WebSocket::from_raw_socket(stream, Role::Server, None);
    for piece in result.to_string().as_bytes().chunks(32 << 10) {
        socket.send([&[STDOUT], piece].concat().into())?;
    }
    socket.close(None)?;
    loop {
        socket.read()?;
    }
}
