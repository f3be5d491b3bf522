//! What a scenario may rely on. The tables in `docs/providers.md` say which broker has what.

use super::{Gateway, Request, json};

const MANUAL: &str = include_str!("../../../docs/providers.md");

/// Ends a scenario, once the broker has refused it, if the manual says that the broker lacks one
/// of these features or behaviours.
macro_rules! needs {
    ($gateway:expr, $($name:literal),+) => {
        if !$gateway.has_all(&[$($name),+]).await {
            return;
        }
    };
}
pub(crate) use needs;

/// The names in the table that is headed `kind`, each with whether `broker` has it.
pub fn documented(kind: &str, broker: &str) -> Vec<(&'static str, bool)> {
    let cells = |line: &'static str| Vec::from_iter(line.split('|').skip(1).map(str::trim));
    let mut rows = MANUAL.lines().map(cells).skip_while(|row| row.first() != Some(&kind));
    let head = rows.next().expect("the table");
    let column = head.iter().position(|name| *name == broker).expect("the broker's column");
    let rows = rows.skip(1).take_while(|row| !row.is_empty());
    rows.map(|row| (row[0].trim_matches('`'), row[column] == "yes")).collect()
}

impl Gateway {
    pub async fn broker(&self) -> String {
        let capabilities = self.get("/jms/capabilities").await.ok().json();
        capabilities["broker"].as_str().expect("the broker's name").to_owned()
    }

    pub async fn has_all(&self, names: &[&str]) -> bool {
        let broker = self.broker().await;
        let (features, behaviours) =
            (documented("feature", &broker), documented("behaviour", &broker));
        let mut has_all = true;
        for name in names {
            let row = features.iter().chain(&behaviours).find(|(known, _)| known == name);
            has_all &= row.unwrap_or_else(|| panic!("the manual does not list {name}")).1;
            if features.contains(&(name, false)) {
                self.probe(name).await.await.problem("unsupported-by-broker");
            }
        }
        has_all
    }

    /// A request that succeeds on any broker with this feature.
    pub async fn probe(&self, feature: &str) -> Request {
        let (queue, topic) = (self.queue().primed().await, self.topic());
        match feature {
            "backup" => self.get("/jms/backup"),
            "batches" => queue.send_lines("a\nb"),
            "browse" => queue.browse(),
            "dead-letters" => self.settle("reject", &queue.send_and_hold("x").await),
            "delay" => queue.send("x").with("delay", "1h"),
            "delete" => queue.delete().with("force", true),
            "delivery-count-selectors" => queue.poll().with("selector", "JMSXDeliveryCount > 1"),
            "describe" => queue.describe(),
            "expiry" => queue.send("x").with("ttl", "1h"),
            "groups" => queue.send("x").with("group", "g"),
            "idempotency" => queue.send("x").key("k"),
            "inboxes" => self.post("/jms/inbox"),
            "leases" => queue.poll().with("lease", "1h"),
            "list" => self.get("/jms/destinations").with("prefix", &queue.address),
            "move" => queue.move_messages().with("to", self.queue().address),
            "purge" => queue.purge(),
            "selectors" => queue.poll().with("selector", "n = 1"),
            "settings" => queue.put(json!({ "maxDeliveries": 3 })),
            "stream-bytes" => {
                queue.send(r#"[{"bytes":"AAH/"}]"#).content_type("application/vnd.jms.stream+json")
            }
            "subscription-moves" => {
                let subscription = topic.subscribe("s").await;
                topic.send("x").await.ok();
                self.settle("reject", &subscription.hold("x").await).await.no_content();
                subscription.dead_letters().move_messages()
            }
            "subscription-selectors" => topic.subscription("s").poll().with("selector", "n = 1"),
            "subscriptions" => topic.subscription("s").poll(),
            "topics" => topic.send("x"),
            "transactions" => self.queue().send("x").with("ack", queue.send_and_hold("x").await),
            "wildcards" => self.at(format!("{}.*", topic.address)).subscription("s").poll(),
            _ => panic!("{feature} has no probe"),
        }
    }
}
