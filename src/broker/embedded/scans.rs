//! Browse, purge and move. They go through a backlog in slices, so that other queues carry on.

use super::engine::Engine;
use super::job::{Job, STEP};
use super::loader::Pin;
use super::reclaim::keep_pace;
use super::record::Position;
use super::state::Stored;
use crate::broker::{Browse, Browsed, Fate, MessageState, Page, Sweep};
use crate::error::{Kind, Result};
use crate::message::Source;
use crate::selector::Selector;

/// Looking at a message costs a third of changing it, and each slice may take a trip to the disk.
const SLICE: usize = 3 * STEP;

impl Engine {
    async fn verdicts(
        &self,
        selector: Option<&Selector>,
        messages: &[Stored],
        pin: &Pin,
    ) -> Result<Vec<bool>> {
        match selector {
            Some(selector) => {
                self.loader.verdicts(selector, messages, pin).await.into_iter().collect()
            }
            None => Ok(vec![true; messages.len()]),
        }
    }

    pub async fn browse(&self, browse: Browse) -> Result<Page<Browsed>> {
        let bad_cursor = |_| {
            Kind::BadOption.because("after is not a cursor; give it the `next` of the page before")
        };
        let after = browse.after.as_deref().map(|text| u64::from_str_radix(text, 16)).transpose();
        let mut start = after.map_err(bad_cursor)?.map_or(Position::default(), Position);
        let wanted = if browse.selector.is_some() { SLICE } else { browse.max_messages + 1 };
        let (mut job, mut items, mut bytes) = (Job::new(self), Vec::new(), 0);
        loop {
            let peek = job.step(|shared| {
                Ok((shared.state.peek(&browse.source, start, wanted.min(SLICE))?, shared.pin()))
            });
            let (slice, pin) = peek.await?;
            let Some((last, _)) = slice.last() else { return Ok(Page { items, next: None }) };
            start = last.place.position.successor();
            let (messages, states): (Vec<_>, Vec<_>) = slice.into_iter().unzip();
            let verdicts = self.verdicts(browse.selector.as_ref(), &messages, &pin).await?;
            let (mut chosen, mut chosen_states, mut next) = (Vec::new(), Vec::new(), None);
            let now = self.host.now().wall;
            for ((stored, state), selected) in messages.into_iter().zip(states).zip(verdicts) {
                let leased = matches!(state, MessageState::Leased { .. });
                if !selected
                    || !leased && stored.place.expires.is_some_and(|expires| expires <= now)
                {
                    continue;
                }
                let count = items.len() + chosen.len();
                bytes += if count == 0 { 0 } else { stored.size() };
                if count == browse.max_messages || bytes > browse.max_bytes {
                    next = Some(format!("{:016x}", stored.place.position.0));
                    break;
                }
                chosen_states
                    .push((state, u32::from(stored.place.deliveries) + u32::from(!leased)));
                chosen.push(stored);
            }
            let (loaded, _) = self.loader.load_within_budget(&chosen, &pin).await?;
            for (message, (state, count)) in loaded.into_iter().zip(chosen_states) {
                items.push(Browsed { message: message?, count, state });
            }
            if next.is_some() {
                return Ok(Page { items, next });
            }
        }
    }

    pub async fn sweep(&self, sweep: Sweep) -> Result<u64> {
        if matches!((&sweep.fate, &sweep.source), (Fate::MoveToQueue(to), Source::Queue(from)) if to == from)
        {
            return Err(Kind::BadOption
                .because("to names the queue that the messages are in; name another"));
        }
        let (mut job, mut count) = (Job::new(self), 0);
        let swept = self.take_all(&mut job, &sweep, &mut count).await;
        job.sync().await.map_err(|error| match count {
            0 => error,
            _ => {
                Kind::OutcomeUnknown.because(format!("{error}; up to {count} messages were taken"))
            }
        })?;
        swept.map(|()| count).map_err(|error| match count {
            0 => error,
            _ => error.kind.because(format!("{error} (stopped after {count} messages)")),
        })
    }

    async fn take_all(&self, job: &mut Job<'_>, sweep: &Sweep, count: &mut u64) -> Result<()> {
        let Sweep { source, selector, max, fate } = sweep;
        let mut serials = 0..self.run(|shared| Ok(shared.state.horizon()))?;
        while Some(*count) != *max {
            keep_pace(self).await?;
            let oldest = job.step(|shared| {
                Ok((shared.state.oldest(source, serials.clone(), SLICE)?, shared.pin()))
            });
            let (slice, pin) = oldest.await?;
            let Some(last) = slice.last() else { break };
            serials.start = last.place.position.serial() + 1;
            let verdicts = self.verdicts(selector.as_ref(), &slice, &pin).await?;
            drop(pin);
            let chosen = slice.iter().zip(verdicts).filter(|(_, selected)| *selected);
            let chosen: Vec<_> = chosen.map(|(stored, _)| stored.place.position).collect();
            for positions in chosen.chunks(STEP) {
                job.step(|shared| {
                    for position in positions {
                        if Some(*count) != *max {
                            *count += u64::from(shared.state.sweep(source, *position, fate)?);
                        }
                    }
                    Ok(())
                })
                .await?;
            }
        }
        Ok(())
    }
}
