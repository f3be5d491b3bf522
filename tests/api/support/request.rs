//! A request under construction. Awaiting it sends it.

use std::fmt::Display;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::task::JoinHandle;

use super::{Answer, Client, Connection, Value};

#[derive(Clone)]
#[must_use]
pub struct Request {
    client: Client,
    method: Method,
    path: String,
    query: Vec<(String, String)>,
    headers: HeaderMap,
    body: Bytes,
}

impl Request {
    pub(super) fn new(client: Client, method: Method, path: &str) -> Self {
        let (query, headers, body) = Default::default();
        Self { client, method, path: path.into(), query, headers, body }
    }

    /// Sets an option as a query parameter, in place of any earlier value.
    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        self.query.retain(|(earlier, _)| earlier != name);
        self.query.push((name.into(), value.to_string()));
        self
    }

    /// Sets a header, in place of any earlier value.
    pub fn header(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        let name = HeaderName::try_from(name).expect("a header name");
        self.headers.insert(name, HeaderValue::from_bytes(value.as_ref()).expect("a header value"));
        self
    }

    pub fn content_type(self, content_type: &str) -> Self {
        self.header("Content-Type", content_type)
    }

    pub fn key(self, key: &str) -> Self {
        self.header("Idempotency-Key", key)
    }

    pub fn body(mut self, body: impl AsRef<[u8]>) -> Self {
        self.body = Bytes::copy_from_slice(body.as_ref());
        self
    }

    pub fn json(self, body: Value) -> Self {
        self.content_type("application/json").body(body.to_string())
    }

    pub fn through(self, client: &Client) -> Self {
        Self { client: client.clone(), ..self }
    }

    /// Sends it in the background.
    pub fn spawn(self) -> JoinHandle<Answer> {
        tokio::spawn(self.into_future())
    }

    /// Follows `next` to the end of a listing, and returns each page's array `member`.
    pub async fn pages(mut self, member: &str) -> Vec<Vec<Value>> {
        let mut pages = Vec::new();
        loop {
            let page = self.clone().await.ok().json();
            pages.push(page[member].as_array().expect("an array").clone());
            match page.get("next") {
                Some(next) => self = self.with("after", next.as_str().expect("a cursor")),
                None => return pages,
            }
        }
    }

    /// For when the gateway may be gone.
    pub async fn attempt(self) -> reqwest::Result<Answer> {
        let request = self.to_string();
        let response = self.begin().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Ok(Answer { request, status, headers, body: response.bytes().await? })
    }

    /// Returns as soon as the response's head has come.
    pub async fn begin(self) -> reqwest::Result<reqwest::Response> {
        let scheme = if self.client.tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}{}", self.client.address(), self.target());
        let request = self.client.http.request(self.method, url);
        request.headers(self.headers).body(self.body).send().await
    }

    /// Writes it to a new socket exactly as given, where a client library would tidy it.
    pub async fn open(self) -> Connection {
        let mut connection = self.open_head().await;
        connection.write(&self.body).await;
        connection
    }

    /// Like [`Self::open`], but leaves the body to the caller.
    pub async fn open_head(&self) -> Connection {
        let mut connection = Connection::open(&self.client).await;
        connection.write(self.head()).await;
        connection
    }

    pub async fn verbatim(self) -> Answer {
        let request = self.to_string();
        Answer { request, ..self.open().await.answer().await }
    }

    /// The HTTP/1.1 head.
    pub fn head(&self) -> Vec<u8> {
        let mut headers = self.headers.clone();
        headers.entry("host").or_insert(HeaderValue::from_static("localhost"));
        if !headers.contains_key("transfer-encoding") {
            headers.entry("content-length").or_insert(self.body.len().into());
        }
        let mut head = format!("{} {} HTTP/1.1\r\n", self.method, self.target()).into_bytes();
        for (name, value) in &headers {
            head.extend([name.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"].concat());
        }
        head.extend(b"\r\n");
        head
    }

    pub fn target(&self) -> String {
        let mut target = self.path.clone();
        for (name, value) in &self.query {
            let separator = if target.contains('?') { '&' } else { '?' };
            let value = utf8_percent_encode(value, NON_ALPHANUMERIC);
            target += &format!("{separator}{name}={value}");
        }
        target
    }
}

impl Display for Request {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let body = String::from_utf8_lossy(&self.body[..self.body.len().min(300)]);
        let headers = format!("{:?}", self.headers);
        write!(f, "{} {:.400} {headers:.400} {body:?}", self.method, self.target())
    }
}

impl IntoFuture for Request {
    type Output = Answer;
    type IntoFuture = BoxFuture<'static, Answer>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async { self.attempt().await.expect("an answer") })
    }
}
