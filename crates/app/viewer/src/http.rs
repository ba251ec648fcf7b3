//! The server. It listens on the loopback address only, and answers only those who know its address's random token.
//!
//! `GET /TOKEN/` is the page, and `POST /TOKEN/api/QUESTION` takes and gives JSON. No request names a file.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::http::uri::Authority;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};

use crate::Job;
use crate::api::{self, Refusal};

const MAX_BODY_BYTES: usize = 1 << 20;
const PAUSE: Duration = Duration::from_millis(100);
const MAX_ANSWERS_AT_ONCE: usize = 16;
/// The port is not checked, because `ssh -L` may give it another number.
const OWN_HOSTS: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];
const HEADERS: [(HeaderName, &str); 4] = [
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
];

pub struct Server {
    listener: TcpListener,
    port: u16,
    token: String,
}

struct Site {
    job: Job,
    token: String,
}

impl Server {
    /// Port 0 stands for any that is free.
    pub fn bind(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self {
            port: listener.local_addr()?.port(),
            listener,
            token: format!("{:032x}", u128::from_le_bytes(random)),
        })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.token)
    }

    /// Serves until the job's progress is cancelled. The job is dropped then, and with it any unpacked archive.
    pub fn run(self, job: Job) -> io::Result<()> {
        let site = Arc::new(Site { job, token: self.token });
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.enable_all().max_blocking_threads(MAX_ANSWERS_AT_ONCE).build()?.block_on(async {
            // The first rank loads while the browser starts.
            let early = site.clone();
            tokio::task::spawn_blocking(move || early.job.origin());
            self.listener.set_nonblocking(true)?;
            let listener = tokio::net::TcpListener::from_std(self.listener)?;
            while !site.job.progress.is_cancelled() {
                let Ok(accepted) = tokio::time::timeout(PAUSE, listener.accept()).await else { continue };
                let Ok((stream, _)) = accepted else {
                    // Out of file descriptors, until some connection closes.
                    tokio::time::sleep(PAUSE).await;
                    continue;
                };
                stream.set_nodelay(true).ok();
                let site = site.clone();
                let service = service_fn(move |request| respond(site.clone(), request));
                tokio::spawn(
                    http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service),
                );
            }
            Ok(())
        })
    }
}

async fn respond(site: Arc<Site>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
    let (status, kind, body) = match route(site, request).await {
        Ok((kind, body)) => (StatusCode::OK, kind, body),
        Err((status, message)) => (status, "text/plain; charset=utf-8", message),
    };
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    let headers = HEADERS.into_iter().chain([(header::CONTENT_TYPE, kind)]);
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    Ok(response)
}

/// The type and the body of the answer.
async fn route(site: Arc<Site>, request: Request<Incoming>) -> Result<(&'static str, String), (StatusCode, String)> {
    let (head, body) = request.into_parts();
    let host = head.headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    if !host.is_some_and(|host| OWN_HOSTS.iter().any(|own| own.eq_ignore_ascii_case(host.host()))) {
        return Err((
            StatusCode::FORBIDDEN,
            "Open this server as 127.0.0.1 or localhost, through ssh -L if it is remote.".into(),
        ));
    }
    let path = head.uri.path().strip_prefix('/').and_then(|path| path.split_once('/'));
    let Some((_, rest)) =
        path.filter(|(token, _)| constant_time_eq::constant_time_eq(token.as_bytes(), site.token.as_bytes()))
    else {
        return Err((
            StatusCode::FORBIDDEN,
            "Open the whole address that npuprof view printed. Each run has a new one.".into(),
        ));
    };
    match (head.method, rest.strip_prefix("api/")) {
        (Method::GET, None) if rest.is_empty() => Ok(("text/html; charset=utf-8", api::page(&site.job))),
        (Method::POST, Some(question)) => {
            let too_large = |_| (StatusCode::PAYLOAD_TOO_LARGE, "A request may have up to 1 MiB.".into());
            let body = Limited::new(body, MAX_BODY_BYTES).collect().await.map_err(too_large)?.to_bytes();
            let question = question.to_owned();
            match tokio::task::spawn_blocking(move || api::answer(&site.job, &question, &body)).await {
                Ok(Ok(json)) => Ok(("application/json", json)),
                Ok(Err(Refusal(message))) => Err((StatusCode::BAD_REQUEST, message)),
                Err(error) => {
                    Err((StatusCode::INTERNAL_SERVER_ERROR, format!("npuprof failed; please report it: {error}")))
                }
            }
        }
        _ => Err((StatusCode::NOT_FOUND, "There is nothing at this address.".into())),
    }
}
