//! Keeps a stream from running ahead of its connection.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::unfold;
use futures_util::{Stream, StreamExt};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Piece;

/// With a second one, a reader that keeps up never has to be woken for a permit.
const UNSENT_PIECES: usize = 2;

struct Unsent {
    bytes: Bytes,
    _permit: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Makes a piece only once the bytes of earlier ones have been dropped. Left to itself, the
/// connection would buffer about half a megabyte for each reader that has stalled.
pub fn paced(pieces: impl Stream<Item = Piece> + Unpin) -> impl Stream<Item = Piece> {
    unfold((pieces, Arc::new(Semaphore::new(UNSENT_PIECES))), |(mut pieces, permits)| async move {
        let _permit = permits.clone().acquire_owned().await.ok()?;
        let Piece { bytes, claims } = pieces.next().await?;
        let bytes = Bytes::from_owner(Unsent { bytes, _permit });
        Some((Piece { bytes, claims }, (pieces, permits)))
    })
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, stream};

    use super::*;

    #[test]
    fn a_third_piece_waits_until_one_has_been_sent() {
        let mut pieces = paced(stream::repeat_with(|| Piece::new("x"))).boxed();
        let mut next = || pieces.next().now_or_never().flatten();
        let [first, second, third] = [next(), next(), next()];
        assert!(first.is_some() && second.is_some() && third.is_none());
        drop(first);
        assert!(next().is_some());
    }
}
