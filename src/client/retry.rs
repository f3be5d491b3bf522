//! Repeating a request until it is answered.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// When a request may be made again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    /// Only if it certainly had no effect.
    IfNotDone,
    /// Also if it may have had one, as with an idempotency key or an acknowledgement.
    EvenIfDone,
}

#[derive(Clone, Copy)]
pub struct Retry {
    /// No attempt starts later than this after the first. Keys last 10 minutes, so keep it shorter
    /// where they are what makes a repeat safe.
    pub patience: Duration,
    /// Told of the first failure that is followed by another attempt.
    pub notify: fn(&Error),
}

impl Retry {
    /// If it gives up after an attempt that may have taken effect, that attempt's is the error.
    pub async fn run<T, F>(self, repeat: Repeat, mut attempt: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let start = Instant::now();
        let (mut backoff, mut doubt) = (FIRST_PAUSE, None);
        loop {
            let error = match attempt().await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            let pause = match &error {
                Error::Problem { retry_after: Some(asked), .. } => backoff.max(*asked),
                _ => backoff,
            };
            let again = error.is_transient() || error.is_doubtful() && repeat == Repeat::EvenIfDone;
            if !again || start.elapsed().saturating_add(pause) > self.patience {
                // Any other refusal comes from a gateway that has looked at the request.
                let unread = again || matches!(error.status(), Some(401 | 403));
                return Err(doubt.filter(|_| unread).unwrap_or(error));
            }
            if backoff == FIRST_PAUSE {
                (self.notify)(&error);
            }
            if error.is_doubtful() {
                doubt = Some(error);
            }
            sleep(pause).await;
            backoff = LONGEST_PAUSE.min(backoff * 2);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use super::*;

    const RETRY: Retry = Retry { patience: Duration::from_secs(60), notify: |_| () };

    fn unreachable() -> Result<()> {
        Err(Error::Unreachable { url: String::new(), cause: String::new() })
    }

    fn interrupted() -> Result<()> {
        Err(Error::Interrupted(String::new()))
    }

    async fn run(repeat: Repeat, outcomes: impl IntoIterator<Item = Result<()>>) -> Result<()> {
        let mut outcomes = outcomes.into_iter();
        RETRY.run(repeat, || ready(outcomes.next().unwrap_or_else(unreachable))).await
    }

    #[tokio::test(start_paused = true)]
    async fn what_may_have_happened_is_repeated_only_where_that_is_safe() {
        let outcomes = || [unreachable(), interrupted(), Ok(())];
        assert!(run(Repeat::EvenIfDone, outcomes()).await.is_ok());
        assert!(run(Repeat::IfNotDone, outcomes()).await.unwrap_err().is_doubtful());
    }

    #[tokio::test(start_paused = true)]
    async fn doubt_outlasts_later_failures() {
        assert!(run(Repeat::EvenIfDone, [interrupted()]).await.unwrap_err().is_doubtful());
        assert!(run(Repeat::EvenIfDone, []).await.unwrap_err().is_transient());
    }
}
