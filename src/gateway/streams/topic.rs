//! A stream of a topic with no subscription.

use std::sync::Arc;

use tokio::time::{Interval, sleep};

use super::{Lapse, Piece, RETRY_PAUSE, heartbeat};
use crate::error::{Error, Result};
use crate::gateway::Gateway;
use crate::gateway::topics::{Cursor, Reader, gap};
use crate::message::Pattern;
use crate::selector::Selector;
use crate::wire::events;
use crate::wire::options::Options;

/// Bounds on one piece, and so on what a stalled reader holds.
const PIECE_MESSAGES: usize = 256;
const PIECE_BYTES: usize = 64 << 10;

pub struct TopicStream {
    gateway: Arc<Gateway>,
    topics: Pattern,
    selector: Option<Selector>,
    reader: Reader,
    /// The last id that the client was given.
    told: Cursor,
    heartbeat: Interval,
    lapse: Lapse,
    failed: bool,
}

impl TopicStream {
    pub async fn open(
        gateway: &Arc<Gateway>,
        topics: Pattern,
        options: &Options,
        last_event_id: Option<&str>,
        lapse: Lapse,
    ) -> Result<(Piece, Box<Self>)> {
        let after = match last_event_id {
            // A browser can't correct this header, and would not come back after a refusal.
            Some(id) => Some(id.parse().map_err(|_| gap())),
            None => options.after.as_deref().map(str::parse).transpose()?.map(Ok),
        };
        let mut reader = gateway.reader(&topics).await?;
        let resumed = after.map_or(Ok(()), |after| reader.seek(after?));
        let mut stream = Box::new(Self {
            gateway: gateway.clone(),
            topics,
            selector: options.selector.clone(),
            told: reader.cursor(),
            reader,
            heartbeat: heartbeat(),
            lapse,
            failed: false,
        });
        let opening = match resumed {
            Ok(()) => Piece::new(events::of_id(stream.told)),
            Err(gap) => stream.announce(gap),
        };
        Ok((opening, stream))
    }

    pub async fn next(&mut self) -> Option<Piece> {
        while !self.failed {
            tokio::select! {
                biased;
                refusal = &mut self.lapse => {
                    self.failed = true;
                    return Some(Piece::new(events::of_problem(refusal)));
                }
                _ = self.heartbeat.tick() => return Some(self.beat()),
                () = self.reader.more() => {}
            }
            match self.reader.take(self.selector.as_ref(), PIECE_MESSAGES, PIECE_BYTES).await {
                Ok(entries) => {
                    let entries = self.gateway.without_pings(entries);
                    if let Some(last) = entries.last() {
                        self.told = last.cursor;
                        return self.reader.events(entries).await.ok().map(Piece::new);
                    }
                }
                Err(gap) if !self.reader.is_closed() => return Some(self.announce(gap)),
                Err(_) if self.gateway.stopping.is_cancelled() => return None,
                Err(gap) => match Box::pin(self.gateway.reader(&self.topics)).await {
                    Ok(reader) => {
                        self.reader = reader;
                        return Some(self.announce(gap));
                    }
                    Err(_) => sleep(RETRY_PAUSE).await,
                },
            }
        }
        None
    }

    /// If the selector has passed over messages, this moves the client's id past them. Otherwise
    /// the id would age out of the window, and a reconnect would report a gap where there is none.
    fn beat(&mut self) -> Piece {
        let cursor = self.reader.cursor();
        if std::mem::replace(&mut self.told, cursor) == cursor {
            return Piece::new(events::HEARTBEAT);
        }
        Piece::new([events::HEARTBEAT, &events::of_id(cursor)].concat())
    }

    fn announce(&mut self, gap: Error) -> Piece {
        self.told = self.reader.cursor();
        Piece::new(events::of_gap(self.told, gap))
    }
}
