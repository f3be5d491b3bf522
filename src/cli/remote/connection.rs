//! The flags that say which gateway to talk to.

use std::fs;
use std::path::PathBuf;

use clap::Args;

use crate::cli::Fatal;
use crate::client::{Client, Endpoint};

// The URL and the token are plain strings, since clap's refusal of a value would repeat it.
#[derive(Args)]
pub struct Connection {
    /// Where the gateway is
    #[arg(long, env = "JMSGATE_URL", hide_env_values = true, help_heading = HEADING)]
    #[arg(default_value = "http://127.0.0.1:8888")]
    url: String,
    /// A token or a JWT. Other users can see a flag, so prefer the variable
    #[arg(long, env = "JMSGATE_TOKEN", hide_env_values = true, help_heading = HEADING)]
    #[arg(allow_hyphen_values = true)]
    token: Option<String>,
    /// Trust the certificates in this PEM file, in place of the system's
    #[arg(long, env = "JMSGATE_CA_FILE", value_name = "FILE", help_heading = HEADING)]
    ca_file: Option<PathBuf>,
}

const HEADING: &str = "Gateway";

impl Connection {
    pub fn client(&self) -> Result<Client, Fatal> {
        let read = |path: &PathBuf| {
            fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
        };
        let ca = self.ca_file.as_ref().map(read).transpose()?;
        let (url, token) = (&self.url, self.token.as_deref());
        Ok(Client::new(Endpoint { url, token, ca: ca.as_deref() })?)
    }
}
