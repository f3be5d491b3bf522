//! Two gateways in front of three RabbitMQ nodes, with each request sent to either gateway.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::provider::{control_node, fact, gateway_at};
use crate::support::*;

/// They prefer different nodes, so one loses its connection with the leader and one does not.
async fn gateways() -> [Gateway; 2] {
    let url = fact("url");
    let (login, hosts) = url.split_once('@').expect("a login");
    let reversed = format!("{login}@{}", hosts.rsplit(',').collect::<Vec<_>>().join(","));
    tokio::join!(gateway_at(&url, MEMBER), gateway_at(&reversed, MEMBER)).into()
}

/// The number of the node that leads a quorum queue, once all three have a copy.
async fn leader(queue: &Destination) -> String {
    let urls = fact("management-url");
    let url = format!("{}/api/queues/%2F/{}", urls.lines().next().expect("a node"), queue.name());
    let client =
        reqwest::Client::builder().no_proxy().tls_certs_only([]).build().expect("a client");
    let mut shown = Value::Null;
    eventually("the queue has three members", async || {
        let answer = client.get(&url).basic_auth("guest", Some("guest")).send().await;
        let body = answer.expect("an answer").bytes().await.expect("its body");
        shown = serde_json::from_slice(&body).unwrap_or_default();
        shown["members"].as_array().is_some_and(|members| members.len() == 3)
    })
    .await;
    shown["leader"].as_str().expect("a leader").matches(char::is_numeric).collect()
}

#[derive(Default)]
struct Tally {
    accepted: BTreeSet<String>,
    received: BTreeSet<String>,
    /// By the gateway that was asked.
    sends: [usize; 2],
    acks: [usize; 2],
}

#[derive(Clone)]
struct Load {
    gateways: [Client; 2],
    queue: Destination,
    tally: Arc<Mutex<Tally>>,
}

impl Load {
    /// None if the gateway or the broker failed, in one of the ways that a client is told to expect.
    async fn ask(&self, gateway: usize, request: Request) -> Option<Answer> {
        let answer = request.through(&self.gateways[gateway]).attempt().await.ok();
        if let Some(answer) = &answer {
            assert!(matches!(answer.status, 200 | 204 | 410 | 502 | 503), "{answer:?}");
        }
        let answer = answer.filter(|answer| answer.status < 300);
        if answer.is_none() {
            pause(20).await;
        }
        answer
    }

    async fn keep_sending(self, sender: usize) {
        for number in 0_usize.. {
            let (body, gateway) = (format!("{sender}-{number}"), number % 2);
            if self.ask(gateway, self.queue.send(&body)).await.is_some() {
                let mut tally = self.tally.lock();
                tally.accepted.insert(body);
                tally.sends[gateway] += 1;
            }
        }
    }

    /// Takes each of the four ways in turn.
    async fn keep_working(self) {
        for (from, to) in [(0, 1), (1, 0), (0, 0), (1, 1)].into_iter().cycle() {
            let lease = self.queue.lease().with("lease", "5s").with("wait", "1s");
            let Some(message) = self.ask(from, lease).await.filter(|m| m.status == 200) else {
                continue;
            };
            self.tally.lock().received.insert(message.text());
            let ack = self.gateways[to].settle("ack", &message.receipt());
            if self.ask(to, ack).await.is_some() {
                self.tally.lock().acks[to] += 1;
            }
        }
    }

    async fn until_work_goes_on(&self, gateways: &[usize]) {
        for &gateway in gateways {
            let done = || {
                let tally = self.tally.lock();
                [tally.sends[gateway], tally.acks[gateway]]
            };
            let [sends, acks] = done();
            let has_grown = async || matches!(done(), [s, a] if s > sends + 200 && a > acks + 10);
            eventually("sends and acks are accepted", has_grown).await;
        }
    }
}

#[tokio::test]
async fn receipts_and_inboxes_work_through_both_gateways() {
    let [one, two] = gateways().await;
    for (near, far) in [(&one, &two), (&two, &one)] {
        let (queue, (inbox, key)) = (near.queue(), near.inbox("1h").await);
        queue.send("a").with("reply-to", format!("{}/tail", inbox.address)).await.ok();
        let request = queue.lease().through(far).await.carries("a");
        let request = request.has("JMS-Reply-To", &format!("{}/tail", inbox.address));
        near.reply(&request, "b").await.ok();
        far.settle("release", &request.receipt()).await.problem("lease-lost");
        inbox.receive().with("key", &key).through(far).await.carries("b");

        let asking = queue.ask("c").spawn();
        let request = queue.lease().through(far).await.carries("c");
        far.reply(&request, "d").await.ok();
        asking.await.unwrap().carries("d");
    }
}

#[tokio::test]
async fn the_death_of_the_leader_and_then_of_a_gateway_loses_no_accepted_send() {
    let [mut one, two] = gateways().await;
    let queue = two.queue().primed().await;
    let load = Load {
        gateways: [(*one).clone(), (*two).clone()],
        queue: queue.clone(),
        tally: Arc::default(),
    };
    // Fewer workers than senders, so that both deaths find messages waiting.
    let mut clients = JoinSet::new();
    (0..12).for_each(|sender| _ = clients.spawn(load.clone().keep_sending(sender)));
    (0..4).for_each(|_| _ = clients.spawn(load.clone().keep_working()));

    load.until_work_goes_on(&[0, 1]).await;
    let leader = leader(&queue).await;
    control_node("kill", &leader).await;
    load.until_work_goes_on(&[0, 1]).await;

    let (held, (inbox, key)) = (one.queue(), one.inbox("1h").await);
    let receipt = held.send_and_hold("held").await;
    one.kill().await;
    load.until_work_goes_on(&[1]).await;
    two.settle("ack", &receipt).await.problem("lease-lost");
    inbox.poll().with("key", key).through(&two).await.problem("inbox-gone");
    held.receive().through(&two).await.carries("held");

    assert!(clients.try_join_next().is_none(), "a client has failed");
    clients.shutdown().await;
    let Tally { accepted, received, .. } = std::mem::take(&mut *load.tally.lock());
    let mut missing = &accepted - &received;
    println!("{} sends were accepted, and {} of them still wait", accepted.len(), missing.len());
    eventually("every accepted send is received", async || {
        queue.drain().await.iter().for_each(|body| _ = missing.remove(body));
        missing.is_empty()
    })
    .await;
}
