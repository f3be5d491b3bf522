//! An identity provider of the tests' own: it signs JWTs, and serves its keys on loopback.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use parking_lot::Mutex;
use ring::hmac;
use ring::signature::{Ed25519KeyPair, KeyPair};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::support::*;

pub const SECRET: &str = "a shared secret of at least 32 bytes";

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// Valid claims, with `changes` made to them.
pub fn claims(changes: Value) -> Value {
    let mut claims = json!({ "iss": "tests", "aud": "jmsgate", "sub": "ann", "exp": now() + 3600 });
    for (name, value) in changes.as_object().expect("an object") {
        claims[name] = value.clone();
    }
    claims
}

pub fn jwt(header: Value, claims: &Value, sign: impl Fn(&[u8]) -> Vec<u8>) -> String {
    let signed = [&header, claims].map(|part| BASE64.encode(part.to_string())).join(".");
    format!("{signed}.{}", BASE64.encode(sign(signed.as_bytes())))
}

pub fn mac(secret: &str) -> impl Fn(&[u8]) -> Vec<u8> {
    |text| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), text).as_ref().to_vec()
}

/// A JWT signed with [`SECRET`].
pub fn shared(changes: Value) -> String {
    jwt(json!({ "alg": "HS256" }), &claims(changes), mac(SECRET))
}

pub fn samples() -> Value {
    serde_json::from_str(include_str!("../../fixtures/jwt/samples.json")).expect("JSON")
}

/// An Ed25519 key that follows from its number, which is also its id.
pub struct Signer(pub u8);

impl Signer {
    fn pair(&self) -> Ed25519KeyPair {
        Ed25519KeyPair::from_seed_unchecked(&[self.0; 32]).expect("a seed")
    }

    pub fn jwk(&self) -> Value {
        let x = BASE64.encode(self.pair().public_key());
        json!({ "kty": "OKP", "crv": "Ed25519", "kid": self.0.to_string(), "x": x })
    }

    pub fn jwt(&self) -> String {
        let header = json!({ "alg": "EdDSA", "kid": self.0.to_string() });
        jwt(header, &claims(json!({})), |text| self.pair().sign(text).as_ref().to_vec())
    }
}

pub struct KeyServer {
    pub url: String,
    /// What it answers, and how often it has.
    state: Arc<Mutex<(String, usize)>>,
    _task: AbortOnDropHandle<()>,
}

impl KeyServer {
    pub async fn start(document: Value) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("listen");
        let url =
            format!("http://{}/keys?pass=hunter2", listener.local_addr().expect("an address"));
        let state = Arc::new(Mutex::new((document.to_string(), 0)));
        let shared = state.clone();
        let serving = tokio::spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                let mut lines = BufReader::new(&mut stream).lines();
                while lines.next_line().await.is_ok_and(|line| line.is_some_and(|l| !l.is_empty()))
                {
                }
                let answer = {
                    let (body, fetches) = &mut *shared.lock();
                    *fetches += 1;
                    format!("HTTP/1.0 200 OK\r\n\r\n{body}")
                };
                stream.write_all(answer.as_bytes()).await.ok();
            }
        });
        Self { url, state, _task: AbortOnDropHandle::new(serving) }
    }

    pub fn publish(&self, document: Value) {
        self.state.lock().0 = document.to_string();
    }

    pub fn fetches(&self) -> usize {
        self.state.lock().1
    }
}
