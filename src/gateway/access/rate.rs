//! Rate limits: a leaky bucket in one atomic number.

use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::Deserialize;
use tokio::time::Instant;

use crate::error::{Kind, Result};

const SECOND: u64 = 1_000_000_000;
const PERIODS: [(char, u64); 3] = [('s', SECOND), ('m', 60 * SECOND), ('h', 3600 * SECOND)];

/// So many requests in a period, as in `100/s`. All of them may come at once.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Rate {
    requests: u64,
    unit: char,
    period_nanos: u64,
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let rate = text.split_once('/').and_then(|(requests, unit)| {
            let requests = requests.trim().parse().ok().filter(|n| (1..=SECOND).contains(n))?;
            let unit = unit.trim().parse::<char>().ok()?.to_ascii_lowercase();
            let (_, period_nanos) = PERIODS.into_iter().find(|&(name, _)| name == unit)?;
            Some(Self { requests, unit, period_nanos })
        });
        rate.ok_or_else(|| format!("{text:?} is not a rate; write it like 100/s, 600/m or 5000/h"))
    }
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

pub(super) struct Meter {
    rate: Rate,
    start: Instant,
    /// When all requests so far will have been paid off, in nanoseconds from `start`.
    paid_off: AtomicU64,
}

impl Meter {
    pub fn new(rate: Rate) -> Self {
        Self { rate, start: Instant::now(), paid_off: AtomicU64::new(0) }
    }

    /// A request that is refused costs nothing.
    pub fn spend(&self, who: &str) -> Result<()> {
        let Rate { requests, unit, period_nanos } = self.rate;
        let now = u64::try_from(self.start.elapsed().as_nanos()).unwrap_or_default();
        let (cost, limit) = (period_nanos / requests, now + period_nanos);
        let charge = |paid_off: u64| Some(paid_off.max(now) + cost).filter(|&next| next <= limit);
        let Err(paid_off) = self.paid_off.fetch_update(Relaxed, Relaxed, charge) else {
            return Ok(());
        };
        let seconds = (paid_off + cost - limit).div_ceil(SECOND);
        Err(Kind::RateLimited { seconds }.because(format!(
            "the {who} is limited to {requests}/{unit}; try again in {seconds}s, or use batches"
        )))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_burst_is_one_period_of_requests_and_the_wait_is_exact() {
        let meter = Meter::new("3/m".parse().unwrap());
        let passed = || (0..10).filter(|_| meter.spend("test").is_ok()).count();
        assert_eq!(passed(), 3);
        assert_eq!(meter.spend("test").unwrap_err().kind, Kind::RateLimited { seconds: 20 });
        for (seconds, expected) in [(19, 0), (1, 1), (3600, 3)] {
            tokio::time::advance(Duration::from_secs(seconds)).await;
            assert_eq!(passed(), expected);
        }
    }
}
