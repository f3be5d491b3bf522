//! `jmsgate check-config`

use std::io::{self, Write};

use super::Fatal;
use super::config::{BrokerConfig, Config};
use crate::broker::amqp::Amqp;

/// Makes the one check of `serve` that loading has not, and says what was understood.
pub fn report(config: Config) -> Result<(), Fatal> {
    if let BrokerConfig::Amqp(broker) = &config.broker {
        Amqp::check(broker)?;
    }
    let file = config.file.map_or("no file".to_owned(), |path| path.display().to_string());
    let scheme = if config.secrets.certificate.is_some() { "https" } else { "http" };
    let callers = match config.secrets.credentials.is_empty() {
        true => "anyone who can connect",
        false => "callers with a credential",
    };
    let listen = config.listen;
    Ok(writeln!(io::stdout(), "ok: with {file}, it would serve {callers} on {scheme}://{listen}")?)
}
