//! The task that moves one connection's frames.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fe2o3_amqp::frames::amqp::{Frame, FrameBody};
use fe2o3_amqp::transport::{self, Transport};
use fe2o3_amqp::types::performatives::{Close, Open};
use fe2o3_amqp::types::primitives::Value;
use futures_util::{Sink, SinkExt, Stream, StreamExt};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{Notify, SetOnce, oneshot};

use super::endpoints::Endpoints;
use super::{outcome_unknown, unavailable};
use crate::error::{Error, Result};

const FAREWELL: Duration = Duration::from_secs(5);

/// It stays open until it fails or [`Connection::close`] is called.
pub struct Connection {
    /// What the broker calls itself.
    pub product: String,
    endpoints: Mutex<Endpoints>,
    has_output: Notify,
    prods: AtomicBool,
    end: SetOnce<Error>,
}

impl Connection {
    pub(super) fn start<Io>(
        transport: Transport<Io, Frame>,
        theirs: &Open,
        max_frame: usize,
    ) -> Arc<Self>
    where
        Io: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    {
        let mut properties = theirs.properties.iter().flat_map(|properties| properties.iter());
        let product = match properties.find(|(name, _)| name.as_str() == "product") {
            Some((_, Value::String(product))) => product.clone(),
            _ => String::new(),
        };
        let connection = Arc::new(Self {
            product,
            endpoints: Mutex::new(Endpoints::new(theirs.channel_max.0, max_frame)),
            has_output: Notify::new(),
            prods: AtomicBool::new(false),
            end: SetOnce::new(),
        });
        let idle = theirs.idle_time_out.filter(|millis| *millis > 0).unwrap_or(u32::MAX);
        let heartbeat = Duration::from_millis(u64::from(idle.div_ceil(2)));
        let this = connection.clone();
        tokio::spawn(async move {
            let (sink, stream) = transport.split();
            let error = tokio::select! {
                error = this.read(stream) => error,
                Err(error) = this.write(sink, heartbeat) => lost(error),
            };
            this.fail(error);
        });
        connection
    }

    /// Changes the sessions and links, and has the frames that result written.
    pub(super) fn with<T>(&self, change: impl FnOnce(&mut Endpoints) -> T) -> T {
        let mut endpoints = self.endpoints.lock();
        let result = change(&mut endpoints);
        if !endpoints.output.is_empty() {
            self.has_output.notify_one();
        }
        result
    }

    async fn read(
        &self,
        mut frames: impl Stream<Item = Result<Frame, transport::Error>> + Unpin,
    ) -> Error {
        loop {
            let frame = tokio::select! {
                biased;
                frame = frames.next() => frame,
                error = self.ended() => return error,
            };
            let handled = match frame {
                Some(Ok(frame)) => self.with(|endpoints| {
                    if endpoints.output.is_empty() && self.prods.load(Ordering::Relaxed) {
                        endpoints.output.push(Frame::empty());
                    }
                    endpoints.handle(frame)
                }),
                Some(Err(error)) => Err(lost(error)),
                None => Err(lost("it hung up")),
            };
            if let Err(error) = handled {
                return error;
            }
        }
    }

    async fn write(
        &self,
        mut sink: impl Sink<Frame, Error = transport::Error> + Unpin,
        heartbeat: Duration,
    ) -> Result<(), transport::Error> {
        let mut beats = tokio::time::interval(heartbeat);
        let mut frames = Vec::new();
        loop {
            tokio::select! {
                () = self.has_output.notified() => {}
                _ = beats.tick() => sink.feed(Frame::empty()).await?,
            }
            // Requests that are ready to run add their frames to the same write.
            tokio::task::yield_now().await;
            let watchers = self.with(|endpoints| {
                std::mem::swap(&mut frames, &mut endpoints.output);
                std::mem::take(&mut endpoints.flush_watchers)
            });
            for frame in frames.drain(..) {
                sink.feed(frame).await?;
            }
            sink.flush().await?;
            watchers.into_iter().for_each(|watcher| _ = watcher.send(()));
        }
    }

    fn fail(&self, error: Error) {
        self.endpoints.lock().fail(&error);
        let _ = self.end.set(error);
    }

    /// Answers whatever comes with an empty frame, which carries TCP's acknowledgement at once. A
    /// broker that waits for it would otherwise lose 40 ms between two writes.
    pub fn prod(&self) {
        self.prods.store(true, Ordering::Relaxed);
    }

    /// Returns once all that was sent before has been written to the socket.
    pub async fn flushed(&self) -> Result<()> {
        let (watcher, flushed) = oneshot::channel();
        self.endpoints.lock().flush_watchers.push(watcher);
        self.has_output.notify_one();
        tokio::select! {
            biased;
            Ok(()) = flushed => Ok(()),
            _ = self.ended() => Err(outcome_unknown("the connection to the broker was lost")),
        }
    }

    pub fn is_open(&self) -> bool {
        !self.end.initialized()
    }

    /// Resolves with the reason once it has ended.
    pub async fn ended(&self) -> Error {
        self.end.wait().await.clone()
    }

    /// Returns once the broker has dealt with all that was sent before.
    pub async fn close(&self) {
        let close = Frame::new(0_u16, FrameBody::Close(Close { error: None }));
        self.with(|endpoints| endpoints.output.push(close));
        let _ = tokio::time::timeout(FAREWELL, self.ended()).await;
        self.fail(unavailable("the connection to the broker was closed"));
    }
}

pub(super) fn lost(why: impl std::fmt::Display) -> Error {
    unavailable(format_args!("the connection to the broker was lost ({why})"))
}
