//! Who gets in and what they may do, and TLS.

mod configuration;
mod grants;
mod issuer;
mod jwks;
mod jwts;
mod tickets;
pub mod tls;
mod tokens;
mod walk;

const EVERYTHING: &str = "['queue/>', 'topic/>']";

/// A `[[token]]` table. Its secret is its name with `-secret` after it.
fn token(name: &str, rest: &str) -> String {
    format!("[[token]]\nname = '{name}'\nsecret = '{name}-secret'\n{rest}\n")
}

/// A token that has each of these grants on every address.
fn token_with(name: &str, grants: &[&str]) -> String {
    token(name, &grants.iter().map(|grant| format!("{grant} = {EVERYTHING}\n")).collect::<String>())
}

fn root() -> String {
    token_with("root", &["send", "receive", "manage"])
}
