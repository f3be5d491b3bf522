//! A response's body, with each piece followed until hyper has taken all of it.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::body::Body;
use bytes::{Buf, Bytes};
use http_body::{Body as _, Frame, SizeHint};

use super::link::{Exchange, Handover, Link};

pub struct Outgoing {
    body: Body,
    exchange: Arc<Exchange>,
    /// Stands in for the body of a message that has none.
    empty: Option<Chunk>,
}

impl Outgoing {
    pub fn new(body: Body, exchange: Arc<Exchange>) -> Self {
        let handover = body.is_end_stream().then(|| exchange.take_handover());
        let handover = handover.filter(|handover| !handover.is_empty());
        let empty = match handover {
            Some(handover) if exchange.multiplexed => {
                Some(Chunk::new(Bytes::new(), &exchange.link, handover))
            }
            // HTTP/1 buffers the head next, and never asks for a body.
            Some(handover) => {
                exchange.link.moved(exchange.link.dispatch(handover), true);
                None
            }
            None => None,
        };
        Self { body, exchange, empty }
    }
}

impl http_body::Body for Outgoing {
    type Data = Chunk;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Chunk>, Self::Error>>> {
        if let Some(mut chunk) = self.empty.take() {
            chunk.taken_when_dropped = true;
            return Poll::Ready(Some(Ok(Frame::data(chunk))));
        }
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx));
        let follow = |bytes| Chunk::new(bytes, &self.exchange.link, self.exchange.take_handover());
        Poll::Ready(frame.map(|frame| frame.map(|frame| frame.map_data(follow))))
    }

    fn is_end_stream(&self) -> bool {
        self.empty.is_none() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// hyper advances this as it writes, on HTTP/2 only as far as flow control allows.
pub struct Chunk {
    bytes: Bytes,
    link: Arc<Link>,
    /// Until all of it has been taken.
    parcel: Option<u64>,
    /// An empty chunk is never advanced. HTTP/2 drops it once the frames before it are buffered.
    taken_when_dropped: bool,
}

impl Chunk {
    fn new(bytes: Bytes, link: &Arc<Link>, handover: Handover) -> Self {
        let parcel = Some(link.dispatch(handover));
        Self { bytes, link: link.clone(), parcel, taken_when_dropped: false }
    }
}

impl Buf for Chunk {
    fn remaining(&self) -> usize {
        self.bytes.len()
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
        if let Some(parcel) = self.parcel.filter(|_| count > 0) {
            self.link.moved(parcel, self.bytes.is_empty());
            self.parcel.take_if(|_| self.bytes.is_empty());
        }
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        match self.parcel {
            Some(parcel) if self.taken_when_dropped => self.link.moved(parcel, true),
            Some(parcel) => self.link.abandon(parcel),
            None => {}
        }
    }
}
