//! Static tokens: their forms, their rate limits and their reload.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{root, token};
use crate::support::*;

fn ask(client: &Client) -> Request {
    client.get("/jms/capabilities")
}

#[tokio::test]
async fn a_token_is_given_in_three_ways_and_shown_in_two() {
    // The digest of "abc", from FIPS 180.
    let launch = Launch::configured(
        "[[token]]\nname = 'a'\nsecret = 'with:colon'\n\
         [[token]]\nname = 'b'\nsecret-file = 'secret.txt'\n\
         [[token]]\nname = 'c'\n\
         sha256 = 'BA7816BF8F01CFEA414140DE5DAE2223b00361a396177a9cb410ff61f20015ad'",
    );
    launch.write("secret.txt", "\u{feff}from a file\r\n\r\n");
    let gateway = Gateway::launch(launch).await;
    let showing = |credential: String| ask(&gateway).header("Authorization", credential);
    let basic = |pair: String| showing(format!("Basic {}", BASE64_STANDARD.encode(pair)));
    for secret in ["with:colon", "from a file", "abc"] {
        for _first_and_cached in 0..2 {
            showing(format!("bearer  {secret}")).await.ok();
            basic(format!("anyone:{secret}")).await.ok();
            showing(format!("Bearer {secret}x")).await.problem("unauthenticated");
            showing(secret.into()).await.problem("unauthenticated");
            basic(format!("{secret}:")).await.problem("unauthenticated");
        }
    }
    for nonsense in ["Bearer", "Basic !", "Bearer é.é.é", &format!("Bearer {}", "x".repeat(20_000))]
    {
        showing(nonsense.into()).await.problem("unauthenticated");
    }
}

#[tokio::test]
async fn a_stranger_is_challenged_before_anything_else_is_looked_at() {
    let gateway = Gateway::embedded(&root()).await;
    let challenges = async |request: Request| {
        let answer = request.await.problem("unauthenticated");
        answer.headers.get_all("WWW-Authenticate").iter().count()
    };
    assert_eq!(challenges(ask(&gateway).with("no-such-option", 1)).await, 2);
    // A page's script gets no Basic challenge, which would open the browser's dialog.
    assert_eq!(challenges(ask(&gateway).header("Sec-Fetch-Dest", "empty")).await, 1);
    ask(&gateway.bearing("root-secret")).header("Host", "gateway.example").verbatim().await.ok();
}

#[tokio::test]
async fn each_token_has_its_own_rate_limit() {
    let limit = "rate-limit = '2/h'\nsend = ['queue/q']";
    let gateway = Gateway::embedded(&[token("a", limit), token("b", limit), root()].concat()).await;
    for secret in ["a-secret", "b-secret"] {
        let queue = gateway.bearing(secret).at("queue/q");
        queue.fill(&["1", "2"]).await;
        let refusal = queue.send("3").await.problem("rate-limited").naming("2/h");
        let seconds: u32 = refusal.header("Retry-After").parse().expect("seconds");
        assert!((1000..=1800).contains(&seconds), "{seconds}");
    }
    assert_eq!(gateway.bearing("root-secret").at("queue/q").drain().await, ["1", "2", "1", "2"]);
}

#[tokio::test]
async fn a_reload_swaps_tokens_and_ends_the_waits_that_lost_their_grant() {
    let reader = "receive = ['queue/q']";
    let before = [root(), token("gone", reader), token("narrowed", reader), token("kept", reader)];
    let mut gateway = Gateway::embedded(&before.concat()).await;
    let queue = gateway.bearing("root-secret").at("queue/q").primed().await;
    let receives = ["gone-secret", "narrowed-secret", "kept-secret"]
        .map(|secret| gateway.bearing(secret).at("queue/q").receive());
    let [gone, narrowed, kept] = queue.line_up(receives).await;

    let after = [root(), token("narrowed", ""), token("kept", reader), token("new", "")];
    gateway.reload(&after.concat()).await;
    gone.await.unwrap().problem("unauthenticated");
    narrowed.await.unwrap().problem("forbidden");
    queue.send("x").await.ok();
    kept.await.unwrap().carries("x");
    ask(&gateway.bearing("gone-secret")).await.problem("unauthenticated");
    ask(&gateway.bearing("new-secret")).await.ok();
}

#[tokio::test]
async fn a_bad_reload_changes_nothing_and_no_reload_opens_the_gateway() {
    let mut gateway = Gateway::embedded(&root()).await;
    for (bad, why) in [("send = ['orders']", "queue/ or topic/"), ("oops", "line 4")] {
        let log = gateway.reload(&token("new", bad)).await;
        assert!(log.contains("nothing was reloaded") && log.contains(why), "{log}");
        ask(&gateway.bearing("root-secret")).await.ok();
        ask(&gateway.bearing("new-secret")).await.problem("unauthenticated");
    }
    assert!(gateway.reload("").await.contains("nobody gets in"));
    ask(&gateway).await.problem("unauthenticated");
    ask(&gateway.bearing("root-secret")).await.problem("unauthenticated");
    assert!(!gateway.log().contains("-secret"), "{}", gateway.log());

    let mut open = Gateway::embedded("").await;
    assert!(open.reload(&root()).await.contains("takes a restart"));
}
