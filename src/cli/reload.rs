//! SIGHUP: takes up new credentials and a new certificate.

use std::convert::Infallible;
use std::future::pending;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;

use super::Fatal;
use super::file::File;
use super::secrets::Secrets;
use crate::gateway::access::Gatekeeper;
use crate::http::Certificate;

/// Holds the secrets that are in force. Whether there are any of each kind is settled at the start,
/// so a slip in the file can never open a running gateway.
pub struct Reloader {
    file: Option<PathBuf>,
    listen: SocketAddr,
    hangup: Signal,
    pub keeper: Option<Arc<Gatekeeper>>,
    certificate: Option<watch::Sender<Certificate>>,
}

impl Reloader {
    pub fn new(
        file: Option<PathBuf>,
        listen: SocketAddr,
        secrets: Secrets,
        ticket_key: Option<[u8; 32]>,
    ) -> Result<Self, Fatal> {
        let credentials = Some(secrets.credentials).filter(|credentials| !credentials.is_empty());
        Ok(Self {
            file,
            listen,
            hangup: signal(SignalKind::hangup())?,
            keeper: credentials
                .map(|given| Gatekeeper::new(given, ticket_key))
                .transpose()?
                .map(Arc::new),
            certificate: secrets.certificate.map(watch::Sender::new),
        })
    }

    pub fn certificate(&self) -> Option<watch::Receiver<Certificate>> {
        self.certificate.as_ref().map(watch::Sender::subscribe)
    }

    pub async fn run(mut self) -> Infallible {
        let keeper = self.keeper.clone();
        let reloading = async {
            while self.hangup.recv().await.is_some() {
                match self.reload().await {
                    Ok(()) => tracing::info!("reloaded the credentials and the certificate"),
                    Err(why) => tracing::error!("nothing was reloaded: {why}"),
                }
            }
            pending().await
        };
        let Some(keeper) = keeper else { return reloading.await };
        tokio::select! {
            never = reloading => never,
            never = keeper.keep_keys_fresh() => never,
        }
    }

    /// Changes everything or nothing.
    async fn reload(&self) -> Result<(), String> {
        let path =
            self.file.clone().ok_or("there is no configuration file; start with --config")?;
        let listen = self.listen;
        let loading =
            tokio::task::spawn_blocking(move || Secrets::load(&mut File::read(&path)?, listen));
        let Secrets { credentials, certificate } = loading.await.map_err(|e| e.to_string())??;
        if self.certificate.is_some() != certificate.is_some() {
            return Err("turning TLS on or off takes a restart".to_owned());
        }
        match &self.keeper {
            None if credentials.is_empty() => {}
            None => return Err("turning credentials on takes a restart".to_owned()),
            Some(keeper) => {
                if credentials.is_empty() {
                    tracing::warn!("no credentials are left, so nobody gets in");
                }
                keeper.reload(credentials);
            }
        }
        if let Some((current, new)) = self.certificate.as_ref().zip(certificate) {
            current.send_replace(new);
        }
        Ok(())
    }
}
