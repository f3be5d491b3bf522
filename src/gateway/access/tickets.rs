//! Tickets, which stand in for a credential on one event stream.
//!
//! A ticket is the credential itself, encrypted with a key that only this process has, or only its
//! cluster. So nothing is stored, and a ticket stops working when its credential does.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::error::Unspecified;
use ring::rand::{SystemRandom, generate};

use super::caller::Pass;
use crate::message::{Source, Timestamp};

const LIFE: Duration = Duration::from_secs(60 * 60);

pub(super) struct Tickets(LessSafeKey);

impl Tickets {
    pub fn new(shared_key: Option<[u8; 32]>) -> Result<Self, Unspecified> {
        let key = shared_key.unwrap_or(generate(&SystemRandom::new())?.expose());
        Ok(Self(LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, &key)?)))
    }

    pub fn issue(&self, pass: &Pass, stream: &Source, now: Timestamp) -> Option<String> {
        let expires = pass.expires.unwrap_or(Timestamp::MAX).min(now + LIFE);
        let nonce: [u8; NONCE_LEN] = generate(&SystemRandom::new()).ok()?.expose();
        let mut sealed = [&expires.0.to_le_bytes(), &*pass.holder.authorization].concat();
        let (unique, stream) = (Nonce::assume_unique_for_key(nonce), Aad::from(stream.to_string()));
        self.0.seal_in_place_append_tag(unique, stream, &mut sealed).ok()?;
        Some(BASE64_URL_SAFE_NO_PAD.encode([&nonce, &sealed[..]].concat()))
    }

    /// The credential in a ticket that is still good for `stream`, and the ticket's expiry.
    pub fn open(
        &self,
        ticket: &str,
        stream: &Source,
        now: Timestamp,
    ) -> Option<(Vec<u8>, Timestamp)> {
        let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(ticket).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk_mut()?;
        let (nonce, stream) = (Nonce::assume_unique_for_key(*nonce), Aad::from(stream.to_string()));
        let opened = self.0.open_in_place(nonce, stream, sealed).ok()?;
        let (expires, authorization) = opened.split_first_chunk()?;
        let expires = Timestamp(u64::from_le_bytes(*expires));
        (now < expires).then(|| (authorization.to_vec(), expires))
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Credentials, Role, fingerprint};
    use super::*;

    #[test]
    fn a_ticket_lasts_an_hour_or_as_long_as_its_credential() {
        let mut credentials = Credentials::default();
        credentials.add_token("t", fingerprint(b"s"), &Role::default(), None).unwrap();
        let pass = credentials.verify(b"Bearer s").ok().unwrap();
        let (tickets, stream) =
            (Tickets::new(None).unwrap(), Source::parse_encoded("topic/t").unwrap());
        for (expires, end) in [(None, 3_600_000), (Some(Timestamp(5)), 5)] {
            let pass = Pass { expires, ..pass.clone() };
            let ticket = tickets.issue(&pass, &stream, Timestamp(0)).unwrap();
            assert_eq!(tickets.open(&ticket, &stream, Timestamp(end - 1)).unwrap().0, b"Bearer s");
            assert_eq!(tickets.open(&ticket, &stream, Timestamp(end)), None);
        }
    }
}
