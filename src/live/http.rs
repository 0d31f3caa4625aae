//! A small read-only web server, on a thread that sleeps while nobody calls.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{self, HeaderMap};
use axum::http::uri::Authority;
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use fedsa_common::Fault;
use fedsa_coordinator::server::Port;
use fedsa_report::page::content_security_policy;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task;
use tokio::time::{sleep, timeout};

use super::Showing;
use super::board::Board;

const MOST_CONNECTIONS: usize = 64;
/// Each connection carries one request, and lasts no longer than this.
const CONNECTION_LIFE: Duration = Duration::from_secs(15);
/// Room for the cookies that other programs on `localhost` leave in a browser.
const LARGEST_HEAD: usize = 64 << 10;
/// The least time between two connections, so that a flood cannot take a core from the rounds.
const BREATH: Duration = Duration::from_millis(5);
/// How long answers that are under way may hold up the end of a run.
const LAST_ANSWERS: Duration = Duration::from_millis(250);

/// Serves until it is dropped.
pub(super) struct Server(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Server {
    pub fn start(port: Port, showing: &Showing, board: Arc<Board>) -> Result<Self, Fault> {
        let failed = |error| Fault::failed(format!("cannot serve the live page: {error}"));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
        let listener = {
            let _within = runtime.enter();
            port.register()?
        };
        let routes = Router::new()
            .route("/", get(page))
            .route("/metrics", get(metrics))
            .fallback(async || (StatusCode::NOT_FOUND, "there are only / and /metrics\n"))
            .layer(middleware::from_fn_with_state(Arc::new(OwnNames::new(showing)), guard))
            .with_state(board);
        let (stop, stopped) = oneshot::channel();
        let serve = move || runtime.block_on(serve(listener, routes, stopped));
        Ok(Self(Some((stop, thread::Builder::new().name("live page".into()).spawn(serve).map_err(failed)?))))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let Some((stop, thread)) = self.0.take() else { return };
        drop(stop);
        thread.join().ok();
    }
}

async fn serve(listener: TcpListener, routes: Router, mut stopped: oneshot::Receiver<()>) {
    let mut open: VecDeque<task::JoinHandle<()>> = VecDeque::new();
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            _ = &mut stopped => break,
        };
        if let Ok((socket, _)) = accepted {
            open.retain(|task| !task.is_finished());
            // The oldest makes room, so that idle connections cannot lock viewers out.
            if open.len() == MOST_CONNECTIONS {
                open.pop_front().iter().for_each(task::JoinHandle::abort);
            }
            open.push_back(tokio::spawn(answer(socket, routes.clone())));
        }
        sleep(BREATH).await;
    }
    let answered = async {
        for task in open {
            task.await.ok();
        }
    };
    timeout(LAST_ANSWERS, answered).await.ok();
}

async fn answer(socket: TcpStream, routes: Router) {
    let mut http = http1::Builder::new();
    http.keep_alive(false).half_close(true).max_buf_size(LARGEST_HEAD);
    let ending =
        timeout(CONNECTION_LIFE, http.serve_connection(TokioIo::new(socket), TowerToHyperService::new(routes))).await;
    tracing::trace!("a connection to the live page ended: {ending:?}");
}

async fn page(State(board): State<Arc<Board>>, headers: HeaderMap) -> impl IntoResponse {
    let snapshot = board.read().await;
    let page = Html(snapshot.page());
    // Only browsers name the type, and only they come back for more.
    if text(&headers, header::ACCEPT).is_some_and(|types| types.contains("text/html")) {
        board.note_view(&snapshot);
    }
    page
}

async fn metrics(State(board): State<Arc<Board>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], board.read().await.metrics())
}

async fn guard(State(names): State<Arc<OwnNames>>, request: Request, next: Next) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, format!("{}; frame-ancestors 'none'", content_security_policy())),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        (header::CACHE_CONTROL, "no-store".into()),
    ];
    if text(request.headers(), header::HOST).is_some_and(|host| names.include(host)) {
        return (headers, next.run(request).await).into_response();
    }
    let refusal = "fedsa does not answer under this host name; use its IP address, or start it with --http-name NAME\n";
    (StatusCode::FORBIDDEN, headers, refusal).into_response()
}

fn text(headers: &HeaderMap, name: header::HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// The names under which the page is served. Under any name at all, a web site could point its own at this address
/// and read the page through a visitor's browser (DNS rebinding). That holds for `0.0.0.0` too, as in a container.
struct OwnNames(Vec<String>);

impl OwnNames {
    fn new(showing: &Showing) -> Self {
        let machine = gethostname::gethostname();
        let given = showing.names.iter().map(String::as_str);
        Self(given.chain([&showing.address, "localhost"]).chain(machine.to_str()).filter_map(host_in).collect())
    }

    fn include(&self, authority: &str) -> bool {
        host_in(authority).is_some_and(|host| self.0.contains(&host) || host.parse::<IpAddr>().is_ok())
    }
}

/// Without the port, which a tunnel or a container may have changed.
fn host_in(authority: &str) -> Option<String> {
    Some(authority.parse::<Authority>().ok()?.host().trim_matches(['[', ']', '.']).to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_and_known_names_are_answered() {
        let names = OwnNames::new(&Showing { address: "hub.example:80".into(), names: vec!["Proxy.example".into()] });
        for own in ["127.0.0.1:9", "[::1]:9", "192.0.2.7", "LOCALHOST:1", "hub.example.:8", "proxy.example"] {
            assert!(names.include(own), "{own}");
        }
        for foreign in ["", "other.example", "localhost.other.example", "127.0.0.1.other.example:9", "a b"] {
            assert!(!names.include(foreign), "{foreign}");
        }
    }
}
