//! Receipts are signed, not remembered, so they cost no memory and outlive a restart.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bytes::{Buf, BufMut};
use constant_time_eq::constant_time_eq;
use siphasher::sip128::SipHasher24;

use super::record::Position;
use super::state::LeaseId;
use crate::broker::{Receipt, lease_lost};
use crate::error::Result;

const FIELDS_LEN: usize = 24;
const LEN: usize = FIELDS_LEN + 12;

pub struct Signer(SipHasher24);

impl Signer {
    pub fn new(key: &[u8; 16]) -> Self {
        Self(SipHasher24::new_with_key(key))
    }

    fn signature(&self, fields: &[u8]) -> [u8; 16] {
        self.0.hash(fields).as_bytes()
    }

    pub fn sign(&self, lease: LeaseId) -> Receipt {
        let mut bytes = [0; LEN];
        let (fields, signature) = bytes.split_at_mut(FIELDS_LEN);
        let mut out = &mut *fields;
        for field in [lease.queue, lease.position.0, lease.token] {
            out.put_u64_le(field);
        }
        signature.copy_from_slice(&self.signature(fields)[..LEN - FIELDS_LEN]);
        Receipt(URL_SAFE_NO_PAD.encode(bytes))
    }

    pub fn verify(&self, receipt: &Receipt) -> Result<LeaseId> {
        let mut bytes = [0; LEN];
        let len = URL_SAFE_NO_PAD
            .decode_slice(receipt.unmarked(), &mut bytes)
            .map_err(|_| lease_lost())?;
        let (mut fields, signature) = bytes.split_at(FIELDS_LEN);
        if len != LEN || !constant_time_eq(signature, &self.signature(fields)[..LEN - FIELDS_LEN]) {
            return Err(lease_lost());
        }
        Ok(LeaseId {
            queue: fields.get_u64_le(),
            position: Position(fields.get_u64_le()),
            token: fields.get_u64_le(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_very_receipt_that_was_signed_passes() {
        let lease = LeaseId { queue: 1, position: Position(2), token: 3 };
        let signer = Signer::new(&[7; 16]);
        let Receipt(text) = signer.sign(lease);
        assert_eq!(signer.verify(&Receipt(text.clone())), Ok(lease));
        assert!(Signer::new(&[8; 16]).verify(&Receipt(text.clone())).is_err());
        assert!(signer.verify(&Receipt(format!("{text}AAAA"))).is_err());
        for (index, old) in text.char_indices() {
            let mut changed = text.clone();
            changed.replace_range(index..=index, if old == 'A' { "B" } else { "A" });
            assert!(signer.verify(&Receipt(changed)).is_err(), "{index}");
            assert!(signer.verify(&Receipt(text[..index].to_owned())).is_err(), "{index}");
        }
    }
}
