//! Text that clients can hand back but cannot make up.

use std::hash::{Hash, Hasher};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use siphasher::sip128::SipHasher24;

use crate::error::{Kind, Result};

const SIGNATURE_LEN: usize = 12;

/// What a text is sealed as. One purpose's text never passes for another's.
#[derive(Clone, Copy)]
pub enum Purpose {
    Receipt,
    Inbox,
}

pub struct Seal {
    shared: SipHasher24,
    /// For receipts, which must mean nothing to another process that numbers its leases alike.
    own: SipHasher24,
}

impl Seal {
    pub fn new(secret: Option<[u8; 16]>) -> Result<Self> {
        let mut random = [0; 16];
        getrandom::fill(&mut random)
            .map_err(|error| Kind::BrokerUnavailable.because(error.to_string()))?;
        let [shared, own] =
            [secret.unwrap_or(random), random].map(|key| SipHasher24::new_with_key(&key));
        Ok(Self { shared, own })
    }

    pub fn digest(&self, value: impl Hash) -> u64 {
        let mut hasher = self.shared;
        value.hash(&mut hasher);
        hasher.finish()
    }

    fn signature(&self, purpose: Purpose, content: &[u8]) -> impl Iterator<Item = u8> + use<> {
        let signed = [&[purpose as u8], content].concat();
        let key = match purpose {
            Purpose::Receipt => self.own,
            Purpose::Inbox => self.shared,
        };
        key.hash(&signed).as_bytes().into_iter().take(SIGNATURE_LEN)
    }

    pub fn close(&self, purpose: Purpose, mut content: Vec<u8>) -> String {
        content.extend(self.signature(purpose, &content));
        URL_SAFE_NO_PAD.encode(content)
    }

    pub fn open(&self, purpose: Purpose, text: &str) -> Option<Vec<u8>> {
        let mut content = URL_SAFE_NO_PAD.decode(text).ok()?;
        let given = content.split_off(content.len().checked_sub(SIGNATURE_LEN)?);
        // Every byte is compared, so that the time taken tells a forger nothing.
        let pairs = self.signature(purpose, &content).zip(given);
        (pairs.fold(0, |difference, (a, b)| difference | (a ^ b)) == 0).then_some(content)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_text_secret_and_purpose_open_a_seal() {
        let seal = Seal::new(Some([1; 16])).unwrap();
        let text = seal.close(Purpose::Inbox, b"abc".to_vec());
        assert_eq!(seal.open(Purpose::Inbox, &text).unwrap(), b"abc");
        assert_eq!(seal.open(Purpose::Receipt, &text), None);
        assert_eq!(seal.open(Purpose::Inbox, &text.replacen('Y', "Z", 1)), None);
        assert_eq!(Seal::new(None).unwrap().open(Purpose::Inbox, &text), None);
    }
}
