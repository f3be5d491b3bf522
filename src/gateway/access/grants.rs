//! What a credential allows.

use std::fmt;

use serde::Deserialize;

use crate::error::{Error, Kind, Result};
use crate::message::Reach;

const SUBJECT: &str = "{sub}";

/// Something that is done to an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Right {
    Send,
    /// Includes browsing.
    Receive,
    Manage,
    /// Knowing that a destination exists, and how full it is. Each of the others implies it.
    Monitor,
}

impl Right {
    pub const ALL: [Self; 4] = [Self::Send, Self::Receive, Self::Manage, Self::Monitor];
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Send => "send",
            Self::Receive => "receive",
            Self::Manage => "manage",
            Self::Monitor => "monitor",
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
    pub monitor: Vec<String>,
}

/// Rules that are well formed. All who hold them share the patterns that have no `{sub}`.
#[derive(Default)]
pub struct Role {
    common: [Reach; Right::ALL.len()],
    personal: Vec<(Right, String)>,
}

impl TryFrom<Rules> for Role {
    type Error = Error;

    fn try_from(Rules { send, receive, manage, monitor }: Rules) -> Result<Self> {
        let mut role = Self::default();
        for (right, patterns) in Right::ALL.into_iter().zip([send, receive, manage, monitor]) {
            if let Some(odd) = patterns.iter().find(|p| p.replace(SUBJECT, "").contains(['{', '}']))
            {
                let why = format!("{odd:?} holds braces; the only placeholder is {SUBJECT}");
                return Err(Kind::BadName.because(why));
            }
            let (personal, common): (Vec<_>, _) =
                patterns.into_iter().partition(|pattern| pattern.contains(SUBJECT));
            role.common[right as usize] = Reach::of(common)?;
            // A pattern's own faults are errors, whoever the subject is.
            Reach::of(&personal)?;
            role.personal.extend(personal.into_iter().map(|pattern| (right, pattern)));
        }
        Ok(role)
    }
}

#[derive(Default)]
pub(super) struct Grants {
    reaches: [Reach; Right::ALL.len()],
    /// How many patterns were made for this subject alone.
    pub personal_patterns: usize,
    /// Whether a pattern was left out because the subject can't stand in it.
    pub lacks_subject: bool,
}

impl Grants {
    pub fn of<'a>(roles: impl IntoIterator<Item = &'a Role>, subject: &str) -> Self {
        let mut grants = Self::default();
        for role in roles {
            grants.reaches.iter_mut().zip(&role.common).for_each(|(all, more)| all.include(more));
            for (right, pattern) in &role.personal {
                grants.personal_patterns += 1;
                match Reach::of([pattern.replace(SUBJECT, subject)]) {
                    Ok(reach) if is_one_word(subject) => {
                        grants.reaches[*right as usize].include(&reach);
                    }
                    _ => grants.lacks_subject = true,
                }
            }
        }
        grants
    }

    pub fn reach(&self, right: Right) -> &Reach {
        &self.reaches[right as usize]
    }

    pub fn allow(&self, right: Right, kind: &str, name: &str) -> bool {
        match right {
            Right::Monitor => self.reaches.iter().any(|reach| reach.covers(kind, name)),
            right => self.reach(right).covers(kind, name),
        }
    }
}

/// A separator is as unsafe as a wildcard: `user.{sub}.>` would let `ann` read all of `ann.lee`.
fn is_one_word(subject: &str) -> bool {
    !subject.is_empty() && !subject.contains(['*', '>', '.', '/'])
}
