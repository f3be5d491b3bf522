//! Where a body comes from: an argument, a file or standard input.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Cursor, IsTerminal, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use clap::Args;

use crate::cli::{Fatal, terminal};
use crate::client::Outgoing;
use crate::wire::content;

/// No gateway can be set to take a larger message.
pub const LARGEST_BODY: u64 = 1 << 30;

#[derive(Args)]
pub struct Input {
    /// The body [default: standard input]
    body: Option<OsString>,
    /// Read the body from this file
    #[arg(short, long, conflicts_with = "body")]
    file: Option<PathBuf>,
}

pub struct Opened {
    pub reader: Box<dyn Read + Send>,
    /// Known for all but a pipe or a terminal.
    pub size: Option<u64>,
}

impl Input {
    pub fn open(&self) -> Result<Opened, Fatal> {
        if let Some(body) = self.body.clone().map(OsString::into_vec) {
            return Ok(Opened {
                size: Some(body.len() as u64),
                reader: Box::new(Cursor::new(body)),
            });
        }
        let file = match self.path() {
            Some(path) => File::open(path),
            None => io::stdin().as_fd().try_clone_to_owned().map(File::from),
        };
        let mut file = file.map_err(|error| self.unreadable(&error))?;
        if file.is_terminal() {
            terminal::say("Type the text, and end it with Ctrl-D.");
        }
        let length = file.metadata().ok().filter(|about| about.is_file()).map(|about| about.len());
        let size = length.map(|length| length.saturating_sub(file.stream_position().unwrap_or(0)));
        Ok(Opened { reader: Box::new(file), size })
    }

    /// `message`, with all of the input as its body.
    pub fn fill(&self, message: Outgoing) -> Result<Outgoing, Fatal> {
        let Opened { reader, size } = self.open()?;
        let fits = |size| match size {
            ..=LARGEST_BODY => Ok(()),
            _ => Err("no message can be over 1 GiB; to send a message a line, use send --lines"),
        };
        size.map_or(Ok(()), fits)?;
        let mut body = Vec::with_capacity(size.unwrap_or(0) as usize);
        reader.take(LARGEST_BODY + 1).read_to_end(&mut body).map_err(|e| self.unreadable(&e))?;
        fits(body.len() as u64)?;
        let usual = self.named_type().unwrap_or_else(|| type_of(&body));
        let content_type = message.content_type.or_else(|| Some(usual.to_owned()));
        Ok(Outgoing { body: body.into(), content_type, ..message })
    }

    /// The content type that the file's name implies.
    pub fn named_type(&self) -> Option<&'static str> {
        let extension = self.path()?.extension()?;
        let json = ["json", "jsonl", "ndjson"];
        json.iter().any(|json| extension.eq_ignore_ascii_case(json)).then_some(content::JSON)
    }

    pub fn unreadable(&self, error: &io::Error) -> String {
        match self.path() {
            Some(path) => format!("cannot read {}: {error}", path.display()),
            None => format!("cannot read the input: {error}"),
        }
    }

    fn path(&self) -> Option<&PathBuf> {
        self.file.as_ref().filter(|path| path.as_os_str() != "-")
    }
}

pub fn type_of(body: &[u8]) -> &'static str {
    if str::from_utf8(body).is_ok() { content::TEXT } else { content::BYTES }
}
