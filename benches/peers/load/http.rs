//! Just enough HTTP/1.1 for the benchmark. A full client would cost more than the servers do, and
//! it shares their cores; this one spends one write and usually one read a request.

use std::io::Write;
use std::mem::MaybeUninit;
use std::net::Ipv4Addr;
use std::pin::Pin;
use std::task::{Poll, ready};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use memchr::memmem;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::timeout;

/// How long a server may keep a request waiting before its row fails.
pub const PATIENCE: Duration = Duration::from_secs(60);
const LARGEST_RESPONSE: usize = 64 << 20;

pub struct Request {
    pub method: &'static str,
    pub path: String,
    pub header: (&'static str, &'static str),
    pub body: Vec<u8>,
}

impl Request {
    pub fn get(path: impl Into<String>, accept: &'static str) -> Self {
        Self { method: "GET", path: path.into(), header: ("Accept", accept), body: Vec::new() }
    }

    pub fn post(path: impl Into<String>, body: impl Into<Vec<u8>>) -> Self {
        let header = ("Content-Type", "text/plain");
        Self { method: "POST", path: path.into(), header, body: body.into() }
    }

    pub fn put(path: impl Into<String>, body: impl Into<Vec<u8>>) -> Self {
        Self { method: "PUT", ..Self::post(path, body) }
    }

    pub fn of_type(self, content_type: &'static str) -> Self {
        Self { header: ("Content-Type", content_type), ..self }
    }
}

/// A 2xx answer. Any other is an error.
pub struct Response<'a> {
    pub status: u16,
    head: &'a [u8],
    pub body: &'a [u8],
}

impl Response<'_> {
    pub fn header(&self, name: &str) -> Result<&str> {
        header(self.head, name).with_context(|| format!("a {} answer has no {name}", self.status))
    }

    pub fn json(&self) -> Result<serde_json::Value> {
        Ok(serde_json::from_slice(self.body)?)
    }
}

pub struct Connection {
    stream: TcpStream,
    host: String,
    output: Vec<u8>,
    input: Vec<u8>,
}

impl Connection {
    pub async fn open(port: u16) -> Result<Self> {
        let stream = timeout(PATIENCE, TcpStream::connect((Ipv4Addr::LOCALHOST, port))).await??;
        stream.set_nodelay(true)?;
        Ok(Self {
            stream,
            host: format!("127.0.0.1:{port}"),
            output: Vec::new(),
            input: Vec::new(),
        })
    }

    pub async fn call(&mut self, request: &Request) -> Result<Response<'_>> {
        let context = || format!("{} {}", request.method, request.path);
        self.ask(request).await.with_context(context)?;
        self.answer().await.with_context(context)
    }

    pub async fn ask(&mut self, request: &Request) -> Result<()> {
        let Request { method, path, header: (name, value), body } = request;
        let (host, length) = (&self.host, body.len());
        self.input.clear();
        self.output.clear();
        write!(
            self.output,
            "{method} {path} HTTP/1.1\r\nHost: {host}\r\n{name}: {value}\r\nContent-Length: {length}\r\n\r\n"
        )?;
        self.output.extend_from_slice(body);
        Ok(timeout(PATIENCE, self.stream.write_all(&self.output))
            .await
            .context("not read in time")??)
    }

    pub async fn answer(&mut self) -> Result<Response<'_>> {
        let (status, start) = self.read_head().await?;
        let head = &self.input[..start];
        let end = if let Some(length) = header(head, "content-length") {
            let end = start + length.parse::<usize>()?;
            self.read_to(end).await?;
            end
        } else if header(head, "transfer-encoding").is_some() {
            self.read_chunks(start).await?
        } else {
            start
        };
        let (head, body) = self.input[..end].split_at(start);
        ensure!(status / 100 == 2, "answered {status}: {}", String::from_utf8_lossy(body));
        Ok(Response { status, head, body })
    }

    /// Reads a chunked answer of any length, keeps none of it, and gives the length with its framing.
    pub async fn download(&mut self, request: &Request) -> Result<usize> {
        const LAST_CHUNK: &[u8] = b"\r\n0\r\n\r\n";
        self.open_stream(request).await?;
        let mut length = 0;
        while !self.input.ends_with(LAST_CHUNK) {
            length += self.input.drain(..self.input.len().saturating_sub(LAST_CHUNK.len())).len();
            self.input.reserve(256 << 10);
            self.read_to(self.input.len() + 1).await?;
        }
        Ok(length + self.input.len())
    }

    /// Asks for an endless response, and returns once its head has come.
    pub async fn open_stream(&mut self, request: &Request) -> Result<()> {
        self.ask(request).await?;
        let (status, _) = self.read_head().await?;
        ensure!(status == 200, "{}: {}", request.path, String::from_utf8_lossy(&self.input));
        Ok(())
    }

    /// Hands an endless response to `consume` as it comes, framing and all. Returns only an error.
    pub async fn read_stream(&mut self, mut consume: impl FnMut(&[u8])) -> Result<()> {
        std::future::poll_fn(|context| {
            // On the stack, so that a thousand streams share one buffer and it stays in cache.
            let mut space = [MaybeUninit::uninit(); 64 << 10];
            loop {
                let mut buffer = ReadBuf::uninit(&mut space);
                ready!(Pin::new(&mut self.stream).poll_read(context, &mut buffer))?;
                if buffer.filled().is_empty() {
                    return Poll::Ready(Err(anyhow!("the server closed a stream")));
                }
                consume(buffer.filled());
            }
        })
        .await
    }

    /// Gives the status, and where the body starts.
    async fn read_head(&mut self) -> Result<(u16, usize)> {
        let end = self.read_past(0, b"\r\n\r\n").await?;
        let status = self.input.get(9..12).context("the answer is not HTTP")?;
        Ok((str::from_utf8(status)?.parse()?, end))
    }

    /// Joins the chunks in place, and gives where they end.
    async fn read_chunks(&mut self, start: usize) -> Result<usize> {
        let (mut next, mut end) = (start, start);
        loop {
            let data = self.read_past(next, b"\r\n").await?;
            let size =
                u32::from_str_radix(str::from_utf8(&self.input[next..data])?.trim(), 16)? as usize;
            next = data + size + b"\r\n".len();
            self.read_to(next).await?;
            if size == 0 {
                return Ok(end);
            }
            self.input.copy_within(data..data + size, end);
            end += size;
        }
    }

    async fn read_past(&mut self, from: usize, delimiter: &[u8]) -> Result<usize> {
        loop {
            match memmem::find(&self.input[from..], delimiter) {
                Some(offset) => return Ok(from + offset + delimiter.len()),
                None => self.read_to(self.input.len() + 1).await?,
            }
        }
    }

    async fn read_to(&mut self, length: usize) -> Result<()> {
        ensure!(length <= LARGEST_RESPONSE, "the answer is too large");
        while self.input.len() < length {
            self.input.reserve(length - self.input.len() + 4096);
            let read = timeout(PATIENCE, self.stream.read_buf(&mut self.input));
            ensure!(
                read.await.context("no answer in time")?? > 0,
                "the server closed the connection"
            );
        }
        Ok(())
    }
}

fn header<'a>(head: &'a [u8], name: &str) -> Option<&'a str> {
    memchr::memchr_iter(b'\n', head).find_map(|newline| {
        let (key, rest) = head[newline + 1..].split_at_checked(name.len())?;
        let value =
            rest.strip_prefix(b":").filter(|_| key.eq_ignore_ascii_case(name.as_bytes()))?;
        str::from_utf8(value[..memchr::memchr(b'\r', value)?].trim_ascii()).ok()
    })
}
