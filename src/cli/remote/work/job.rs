//! One run of the user's command.

use std::ffi::OsString;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::cli::Fatal;
use crate::cli::remote::input::LARGEST_BODY;
use crate::client::Envelope;

/// From SIGTERM to SIGKILL.
const LAST_CHANCE: Duration = Duration::from_secs(2);

pub enum Ending {
    /// There is a reply if the message asked for one.
    Succeeded {
        reply: Option<Vec<u8>>,
    },
    Failed(String),
}

/// An error means that the command cannot be run for any message.
pub async fn run(
    command: &[OsString],
    message: &Envelope<'_>,
    forced: &CancellationToken,
) -> Result<Ending, Fatal> {
    let body = message.bytes()?;
    let (program, arguments) = command.split_first().ok_or("no command is given")?;
    let mut command = Command::new(program);
    // In a group of its own, Ctrl-C lets it finish, and all that it starts can be ended with it.
    command.args(arguments).process_group(0).stdin(Stdio::piped());
    command.stdout(if message.reply_to.is_some() { Stdio::piped() } else { Stdio::inherit() });
    describe(&mut command, message);
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(error) if error.kind() == io::ErrorKind::ArgumentListTooLong => {
            return Ok(Ending::Failed("its properties are too long for a variable".to_owned()));
        }
        Err(error) => return Err(format!("cannot run {}: {error}", program.display()).into()),
    };
    let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let why = match forced.run_until_cancelled(converse(&mut child, &body)).await {
        Some(Ok((status, reply))) if status.success() => return Ok(Ending::Succeeded { reply }),
        Some(Ok((status, _))) => {
            return Ok(Ending::Failed(format!("the command ended with {status}")));
        }
        Some(Err(error)) => error.to_string(),
        None => "the command did not finish in time".to_owned(),
    };
    for signal in [Signal::TERM, Signal::KILL] {
        group.map(|group| kill_process_group(group, signal));
        timeout(LAST_CHANCE, child.wait()).await.ok();
    }
    Ok(Ending::Failed(why))
}

/// Writes and reads at once, since a command may answer before it has read everything.
async fn converse(child: &mut Child, body: &[u8]) -> io::Result<(ExitStatus, Option<Vec<u8>>)> {
    let (input, output) = (child.stdin.take(), child.stdout.take());
    let feeding = async {
        if let Some(mut input) = input {
            // A command need not read its input.
            input.write_all(body).await.ok();
        }
        std::future::pending().await
    };
    let ending = async {
        let Some(output) = output else { return Ok((child.wait().await?, None)) };
        let mut reply = Vec::new();
        if output.take(LARGEST_BODY + 1).read_to_end(&mut reply).await? as u64 > LARGEST_BODY {
            return Err(io::Error::other("the command's output is too large for a reply"));
        }
        Ok((child.wait().await?, Some(reply)))
    };
    tokio::select! {
        never = feeding => never,
        ending = ending => ending,
    }
}

/// The names are fixed, so that no sender can set a variable such as `PATH`.
fn describe(command: &mut Command, message: &Envelope<'_>) {
    let variables = [
        ("JMS_MESSAGE_ID", Some(&*message.id)),
        ("JMS_DESTINATION", Some(&*message.destination)),
        ("JMS_MESSAGE_TYPE", Some(&*message.message_type)),
        ("JMS_TIMESTAMP", Some(&*message.timestamp)),
        ("JMS_PRIORITY", Some(&*message.priority.to_string())),
        ("JMS_PERSISTENT", Some(&*message.persistent.to_string())),
        ("JMS_DELIVERY_COUNT", Some(&*message.delivery_count.to_string())),
        ("JMS_PROPERTIES", Some(message.properties.map_or("{}", |json| json.get()))),
        ("JMS_CONTENT_TYPE", message.content_type.as_deref()),
        ("JMS_CORRELATION_ID", message.correlation_id.as_deref()),
        ("JMS_REPLY_TO", message.reply_to.as_deref()),
        ("JMS_TYPE", message.r#type.as_deref()),
        ("JMS_GROUP", message.group.as_deref()),
        ("JMS_EXPIRES", message.expires.as_deref()),
        ("TRACEPARENT", message.traceparent.as_deref()),
    ]
    // No variable can hold a NUL.
    .map(|(name, value)| (name, value.map(|value| value.replace('\0', "\u{fffd}"))));
    for (name, value) in variables {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
}
