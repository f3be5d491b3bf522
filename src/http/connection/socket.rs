//! A TCP stream that tells its link what has been read and written.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::FutureExt;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, Interest, ReadBuf};
use tokio::net::TcpStream;
use tokio::task::coop;
use tokio::time::{Sleep, sleep};

use super::link::Link;

/// hyper doubles a connection's buffer whenever a read fills it, and no budget counts those. This
/// keeps it at 128 KiB, where it would reach 400.
const MAX_READ_BYTES: u64 = 120 << 10;
/// Finds peers that vanished, and keeps a NAT's entry alive through a long poll.
const KEEPALIVE: Duration = Duration::from_secs(60);
/// How long a closing connection waits for more of what the client is still sending.
const LINGER: Duration = Duration::from_millis(250);

/// About how much a connection reads or writes before the thread's others get their turn.
const TURN_BYTES: usize = 256 << 10;
/// Tokio ends a task's turn after this many operations, however large they are.
const OPERATIONS_IN_A_TURN: usize = 128;

pub struct Socket {
    stream: TcpStream,
    link: Arc<Link>,
    /// Once our side is closed.
    linger: Option<Pin<Box<Sleep>>>,
}

impl Socket {
    pub fn new(stream: TcpStream, link: Arc<Link>) -> Self {
        // These fail on a connection that is already dead, which the first read then reports.
        let options = SockRef::from(&stream);
        options.set_tcp_nodelay(true).ok();
        options.set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE)).ok();
        // Otherwise the kernel would accept megabytes for a client that reads nothing.
        #[cfg(any(target_os = "linux", target_os = "android"))]
        options.set_tcp_notsent_lowat(16 << 10).ok();
        Self { stream, link, linger: None }
    }

    pub fn is_wary(&self) -> bool {
        self.link.is_wary()
    }

    /// Fails if a receiver has hung up, and otherwise has the task woken when it does. This only
    /// looks at what the runtime knows already, so it costs no system call.
    fn check_presence(&self, cx: &mut Context<'_>) -> io::Result<()> {
        if self.link.is_wary()
            && self.stream.poll_read_ready(cx).is_ready()
            && let Some(readiness) = self.stream.ready(Interest::READABLE).now_or_never()
            && readiness?.is_read_closed()
        {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        Ok(())
    }
}

/// Counts a long transfer as many operations.
fn spend_turn(cx: &mut Context<'_>, bytes: usize) {
    for _ in 0..bytes / (TURN_BYTES / OPERATIONS_IN_A_TURN) {
        let Poll::Ready(operation) = coop::poll_proceed(cx) else { break };
        operation.made_progress();
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.link.closed();
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut (&mut self.stream).take(MAX_READ_BYTES)).poll_read(cx, buffer))?;
        spend_turn(cx, buffer.filled().len() - before);
        self.link.bytes_arrived();
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.check_presence(cx)?;
        let stream = Pin::new(&mut self.stream);
        let fits = slices.iter().map(|slice| slice.len()).sum::<usize>() <= TURN_BYTES;
        let written = match slices.iter().find(|slice| !slice.is_empty()) {
            // `send` also takes a shorter way through the kernel than `writev`.
            Some(first) if !fits || slices.len() == 1 => {
                stream.poll_write(cx, &first[..first.len().min(TURN_BYTES)])
            }
            _ => stream.poll_write_vectored(cx, slices),
        };
        written.map_ok(|bytes| {
            spend_turn(cx, bytes);
            bytes
        })
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// hyper calls this whenever it has been polled and has nothing left to write.
    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.link.flushed();
        Poll::Ready(self.check_presence(cx))
    }

    /// Closing with bytes unread resets the connection, which can destroy the last response, such
    /// as the refusal of an upload. So this reads on, within the link's deadline for a head.
    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.linger.is_none() {
            ready!(Pin::new(&mut self.stream).poll_shutdown(cx))?;
        }
        let mut scrap = [0; 16 << 10];
        loop {
            let mut unread = ReadBuf::new(&mut scrap);
            match self.as_mut().poll_read(cx, &mut unread)? {
                Poll::Ready(()) if unread.filled().is_empty() => return Poll::Ready(Ok(())),
                Poll::Ready(()) => self.linger = Some(Box::pin(sleep(LINGER))),
                Poll::Pending => {
                    let linger = self.linger.get_or_insert_with(|| Box::pin(sleep(LINGER)));
                    return linger.poll_unpin(cx).map(Ok);
                }
            }
        }
    }
}
