//! Signing by the Standard Webhooks scheme.

use std::str::FromStr;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use ring::hmac::{Context, HMAC_SHA256, Key};

const MIN_KEY_BYTES: usize = 24;

/// Neither its `Debug` nor its refusals show it.
#[derive(Clone, Debug)]
pub struct SigningSecret(Key);

impl SigningSecret {
    /// The value of `webhook-signature`.
    pub(super) fn sign(&self, id: &str, timestamp: u64, body: &[u8]) -> String {
        let mut mac = Context::with_key(&self.0);
        mac.update(format!("{id}.{timestamp}.").as_bytes());
        mac.update(body);
        format!("v1,{}", BASE64_STANDARD.encode(mac.sign()))
    }
}

impl FromStr for SigningSecret {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let encoded = text.strip_prefix("whsec_").unwrap_or(text).trim_end_matches('=');
        let key = BASE64_STANDARD_NO_PAD.decode(encoded).ok();
        let key = key.filter(|key| key.len() >= MIN_KEY_BYTES);
        key.map(|key| Self(Key::new(HMAC_SHA256, &key))).ok_or_else(|| {
            format!(
                "a secret is whsec_ and at least {MIN_KEY_BYTES} bytes in base64; \
                 make one with: echo whsec_$(openssl rand -base64 32)"
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_published_test_vector() {
        let secret: SigningSecret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw".parse().unwrap();
        let body = br#"{"test": 2432232314}"#;
        assert_eq!(
            secret.sign("msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, body),
            "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
        );
    }
}
