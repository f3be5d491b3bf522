//! `jmsgate check-config`, and the example file. None of these listens.

use super::{root, token};
use crate::support::*;

const EXAMPLE: &str = include_str!("../../../jmsgate.example.toml");
const REFERENCE: &str = include_str!("../../../docs/configuration.md");

async fn check(toml: &str) -> Result<(), String> {
    Launch::bare().config(toml).check().await
}

#[tokio::test]
async fn an_address_beyond_loopback_needs_credentials_or_consent() {
    let (beyond, consent) = ("listen = '0.0.0.0:8888'\n", "allow-anonymous = true\n");
    assert!(check(beyond).await.unwrap_err().contains("[[token]]"));
    assert_eq!(check(&[beyond, consent].concat()).await, Ok(()));
    let (of_15_bytes, of_16) = (token("12345678", ""), token("123456789", ""));
    assert_eq!(check(&[beyond, &of_16].concat()).await, Ok(()));
    assert!(check(&[beyond, &of_15_bytes].concat()).await.unwrap_err().contains("guess"));
    assert!(check(&[consent, &root()].concat()).await.unwrap_err().contains("one or the other"));
}

#[tokio::test]
async fn a_mistake_is_named_without_the_secret() {
    let (token, jwt) = ("[[token]]\nname = 'a'\n", "[jwt]\naudience = 'a'\n");
    for (table, line, why) in [
        ("", "token = '73915'", "token: invalid type"),
        ("", "token = ['73915']", "[[token]] table"),
        ("", "token = [\n'73915==',\n]", "[[token]] table"),
        ("", "jwt = '73915'", "[jwt] table"),
        (token, "secret = 73915", "expected a string"),
        (token, "secret = ['73915']", "expected a string"),
        (token, "secret = x73915", "line 3"),
        (token, "secret = '73915", "line 3"),
        (token, "secret = ''\nx73915==", "line 4"),
        (token, "secrte = '73915'", "unknown field"),
        (token, "secret = ' '", "one line of text"),
        (token, "secret-file = '73915'", "cannot read secret-file"),
        (token, "sha256 = '73915'", "64 hex digits"),
        (token, "", "exactly one of"),
        (token, "secret = '73915'\nsend = ['queue/a*']", "misplaces a wildcard"),
        (token, "secret = '73915'\nsend = ['queue/{user}']", "only placeholder"),
        (token, "secret = '73915'\nrate-limit = '0/s'", "not a rate"),
        (token, "secret = '73915'\n[[token]]\nname = 'b'\nsecret = '73915'", "same secret"),
        ("[[token]]\n", "secret = '73915'", "name is missing"),
        (jwt, "secret = '73915'", "too short"),
        (jwt, "jwks-url = 'http://user:73915@issuer.invalid/'", "https://"),
        (jwt, "key-file = 'jmsgate.toml' # 73915", "BEGIN PUBLIC KEY"),
        (jwt, "algorithms = ['none']", "RS256"),
        ("[jwt]\n", "secret = '73915 and enough more to be a secret'", "audience is missing"),
        ("[tls]\n", "cert-file = 'jmsgate.toml'\nkey-file = '73915'", "cannot read key-file"),
        ("[tls]\n", "cert-file = 'jmsgate.toml'\nkey-file = 'jmsgate.toml'", "not a PEM cert"),
    ] {
        let complaint = check(&[table, line].concat()).await.unwrap_err();
        assert!(complaint.contains(why) && !complaint.contains("73915"), "{line}: {complaint}");
    }
}

/// In the example, a setting is commented out with no space after the `#`.
fn example_settings() -> String {
    let settings = EXAMPLE.lines().filter_map(|line| line.strip_prefix('#'));
    settings.filter(|line| !line.starts_with(' ')).collect::<Vec<_>>().join("\n")
}

#[tokio::test]
async fn the_example_is_valid_as_it_is_and_with_every_setting_switched_on() {
    assert_eq!(check(EXAMPLE).await, Ok(()));
    let launch = Launch::bare().config(&example_settings());
    super::tls::certify(&launch);
    launch.write("shop.secret", "secret");
    launch.write("cluster.secret", "0123456789abcdef");
    assert_eq!(launch.check().await, Ok(()));
    assert!(!launch.path("jmsgate-data").exists());
}

#[tokio::test]
async fn the_certificates_for_an_outside_broker_are_checked_too() {
    let complaint = check("broker = 'amqps://127.0.0.1:1'\nca-file = 'missing.pem'").await;
    assert!(complaint.unwrap_err().contains("certificate"));
}

#[tokio::test]
async fn the_example_and_the_reference_name_every_key() {
    for table in ["", "[storage]", "[limits]", "[[webhook]]", "[[token]]", "[jwt]", "[tls]"] {
        // The refusal of an unknown key lists the known ones.
        let complaint = check(&format!("{table}\nunknown = 1")).await.unwrap_err();
        let (_, known) = complaint.split_once("expected").expect("a list of keys");
        for key in known.split('`').skip(1).step_by(2) {
            assert!(EXAMPLE.contains(key), "jmsgate.example.toml lacks {table} {key}");
            assert!(REFERENCE.contains(key), "docs/configuration.md lacks {table} {key}");
        }
    }
}
