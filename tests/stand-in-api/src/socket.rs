//! Gives the answers over HTTP.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use anyhow::{Context, Result};

use crate::{Answer, Content};

impl Content {
    /// Serves until `listener` is shut down. Returns the URLs that are asked for.
    pub fn serve_on(self, listener: TcpListener) -> Receiver<String> {
        let (content, (asked, urls)) = (Arc::new(self), channel());
        std::thread::spawn(move || {
            while let Ok((stream, _)) = listener.accept() {
                let (content, asked) = (Arc::clone(&content), asked.clone());
                std::thread::spawn(move || converse(&stream, &content, &asked));
            }
        });
        urls
    }
}

fn converse(mut stream: &TcpStream, content: &Content, asked: &Sender<String>) -> Result<()> {
    loop {
        let lines = BufReader::new(stream).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let url = head.first().and_then(|line| line.split(' ').nth(1)).context("no request")?;
        let header = |name| head.iter().find_map(|it| it.strip_prefix(name)?.strip_prefix(": "));
        let _ = asked.send(url.to_owned());
        match content.answer(url, header("authorization")) {
            Answer::Document { status, body } => {
                let connection = if content.closes_connections { "close" } else { "keep-alive" };
                let response = format!(
                    "HTTP/1.1 {status} X\r\nConnection: {connection}\r\n\
                     Content-Length: {}\r\n\r\n{body}",
                    body.len()
                );
                stream.write_all(response.as_bytes())?;
                if content.closes_connections {
                    return Ok(());
                }
            }
            Answer::SilentWatch => {
                stream.write_all(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")?;
            }
        }
    }
}
