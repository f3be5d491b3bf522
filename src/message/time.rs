//! Times and durations, and their text.

use std::fmt;
use std::ops::Add;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use crate::error::{Error, Kind, Result};

/// Milliseconds since the Unix epoch, as JMS counts time. Its text is RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Timestamp(pub u64);

impl Timestamp {
    /// The latest time that has a text, late in the year 9999. Sums stop here.
    pub const MAX: Self = Self(253_402_207_200_000);

    pub fn now() -> Self {
        Self(0) + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    /// How long after `earlier` this is, or zero.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        let millis = u64::try_from(duration.as_millis()).unwrap_or(u64::MAX);
        Self(self.0.saturating_add(millis)).min(Self::MAX)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = jiff::Timestamp::from_millisecond(self.0.min(Self::MAX.0) as i64);
        write!(f, "{:.3}", time.map_err(|_| fmt::Error)?)
    }
}

impl FromStr for Timestamp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let time: jiff::Timestamp = text.parse().map_err(|_| {
            Kind::BadOption.because(format!(
                "{text:?} is not an RFC 3339 time; write it like 2030-01-31T12:00:00Z \
                 (in a query, a + is written %2B)"
            ))
        })?;
        // Any time before the epoch is simply long past.
        Ok(Self(u64::try_from(time.as_millisecond()).unwrap_or(0)).min(Self::MAX))
    }
}

const UNITS: [(&str, u64); 5] =
    [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1_000), ("ms", 1)];

/// Reads a whole number with a unit, such as `500ms` or `7d`. Only `0` needs no unit: JMS users
/// take a bare number for milliseconds, and SQS users for seconds.
pub fn parse_duration(text: &str) -> Result<Duration> {
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = text[..text.len() - unit.len()].parse::<u64>().ok();
    let scale = UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit));
    number
        .zip(scale)
        .and_then(|(number, (_, scale))| number.checked_mul(*scale))
        .map(Duration::from_millis)
        .ok_or_else(|| {
            Kind::BadOption.because(format!(
                "{text:?} is not a duration; write a whole number and a unit, \
                 like 500ms, 30s, 5m, 12h or 7d"
            ))
        })
}

/// The shortest text that [`parse_duration`] reads back as `duration`.
pub fn format_duration(duration: Duration) -> String {
    let millis = duration.as_millis();
    let fits = |scale: u64| millis > 0 && millis.is_multiple_of(scale.into());
    match UNITS.into_iter().find(|(_, scale)| fits(*scale)) {
        Some((unit, scale)) => format!("{}{unit}", millis / u128::from(scale)),
        None => "0".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_round_trip() {
        for text in ["0", "500ms", "90s", "5m", "12h", "7d"] {
            assert_eq!(format_duration(parse_duration(text).unwrap()), text);
        }
    }

    #[test]
    fn a_duration_needs_a_whole_number_and_a_unit() {
        for text in ["", "5", "s", "-1s", "1.5s", "1 s", "1w", "99999999999999999d"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn times_are_rfc_3339_in_utc() {
        let time: Timestamp = "2030-01-31T13:00:00.25+01:00".parse().unwrap();
        assert_eq!(time.to_string(), "2030-01-31T12:00:00.250Z");
        assert_eq!((time + Duration::MAX).to_string(), "9999-12-30T22:00:00.000Z");
    }
}
