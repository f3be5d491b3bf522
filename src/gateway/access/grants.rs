//! What a credential allows.

use std::fmt;

use serde::Deserialize;

use crate::error::{Kind, Result};
use crate::message::Reach;

const SUBJECT: &str = "{sub}";

/// Something that is done to an address. No grant implies another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Right {
    Send,
    /// Includes browsing.
    Receive,
    Manage,
    /// Knowing that a destination exists, and how full it is. It comes with any of the others.
    See,
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Send => "send",
            Self::Receive => "receive",
            Self::Manage => "manage",
            Self::See => "send, receive or manage",
        })
    }
}

/// Grants as they are written in the configuration or in a JWT. They may hold `{sub}`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    pub send: Vec<String>,
    pub receive: Vec<String>,
    pub manage: Vec<String>,
}

impl Rules {
    /// Whether every pattern is well formed.
    pub fn check(&self) -> Result<()> {
        Grants::default().add(self, "subject")
    }
}

#[derive(Debug, Default)]
pub(super) struct Grants {
    pub send: Reach,
    receive: Reach,
    manage: Reach,
    /// Whether a pattern was left out because the subject can't stand in it.
    pub lacks_subject: bool,
}

impl Grants {
    pub fn add(&mut self, rules: &Rules, subject: &str) -> Result<()> {
        for (reach, patterns) in [
            (&mut self.send, &rules.send),
            (&mut self.receive, &rules.receive),
            (&mut self.manage, &rules.manage),
        ] {
            for pattern in patterns {
                if pattern.replace(SUBJECT, "").contains(['{', '}']) {
                    let why =
                        format!("{pattern:?} holds braces; the only placeholder is {SUBJECT}");
                    return Err(Kind::BadName.because(why));
                } else if !pattern.contains(SUBJECT) {
                    reach.add(pattern)?;
                } else {
                    // The pattern's own faults are errors, whoever the subject is.
                    Reach::default().add(pattern)?;
                    self.lacks_subject |= !is_one_word(subject)
                        || reach.add(&pattern.replace(SUBJECT, subject)).is_err();
                }
            }
        }
        Ok(())
    }

    pub fn allow(&self, right: Right, kind: &str, name: &str) -> bool {
        let covers = |reach: &Reach| reach.covers(kind, name);
        match right {
            Right::Send => covers(&self.send),
            Right::Receive => covers(&self.receive),
            Right::Manage => covers(&self.manage),
            Right::See => [&self.send, &self.receive, &self.manage].into_iter().any(covers),
        }
    }
}

/// A separator is as unsafe as a wildcard: `user.{sub}.>` would let `ann` read all of `ann.lee`.
fn is_one_word(subject: &str) -> bool {
    !subject.is_empty() && !subject.contains(['*', '>', '.', '/'])
}
