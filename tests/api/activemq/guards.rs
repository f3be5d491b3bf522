use base64::prelude::*;

use super::*;

const BROWSER: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0";

#[tokio::test]
async fn it_is_off_by_default() {
    let gateway = Gateway::start().await;
    post(&gateway, &gateway.queue(), "body=x").await.problem("not-found").naming("activemq-api");
}

#[tokio::test]
async fn no_link_image_or_foreign_page_takes_a_message() {
    let gateway = start().await;
    let queue = gateway.queue();
    queue.fill(&["1", "2", "3"]).await;
    let browsing = get(&gateway, &queue).header("User-Agent", BROWSER);
    let foreign = "https://other.example";
    for refused in [
        // All that a browser says over plain HTTP.
        browsing.clone(),
        browsing.clone().header("Sec-Fetch-Site", "cross-site"),
        browsing.clone().header("Sec-Fetch-Site", "same-site"),
        // A link in a mail program.
        browsing.clone().header("Sec-Fetch-Site", "none"),
        browsing.clone().header("Origin", foreign),
        request(&gateway, Method::DELETE, &queue).header("Origin", foreign),
        post(&gateway, &queue, "body=x").header("Origin", foreign),
    ] {
        refused.await.problem("origin-not-allowed");
    }
    request(&gateway, Method::HEAD, &queue).await.is(405);

    browsing.clone().header("Sec-Fetch-Site", "same-origin").await.carries("1");
    browsing.clone().header("Origin", "http://localhost:3000").await.carries("2");
    let powershell = "Mozilla/5.0 (Windows NT; Windows NT 10.0; en-US) WindowsPowerShell/5.1";
    browsing.header("User-Agent", powershell).await.carries("3");
    queue.assert_nothing_ready().await;
}

#[tokio::test]
async fn basic_auth_and_grants_apply() {
    let config = "activemq-api = true\n\
        [[token]]\nname = 'in'\nsecret = 'in-secret'\nsend = ['queue/q', 'topic/t']\n\
        [[token]]\nname = 'out'\nsecret = 'out-secret'\nreceive = ['queue/q', 'topic/t']\n\
        [[token]]\nname = 'peer'\nsecret = 'peer-secret'\nreceive = ['topic/t']\n";
    let gateway = Gateway::embedded(config).await;
    let by = |name: &str, request: Request| {
        let login = BASE64_STANDARD.encode(format!("admin:{name}-secret"));
        request.header("Authorization", format!("Basic {login}"))
    };
    for destination in ["queue/q", "topic/t"].map(|address| gateway.at(address)) {
        let send = post(&gateway, &destination, "body=x");
        let receive = poll(&gateway, &destination).with("clientId", "c");
        for (request, wrong) in [(&send, "out"), (&receive, "in")] {
            let challenges = request.clone().await.is(401).headers;
            let mut challenges = challenges.get_all("WWW-Authenticate").iter();
            assert!(challenges.any(|challenge| challenge.as_bytes().starts_with(b"Basic")));
            by("nobody", request.clone()).await.is(401);
            by(wrong, request.clone()).await.problem("forbidden");
        }
        by("in", send.clone().with("JMSReplyTo", "elsewhere")).await.problem("forbidden");
        by("in", send.clone().with("destination", "other")).await.problem("forbidden");
        by("out", receive.clone()).await.no_content();
        by("in", send.clone()).await.ok();
        // Another caller's clientId is its own.
        by("peer", send.with("clientId", "c").with("action", "unsubscribe")).await.ok();
        assert_ne!(by("peer", receive.clone()).await.status, 200);
        by("out", receive).await.carries("x");
    }
}
