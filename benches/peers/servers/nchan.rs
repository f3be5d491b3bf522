//! Nchan, the publish and subscribe module for nginx, keeping messages in memory.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{free_port, once_answering};
use crate::load::http::Request;
use crate::process::{INSTALL_HINT, Process, peer};

const MODULE: &str = "/usr/lib/nginx/modules/ngx_nchan_module.so";
pub const PUBLISH: &str = "/publish";
pub const EVENTS: &str = "/events";

pub async fn start(directory: &Path, workers: usize) -> Result<(Process, u16)> {
    ensure!(Path::new(MODULE).exists(), "Nchan is not installed; {INSTALL_HINT}");
    let port = free_port()?;
    // `reuseport` spreads the streams evenly; without it one worker takes nearly all.
    let settings = format!(
        "load_module {MODULE};
        daemon off;
        pid nginx.pid;
        error_log stderr;
        worker_processes {workers};
        events {{ worker_connections 4096; }}
        http {{
            access_log off;
            keepalive_requests 1000000000;
            client_body_temp_path temp;
            fastcgi_temp_path temp;
            proxy_temp_path temp;
            scgi_temp_path temp;
            uwsgi_temp_path temp;
            server {{
                listen 127.0.0.1:{port} reuseport;
                nchan_channel_id t;
                nchan_message_buffer_length 1000;
                location = {PUBLISH} {{ nchan_publisher; }}
                location = {EVENTS} {{ nchan_subscriber eventsource; }}
                location = /ready {{ return 204; }}
            }}
        }}"
    );
    std::fs::write(directory.join("nginx.conf"), settings)?;
    let mut nginx = peer("nginx")?;
    nginx.arg("-p").arg(directory).args(["-c", "nginx.conf"]);
    let process = Process::spawn(&mut nginx, directory)?.ended_gently();
    once_answering(process, port, Request::get("/ready", "*/*")).await
}
