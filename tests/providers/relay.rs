//! A way to the broker on which single connections can be cut.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;

use crate::provider::fact;

pub struct Relay {
    pub url: String,
    /// Oldest first.
    connections: Arc<Mutex<Vec<AbortOnDropHandle<()>>>>,
}

impl Relay {
    /// It runs until the test ends.
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("listen");
        let address = listener.local_addr().expect("it is bound");
        let broker = fact("url").split_once('@').expect("it has a login").1.to_owned();
        let url = fact("url").replace(&broker, &address.to_string());
        let relay = Self { url, connections: Arc::default() };
        let connections = relay.connections.clone();
        tokio::spawn(async move {
            while let Ok((mut near, _)) = listener.accept().await {
                let mut far = TcpStream::connect(&broker).await.expect("reach the broker");
                near.set_nodelay(true).and(far.set_nodelay(true)).expect("set TCP_NODELAY");
                let copying = async move { drop(copy_bidirectional(&mut near, &mut far).await) };
                connections.lock().push(AbortOnDropHandle::new(tokio::spawn(copying)));
            }
        });
        relay
    }

    pub fn cut_all_but_the_oldest(&self) {
        let mut connections = self.connections.lock();
        connections.retain(|connection| !connection.is_finished());
        connections.truncate(1);
    }
}
