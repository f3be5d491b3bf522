//! ActiveMQ's REST API.

mod guards;
mod receiving;
mod sending;

use http::Method;

use crate::support::*;

const FORM: &str = "application/x-www-form-urlencoded";

async fn start() -> Gateway {
    Gateway::with_config("activemq-api = true").await
}

fn request(client: &Client, method: Method, destination: &Destination) -> Request {
    let (kind, name) = destination.address.split_once('/').expect("an address");
    client.request(method, &format!("/api/message/{name}")).with("type", kind)
}

/// What `curl -d` sends.
fn post(client: &Client, destination: &Destination, form: impl AsRef<[u8]>) -> Request {
    request(client, Method::POST, destination).content_type(FORM).body(form)
}

fn get(client: &Client, destination: &Destination) -> Request {
    request(client, Method::GET, destination).with("readTimeout", PATIENCE.as_millis())
}

fn poll(client: &Client, destination: &Destination) -> Request {
    get(client, destination).with("readTimeout", 0)
}
