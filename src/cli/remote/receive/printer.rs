//! Takes each page through reading, parsing, writing and acknowledging. Pages overlap in all but
//! the writing, for which each hands standard output on to the next.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::mem::replace;
use std::os::fd::AsFd;
use std::sync::Arc;

use tokio::sync::oneshot;
use tokio::task::{JoinHandle, spawn_blocking};

use super::output::{Layout, Printout};
use crate::cli::Fatal;
use crate::cli::remote::leases::Leases;
use crate::client::{Arriving, Settlement};

/// How much may be fetched and not yet acknowledged.
const MOST_BYTES: usize = 12 << 20;
const MOST_PAGES: usize = 4;

pub struct Printer {
    leases: Leases,
    layout: Layout,
    /// Comes once the latest page is written, and fails if that could not be done.
    output: oneshot::Receiver<File>,
    /// The size of each page that is not settled yet, oldest first.
    pages: VecDeque<(usize, JoinHandle<Result<usize, Fatal>>)>,
    /// How many messages were printed, or the first failure.
    outcome: Result<u64, Fatal>,
}

impl Printer {
    pub fn new(leases: Leases, layout: Layout) -> io::Result<Self> {
        let (first, output) = oneshot::channel();
        // Unlike `Stdout`, a file has no buffer, so what it has taken is flushed.
        first.send(io::stdout().as_fd().try_clone_to_owned()?.into()).ok();
        Ok(Self { leases, layout, output, pages: VecDeque::new(), outcome: Ok(0) })
    }

    /// Returns once there is room for another page, with a promise of this one's message count.
    pub async fn print(&mut self, page: Arriving) -> oneshot::Receiver<usize> {
        let (counted, count) = oneshot::channel();
        let (hand_on, output) = oneshot::channel();
        let turn = Turn { output: replace(&mut self.output, output), hand_on };
        let (leases, layout, size) = (self.leases.clone(), self.layout, page.size());
        let task = tokio::spawn(async move {
            let outcome = print(&leases, layout, page, counted, turn).await;
            outcome.inspect_err(|_| leases.stop.asked.cancel())
        });
        self.pages.push_back((size, task));
        while self.pages.len() >= MOST_PAGES
            || self.pages.iter().map(|(size, _)| size).sum::<usize>() > MOST_BYTES
        {
            self.finish_oldest().await;
        }
        count
    }

    /// Waits until every page so far is settled.
    pub async fn catch_up(&mut self) {
        while !self.pages.is_empty() {
            self.finish_oldest().await;
        }
    }

    /// Returns how many messages were printed.
    pub async fn finish(mut self) -> Result<u64, Fatal> {
        self.catch_up().await;
        self.outcome
    }

    async fn finish_oldest(&mut self) {
        let Some((_, task)) = self.pages.pop_front() else { return };
        let printed = task.await.unwrap_or_else(|error| Err(error.into()));
        if let Ok(before) = self.outcome {
            self.outcome = printed.map(|count| before + count as u64);
        }
    }
}

struct Turn {
    output: oneshot::Receiver<File>,
    hand_on: oneshot::Sender<File>,
}

async fn print(
    leases: &Leases,
    layout: Layout,
    page: Arriving,
    counted: oneshot::Sender<usize>,
    turn: Turn,
) -> Result<usize, Fatal> {
    let page = leases.conclude(page.read()).await??;
    let printout = Arc::new(spawn_blocking(move || Printout::of(&page, layout)).await??);
    counted.send(printout.len()).ok();
    let writing = async {
        let Ok(mut output) = turn.output.await else { return Ok(()) };
        let (printout, stop) = (printout.clone(), leases.stop.asked.clone());
        let write = move || {
            printout.write(&mut output, &stop).inspect_err(|_| stop.cancel())?;
            turn.hand_on.send(output).ok();
            io::Result::Ok(())
        };
        spawn_blocking(write).await?
    };
    let receipts = &printout.receipts;
    let outcome = leases.hold(receipts, leases.stop.forced.run_until_cancelled(writing)).await;
    let count = printout.written();
    let (written, unwritten) = receipts.split_at(count.min(receipts.len()));
    let (acked, released) =
        tokio::join!(leases.settle(written, Settlement::Ack), leases.hand_back(unwritten));
    acked.and(released)?;
    let explain = |error: io::Error| {
        io::Error::new(error.kind(), format!("cannot write: {error}; the rest has been left"))
    };
    outcome.transpose().map_err(explain)?;
    Ok(count)
}
