//! Flags, the environment and the TOML file.

use std::net::TcpListener;

use crate::support::*;

const FREE_PORT: [&str; 2] = ["--listen", "127.0.0.1:0"];

/// A loopback port that the test holds, so that the gateway can't.
fn taken_port() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").expect("bind a port");
    let port = listener.local_addr().expect("its address").port();
    (listener, port)
}

#[tokio::test]
async fn with_no_configuration_the_data_is_in_jmsgate_data_and_survives_a_crash() {
    let mut gateway = Gateway::launch(Launch::bare().args(FREE_PORT)).await;
    let queue = gateway.at("queue/myQueue/");
    queue.send("HelloWorld").content_type("application/x-www-form-urlencoded").await.ok();
    assert!(gateway.launch.path("jmsgate-data/manifest").is_file());
    gateway.crash_and_restart().await;
    queue.consume().await.carries("HelloWorld");
}

#[tokio::test]
async fn a_flag_beats_the_environment_which_beats_the_file() {
    let sources = ["file", "environment", "flag"];
    for (rank, winner) in sources.into_iter().enumerate() {
        let file = "listen = '127.0.0.1:0'\ndata = 'file'\ncors-origin = ['https://file.example']";
        let mut launch = Launch::bare().config(file);
        if rank >= 1 {
            launch = launch.env("JMSGATE_DATA", "environment");
            launch = launch.env("JMSGATE_CORS_ORIGIN", "https://environment.example");
        }
        if rank >= 2 {
            launch = launch.args(["--data", "flag", "--cors-origin", "https://flag.example"]);
        }
        let gateway = Gateway::launch(launch).await;
        for source in sources {
            assert_eq!(gateway.launch.path(source).exists(), source == winner, "{source}");
            let send =
                gateway.queue().send("x").header("Origin", format!("https://{source}.example"));
            send.await.is(if source == winner { 200 } else { 403 });
        }
    }
}

#[tokio::test]
async fn the_environment_can_name_the_file_and_the_address() {
    let launch = Launch::bare().env("JMSGATE_CONFIG", "jmsgate.toml");
    let (_held, port) = taken_port();
    // As an editor on Windows would save it.
    launch.write_config(&format!(
        "\u{feff}listen = '127.0.0.1:{port}'\r\n\r\nauto-create = false\r\n"
    ));
    let gateway = Gateway::launch(launch.env("JMSGATE_LISTEN", "127.0.0.1:0")).await;
    gateway.queue().send("x").await.problem("not-found");
}

#[tokio::test]
async fn cors_origin_may_be_repeated() {
    let origins = ["https://a.example", "https://b.example"];
    let flags = origins.into_iter().flat_map(|origin| ["--cors-origin", origin]);
    let gateway = Gateway::launch(Launch::configured("").args(flags)).await;
    for origin in origins {
        gateway.queue().send("x").header("Origin", origin).await.ok();
    }
}

#[tokio::test]
async fn a_mistake_in_the_file_stops_start_up_and_names_its_line() {
    for (table, mistake) in [
        ("", "lisen = '127.0.0.1:0'"),
        ("", "listen = 'no address'"),
        ("", "auto-create = 'yes'"),
        ("", "forget-after = 30"),
        ("", "cors-origin = ['no origin']"),
        ("", "this is not TOML"),
        ("", "[limts]"),
        ("[limits]", "mesage-size = 1"),
        ("[limits]", "message-size = '16 parsecs'"),
        ("[limits]", "message-size = -1"),
        ("[limits]", "connections = 0"),
        ("[limits]", "request-timeout = '30'"),
        ("[storage]", "segment-size = 65535"),
        ("[alias]", "'queue/a' = 'queue/b,c'"),
        ("[alias]", "'no kind' = 'queue/b'"),
    ] {
        let launch = Launch::configured(&format!("# A comment.\n\n{table}\n{mistake}\n"));
        let refusal = launch.refusal().await;
        let located = refusal.contains("line 4") || refusal.contains("jmsgate.toml:4");
        assert!(located && refusal.contains("jmsgate.toml"), "{mistake}: {refusal}");
        assert!(!launch.path("data").exists(), "{mistake}");
    }
}

#[tokio::test]
async fn other_reasons_not_to_start_name_their_cause() {
    let (_held, port) = taken_port();
    let taken = format!("127.0.0.1:{port}");
    let on_a_free_port = || Launch::bare().args(FREE_PORT);
    for (launch, cause) in [
        (on_a_free_port().args(["--config", "missing.toml"]), "missing.toml"),
        (on_a_free_port().args(["--dta", "data"]), "--dta"),
        (on_a_free_port().args(["--broker", "no-such-kind"]), "broker"),
        (on_a_free_port().config("").args(["--data", "jmsgate.toml"]), "jmsgate.toml"),
        (Launch::bare().env("JMSGATE_LISTEN", "no address"), "no address"),
        (Launch::bare().args(["--listen", &taken]), &taken),
    ] {
        let refusal = launch.refusal().await;
        assert!(refusal.contains(cause), "expected {cause} in {refusal}");
    }
}

#[tokio::test]
async fn listening_beyond_loopback_needs_allow_anonymous() {
    // The port is taken, so that not even a gateway without the check opens itself to the network.
    let (_held, port) = taken_port();
    let everywhere = format!("0.0.0.0:{port}");
    let launch = || Launch::bare().args(["--listen", &everywhere]);
    let refusal = launch().refusal().await;
    assert!(refusal.contains("--allow-anonymous"), "{refusal}");

    // Other systems would let it share the port.
    if cfg!(target_os = "linux") {
        for allowed in [
            launch().args(["--allow-anonymous"]),
            launch().env("JMSGATE_ALLOW_ANONYMOUS", "true"),
            launch().config("allow-anonymous = true"),
        ] {
            let refusal = allowed.refusal().await;
            assert!(refusal.contains("in use"), "{refusal}");
        }
    }
}
