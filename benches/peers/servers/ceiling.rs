//! An axum server that reads a request and does nothing: the most that the gateway could reach.

use std::net::Ipv4Addr;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use axum::Router;
use axum::body::Bytes;
use axum::routing::post;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::runtime::Builder;
use tower::ServiceExt;

use crate::process::Process;

/// Runs this program again, as the server.
pub async fn start(directory: &Path, threads: usize) -> Result<(Process, u16)> {
    let mut this = Command::new(std::env::current_exe()?);
    let mut process = Process::spawn(this.arg(format!("--ceiling={threads}")), directory)?;
    let port = process.announced_port().await?;
    Ok((process, port))
}

/// Answers every POST with 200, so that it can be sent the gateway's own requests.
pub fn serve(threads: usize) -> Result<()> {
    let mut runtime =
        if threads == 1 { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    runtime.worker_threads(threads).enable_all().build()?.block_on(async {
        // `with_state` builds the routes now instead of at each request.
        let router: Router =
            Router::new().route("/{*path}", post(async |_: Bytes| ())).with_state(());
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        eprintln!("listening on http://{}", listener.local_addr()?);
        loop {
            let (stream, _) = listener.accept().await?;
            stream.set_nodelay(true)?;
            let router = router.clone();
            let service = service_fn(move |request| router.clone().oneshot(request));
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    })
}
