//! One topic, read by many Server-Sent Events streams.

use std::cell::Cell;
use std::slice;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::Semaphore;

use super::{KIB, Row};
use crate::Bench;
use crate::load::http::{PATIENCE, Request};
use crate::load::{self, MOST_STEPS, Tally, filler};
use crate::report::Target::AtLeast;
use crate::report::{Line, grouped};
use crate::rounds::{Better, Contest};
use crate::servers::Kind::Nchan;
use crate::servers::{Server, nchan};

/// How many messages the publisher may run ahead of the readers. Without a limit, the row would
/// measure how a server sheds readers that cannot keep up.
const WINDOW: usize = 32;

/// Found once in each body and nowhere else in a stream. No read or chunk can split one byte, so
/// readers count events without parsing them.
const MARK: u8 = b'^';

pub const ROW: Row = Row {
    name: "fan-out",
    method: "one connection publishes, at most 32 messages ahead of the readers. Neither server \
             writes to disk. The clock stops when every stream has had every message.",
    run: |bench| Box::pin(compare(bench)),
};

async fn compare(bench: &Bench) -> Result<Vec<Line>> {
    let streams = bench.scaled(1000);
    let Contest { gateway, peers: [nchan] } =
        Contest::hold(bench, [Nchan], Better::Higher, async |bench, server| {
            deliver(bench, server, streams).await
        })
        .await?;
    let workload = format!("1 KiB to {} event streams", grouped(streams));
    let line = Line::new(workload, gateway, "deliveries/s").against_peer(nchan);
    Ok(vec![line.must(AtLeast(0.7)).aim(AtLeast(2.0))])
}

async fn deliver(bench: &Bench, server: &Server, streams: usize) -> Result<f64> {
    let (publish, events) = match server.kind {
        Nchan => (nchan::PUBLISH, nchan::EVENTS),
        _ => ("/jms/production/topic/t?persistent=false", "/jms/events/topic/t"),
    };
    let publish = Request::post(publish, [filler(KIB - 1).as_bytes(), &[MARK]].concat());
    let mut publisher = server.connect().await?;
    let mut readers = server.connect_many(streams).await?;
    for reader in &mut readers {
        reader.open_stream(&Request::get(events, "text/event-stream")).await?;
    }

    // One permit is one delivery: the publisher takes them, and the readers give them back.
    let window = &Semaphore::new(WINDOW * streams);
    let room_for = async |messages: usize| {
        let permits =
            tokio::time::timeout(PATIENCE, window.acquire_many((messages * streams) as u32));
        permits.await.context("some events never came")??.forget();
        anyhow::Ok(())
    };
    let counts = vec![Cell::new(0); streams];
    let reading: FuturesUnordered<_> = std::iter::zip(&mut readers, &counts)
        .map(|(reader, count)| {
            reader.read_stream(move |bytes| {
                let events = memchr::memchr_iter(MARK, bytes).count();
                count.set(count.get() + events);
                window.add_permits(events);
            })
        })
        .collect();
    let publishing = async {
        let start = Instant::now();
        let publisher = slice::from_mut(&mut publisher);
        let published =
            load::repeat(publisher, MOST_STEPS, bench.duration, async |publisher, _| {
                room_for(1).await?;
                publisher.call(&publish).await.map(drop)
            })
            .await?;
        room_for(WINDOW).await?;
        anyhow::Ok(Tally { elapsed: start.elapsed(), ..published })
    };
    let published = tokio::select! {
        published = publishing => published?,
        Err(error) = reading.try_collect::<()>() => return Err(error),
    };

    let wrong = counts.iter().filter(|count| count.get() != published.count).count();
    ensure!(
        wrong == 0,
        "{wrong} streams did not get exactly the {} events published",
        published.count
    );
    Ok(published.rate() * streams as f64)
}
