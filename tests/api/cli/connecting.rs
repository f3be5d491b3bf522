//! Finding the gateway and being let in, and what needs no gateway.

use super::Cli;
use crate::access::tls::{TLS, certify};
use crate::support::*;

const TOKEN: &str = "[[token]]\nname = 'shop'\nsecret = '-shop-secret'\nsend = ['queue/a']\n";

#[tokio::test]
async fn health_is_zero_only_for_a_gateway_that_is_ready() {
    let (gateway, cli, _) = Cli::embedded(TOKEN).await;
    cli.run(&["health"]).await.prints("ok\n");
    let spelled = format!("{}/", gateway.address());
    cli.run(&["health", "--json", "--url", &spelled]).await.prints("{\"status\":\"ok\"}\n");

    let closed = ClosedEndpoint::reserve();
    let cli = Cli::at(closed.address());
    for command in [&["health"][..], &["send", "queue/a", "x"], &["receive", "queue/a", "--follow"]]
    {
        cli.run(command).await.fails(4, "cannot reach http://127.0.0.1:");
    }
    let mut other = closed.open();
    let (ran, _) = tokio::join!(cli.run(&["health"]), other.answer(200));
    ran.fails(4, "is not a gateway's");
    cli.run(&["health", "--timeout", "50ms"]).await.fails(4, "timed out");
}

#[tokio::test]
async fn a_token_lets_in_and_is_never_shown() {
    let (gateway, cli, _) = Cli::embedded(TOKEN).await;
    let send = ["send", "queue/a", "x"];
    cli.run(&send).await.fails(5, "unauthenticated");
    cli.run(&["send", "queue/a", "x", "--token", "-shop-secret"]).await.exits(0);
    let cli = cli.env("JMSGATE_TOKEN", "-shop-secret\r\n");
    cli.run(&send).await.exits(0);

    let with_password = cli.env("JMSGATE_URL", &format!("http://u:secret@{}", gateway.address()));
    for ran in [
        cli.run(&["receive", "queue/a"]).await.fails(5, "forbidden"),
        cli.env("JMSGATE_TOKEN", "wrong-secret").run(&send).await.fails(5, "unauthenticated"),
        cli.env("JMSGATE_TOKEN", "a\nsecret").run(&send).await.fails(2, "control character"),
        cli.run(&["send", "--token", "secret", "--wrong"]).await.fails(2, "--wrong"),
        with_password.run(&send).await.fails(2, "holds a user or a password"),
        with_password.run(&["send", "--help"]).await.exits(0),
    ] {
        assert!(!(ran.text() + &ran.err).contains("secret"), "{}{}", ran.text(), ran.err);
    }
}

#[tokio::test]
async fn a_private_certificate_is_trusted_only_if_it_is_named() {
    let launch = Launch::configured(TLS);
    certify(&launch);
    let gateway = Gateway::launch(launch).await;
    let cli = Cli::at(gateway.address());
    let cli = cli.env("JMSGATE_URL", &format!("https://{}", gateway.address()));
    let trusting = |launch: &Launch, name| {
        cli.env("JMSGATE_CA_FILE", launch.path(name).to_str().expect("a path in UTF-8"))
    };
    let named = trusting(&gateway.launch, "cert.pem");
    named.run(&["send", "queue/a", "x"]).await.exits(0);
    named.run(&["receive", "queue/a"]).await.prints("x");

    let stranger = Launch::bare();
    certify(&stranger);
    trusting(&stranger, "cert.pem").run(&["list"]).await.fails(4, "certificate");
    trusting(&stranger, "key.pem").run(&["list"]).await.fails(2, "holds no certificate");
    trusting(&stranger, "missing.pem").run(&["list"]).await.fails(1, "missing.pem");
}

#[tokio::test]
async fn each_command_has_examples_and_completions() {
    let closed = ClosedEndpoint::reserve();
    let cli = Cli::at(closed.address());
    let script = cli.run(&["completions", "bash"]).await.exits(0).text();
    for command in
        "send receive request ping work list browse purge redrive bench health".split(' ')
    {
        let help = cli.run(&[command, "--help"]).await.exits(0).text();
        assert!(help.contains(&format!("Examples:\n  jmsgate {command}")), "{help}");
        assert!(script.contains(&format!("jmsgate,{command})")), "{command}");
    }
    for shell in ["zsh", "fish"] {
        assert!(cli.run(&["completions", shell]).await.exits(0).text().contains("from-line"));
    }
}
