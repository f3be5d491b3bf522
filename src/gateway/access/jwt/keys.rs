//! The keys that JWTs are signed with. A key's type decides its algorithms, so a token can't have
//! a public key used as a shared secret.

use ring::hmac;
use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{SubjectPublicKeyInfoDer, alg_id};
use serde::Deserialize;
use serde_json::Value;

use super::decode;

/// RFC 7518 asks for a secret that is as long as the hash.
const MIN_SECRET_BYTES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Algorithm {
    HS256,
    HS384,
    HS512,
    RS256,
    RS384,
    RS512,
    PS256,
    PS384,
    PS512,
    ES256,
    ES384,
    #[serde(alias = "Ed25519")]
    EdDSA,
}

#[derive(PartialEq)]
pub struct Key {
    id: Option<String>,
    /// The only algorithm that it may be used with.
    algorithm: Option<Algorithm>,
    material: Material,
}

#[derive(PartialEq)]
enum Material {
    Secret(Vec<u8>),
    Rsa { n: Vec<u8>, e: Vec<u8> },
    P256(Vec<u8>),
    P384(Vec<u8>),
    Ed25519(Vec<u8>),
}

impl Key {
    fn unnamed(material: Material) -> Self {
        Self { id: None, algorithm: None, material }
    }

    pub fn of_secret(secret: &[u8]) -> Result<Self, String> {
        if secret.len() < MIN_SECRET_BYTES {
            return Err(format!("the secret is too short; use {MIN_SECRET_BYTES} bytes or more"));
        }
        Ok(Self::unnamed(Material::Secret(secret.to_vec())))
    }

    /// Reads every `PUBLIC KEY` section, so that a file can hold an old key and its successor.
    pub fn of_pem(pem: &str) -> Result<Vec<Self>, &'static str> {
        let sections = SubjectPublicKeyInfoDer::pem_slice_iter(pem.as_bytes());
        let keys = sections.map(|der| Material::of_der(&der.ok()?).map(Self::unnamed));
        keys.collect::<Option<Vec<_>>>().filter(|keys| !keys.is_empty()).ok_or(
            "it must hold RSA, P-256, P-384 or Ed25519 keys as BEGIN PUBLIC KEY sections; \
             `openssl pkey -pubout` writes one",
        )
    }

    /// None for a key that is not a public one for signatures, of a type that is known here.
    pub(super) fn of_jwk(jwk: &Value) -> Option<Self> {
        let number = |name: &str| decode(jwk[name].as_str()?);
        let point = || Some([vec![4], number("x")?, number("y")?].concat());
        let material = match (jwk["kty"].as_str()?, jwk["crv"].as_str()) {
            _ if jwk["use"].as_str().is_some_and(|purpose| purpose != "sig") => return None,
            ("RSA", _) => Material::rsa(&number("n")?, &number("e")?),
            ("EC", Some("P-256")) => Material::P256(point()?),
            ("EC", Some("P-384")) => Material::P384(point()?),
            ("OKP", Some("Ed25519")) => Material::Ed25519(number("x")?),
            _ => return None,
        };
        let algorithm = Deserialize::deserialize(&jwk["alg"]).ok()?;
        Some(Self { id: jwk["kid"].as_str().map(String::from), algorithm, material })
    }

    pub(super) fn signed(&self, alg: Algorithm, id: Option<&str>, text: &[u8], tag: &[u8]) -> bool {
        self.algorithm.is_none_or(|only| only == alg)
            && self.id.as_deref().zip(id).is_none_or(|(own, named)| own == named)
            && self.material.signed(alg, text, tag)
    }
}

impl Material {
    fn rsa(n: &[u8], e: &[u8]) -> Self {
        let trimmed =
            |number: &[u8]| number.iter().copied().skip_while(|&byte| byte == 0).collect();
        Self::Rsa { n: trimmed(n), e: trimmed(e) }
    }

    /// Reads a SubjectPublicKeyInfo.
    fn of_der(der: &[u8]) -> Option<Self> {
        let (info, _) = element(der)?;
        let (kind, rest) = element(info)?;
        let key = element(rest)?.0.strip_prefix(&[0])?;
        if kind == &*alg_id::RSA_ENCRYPTION {
            let (n, rest) = element(element(key)?.0)?;
            return Some(Self::rsa(n, element(rest)?.0));
        }
        let curves = [
            (alg_id::ECDSA_P256, Self::P256 as fn(_) -> _),
            (alg_id::ECDSA_P384, Self::P384),
            (alg_id::ED25519, Self::Ed25519),
        ];
        curves.into_iter().find(|(id, _)| kind == &**id).map(|(_, curve)| curve(key.to_vec()))
    }

    fn signed(&self, algorithm: Algorithm, text: &[u8], tag: &[u8]) -> bool {
        use Algorithm::*;
        let mac = |hash, secret| hmac::verify(&hmac::Key::new(hash, secret), text, tag);
        let rsa = |scheme, n, e| RsaPublicKeyComponents { n, e }.verify(scheme, text, tag);
        let curve = |scheme: &'static dyn VerificationAlgorithm, point| {
            UnparsedPublicKey::new(scheme, point).verify(text, tag)
        };
        let verdict = match (algorithm, self) {
            (HS256, Self::Secret(secret)) => mac(hmac::HMAC_SHA256, secret),
            (HS384, Self::Secret(secret)) => mac(hmac::HMAC_SHA384, secret),
            (HS512, Self::Secret(secret)) => mac(hmac::HMAC_SHA512, secret),
            (RS256, Self::Rsa { n, e }) => rsa(&signature::RSA_PKCS1_2048_8192_SHA256, n, e),
            (RS384, Self::Rsa { n, e }) => rsa(&signature::RSA_PKCS1_2048_8192_SHA384, n, e),
            (RS512, Self::Rsa { n, e }) => rsa(&signature::RSA_PKCS1_2048_8192_SHA512, n, e),
            (PS256, Self::Rsa { n, e }) => rsa(&signature::RSA_PSS_2048_8192_SHA256, n, e),
            (PS384, Self::Rsa { n, e }) => rsa(&signature::RSA_PSS_2048_8192_SHA384, n, e),
            (PS512, Self::Rsa { n, e }) => rsa(&signature::RSA_PSS_2048_8192_SHA512, n, e),
            (ES256, Self::P256(point)) => curve(&signature::ECDSA_P256_SHA256_FIXED, point),
            (ES384, Self::P384(point)) => curve(&signature::ECDSA_P384_SHA384_FIXED, point),
            (EdDSA, Self::Ed25519(point)) => curve(&signature::ED25519, point),
            _ => return false,
        };
        verdict.is_ok()
    }
}

/// The contents of the first DER element, and what follows it.
fn element(der: &[u8]) -> Option<(&[u8], &[u8])> {
    match der {
        [_, length @ ..=0x7f, rest @ ..] | [_, 0x81, length, rest @ ..] => {
            rest.split_at_checked(usize::from(*length))
        }
        [_, 0x82, high, low, rest @ ..] => {
            rest.split_at_checked(u16::from_be_bytes([*high, *low]).into())
        }
        _ => None,
    }
}
