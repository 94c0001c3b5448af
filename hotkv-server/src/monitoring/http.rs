//! The HTTP side of `metrics-port`: one small request a connection, and one response.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use prometheus_client::encoding::prometheus_text;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::{health, metrics};
use crate::connection::Socket;
use crate::server::{Listener, Shared};

/// Further connections wait to be accepted.
const MAX_CONNECTIONS: usize = 16;
const MAX_REQUEST: usize = 8 * 1024;
const MAX_HEADERS: usize = 64;
/// For a request to arrive, and again for its response to leave.
const PATIENCE: Duration = Duration::from_secs(5);

/// Answers requests until it is aborted.
pub(crate) async fn run(listener: Listener, server: Arc<Shared>) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = Arc::clone(&places).acquire_owned().await {
        let socket = listener.next(&server).await.socket;
        tokio::spawn(answer(socket, Arc::clone(&server), place));
    }
}

async fn answer(
    mut socket: Socket,
    server: Arc<Shared>,
    _: OwnedSemaphorePermit,
) -> io::Result<()> {
    let request = timeout(PATIENCE, read_request(&mut socket)).await??;
    let has_body = request.as_ref().map_or(true, |request| request.method != "HEAD");
    let response = match request {
        // The engine's locks can be held for long, by a script for one.
        Ok(request) => spawn_blocking(move || route(&server, &request)).await?,
        Err(status) => Response::refusal(status),
    };
    let send = async {
        socket.write_all(response.to_text(has_body).as_bytes()).await?;
        socket.shutdown().await?;
        // Closing over unread input resets the connection, which can discard the response.
        tokio::io::copy(&mut socket.take(MAX_REQUEST as u64), &mut tokio::io::sink()).await
    };
    timeout(PATIENCE, send).await?.map(drop)
}

struct Request {
    method: String,
    path: String,
}

/// The request, or the status that refuses it.
async fn read_request(socket: &mut Socket) -> io::Result<Result<Request, &'static str>> {
    let (mut bytes, mut socket) =
        (Vec::with_capacity(MAX_REQUEST), socket.take(MAX_REQUEST as u64));
    while socket.read_buf(&mut bytes).await? > 0 {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut head = httparse::Request::new(&mut headers);
        match head.parse(&bytes) {
            Ok(httparse::Status::Partial) => {}
            Ok(httparse::Status::Complete(_)) => {
                let [method, target] = [head.method, head.path].map(Option::unwrap_or_default);
                let path = target.split_once('?').map_or(target, |(path, _)| path);
                return Ok(Ok(Request { method: method.into(), path: path.into() }));
            }
            Err(_) => break,
        }
    }
    let is_too_long = bytes.len() == MAX_REQUEST;
    Ok(Err(if is_too_long { "431 Request Header Fields Too Large" } else { "400 Bad Request" }))
}

fn route(server: &Arc<Shared>, request: &Request) -> Response {
    let verdict = |health: Result<(), String>| match health {
        Ok(()) => Response::text("200 OK", "ok"),
        Err(reason) => Response::text("503 Service Unavailable", &reason),
    };
    match request.path.as_str() {
        _ if !matches!(request.method.as_str(), "GET" | "HEAD") => {
            Response::refusal("405 Method Not Allowed")
        }
        "/metrics" => Response {
            status: "200 OK",
            content_type: prometheus_text::CONTENT_TYPE,
            body: metrics::render(server),
        },
        "/health" => verdict(health::check_alive(server)),
        "/ready" => verdict(health::check_ready(server)),
        _ => Response::text("404 Not Found", "There are /metrics, /health and /ready."),
    }
}

struct Response {
    status: &'static str,
    content_type: &'static str,
    body: String,
}

impl Response {
    fn text(status: &'static str, line: &str) -> Self {
        Self { status, content_type: "text/plain; charset=utf-8", body: format!("{line}\n") }
    }

    fn refusal(status: &'static str) -> Self {
        Self::text(status, status)
    }

    fn to_text(&self, has_body: bool) -> String {
        let Self { status, content_type, body } = self;
        let (length, body) = (body.len(), if has_body { body } else { "" });
        format!(
            "HTTP/1.1 {status}\r\nAllow: GET, HEAD\r\nConnection: close\r\n\
             Content-Type: {content_type}\r\nContent-Length: {length}\r\n\r\n{body}"
        )
    }
}
