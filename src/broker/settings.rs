//! A destination's settings, and the retry rules that follow from them.

use std::time::Duration;

use crate::message::{Name, Source};

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// At least 1.
    pub max_deliveries: u16,
    pub retry_backoff: Backoff,
    /// A queue, in place of the destination's own dead-letter queue.
    pub dead_letter_to: Option<Name>,
    pub dead_letter_expired: bool,
    pub max_messages: Option<u64>,
    /// Counts the bytes of bodies.
    pub max_bytes: Option<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_deliveries: 10,
            retry_backoff: Backoff {
                initial: Duration::from_secs(1),
                factor: 2.0,
                max: Duration::from_secs(300),
            },
            dead_letter_to: None,
            dead_letter_expired: false,
            max_messages: None,
            max_bytes: None,
        }
    }
}

impl Settings {
    pub fn dead_letter_queue(&self, source: &Source) -> Name {
        self.dead_letter_to.clone().unwrap_or_else(|| source.dead_letter_queue())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Backoff {
    pub initial: Duration,
    /// At least 1.
    pub factor: f64,
    pub max: Duration,
}

impl Backoff {
    /// The pause after a message's `deliveries`th delivery failed. The first retry has none, since
    /// a worker that died is a likelier cause than a message that is bad.
    pub fn after(&self, deliveries: u16) -> Duration {
        if deliveries < 2 || self.initial.is_zero() {
            return Duration::ZERO;
        }
        let seconds = self.initial.as_secs_f64() * self.factor.powi(i32::from(deliveries) - 2);
        Duration::try_from_secs_f64(seconds).map_or(self.max, |pause| pause.min(self.max))
    }
}

/// The settings that a declaration names. The others keep their values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SettingsChange {
    pub max_deliveries: Option<u16>,
    pub backoff_initial: Option<Duration>,
    pub backoff_factor: Option<f64>,
    pub backoff_max: Option<Duration>,
    pub dead_letter_to: Option<Option<Name>>,
    pub dead_letter_expired: Option<bool>,
    pub max_messages: Option<Option<u64>>,
    pub max_bytes: Option<Option<u64>>,
}

impl SettingsChange {
    pub fn applied_to(self, old: Settings) -> Settings {
        Settings {
            max_deliveries: self.max_deliveries.unwrap_or(old.max_deliveries),
            retry_backoff: Backoff {
                initial: self.backoff_initial.unwrap_or(old.retry_backoff.initial),
                factor: self.backoff_factor.unwrap_or(old.retry_backoff.factor),
                max: self.backoff_max.unwrap_or(old.retry_backoff.max),
            },
            dead_letter_to: self.dead_letter_to.unwrap_or(old.dead_letter_to),
            dead_letter_expired: self.dead_letter_expired.unwrap_or(old.dead_letter_expired),
            max_messages: self.max_messages.unwrap_or(old.max_messages),
            max_bytes: self.max_bytes.unwrap_or(old.max_bytes),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_doubles_from_the_second_failure_up_to_its_maximum() {
        let backoff = Settings::default().retry_backoff;
        let pauses = [1, 2, 3, 4, 11, u16::MAX].map(|n| backoff.after(n).as_secs());
        assert_eq!(pauses, [0, 1, 2, 4, 300, 300]);
    }
}
