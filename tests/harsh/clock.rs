//! The wall clock jumps under the real binary, by way of libfaketime.

use crate::support::*;

#[tokio::test]
async fn a_jump_of_the_wall_clock_moves_expiry_and_ends_no_lease() {
    let launch = Launch::configured("")
        .env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1")
        .env("FAKETIME_TIMESTAMP_FILE", "clock")
        .env("FAKETIME_NO_CACHE", "1")
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    launch.write("clock", "+0");
    let gateway = Gateway::launch(launch).await;
    let (leased, expiring) = (gateway.queue(), gateway.queue());
    let receipt = leased.send_and_hold("held").await;
    expiring.send("stale").with("ttl", "1d").await.ok();
    for jump in ["+2d", "-2d"] {
        // Renamed into place, so that the gateway never reads half a file.
        gateway.launch.write("next", jump);
        std::fs::rename(gateway.launch.path("next"), gateway.launch.path("clock")).unwrap();
        // This also shows that the clock did jump, which needs libfaketime to be installed.
        expiring.assert_nothing_ready().await;
        leased.assert_nothing_ready().await;
    }
    gateway.settle("extend", &receipt).with("lease", "1m").await.no_content();
}
