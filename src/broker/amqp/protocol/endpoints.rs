//! A connection's sessions. Nothing here does I/O: frames come in, and frames pile up to go out.

use fe2o3_amqp::frames::amqp::{Frame, FrameBody};
use fe2o3_amqp::types::performatives::End;
use foldhash::HashMap;
use tokio::sync::oneshot;

use super::connection::lost;
use super::refusal;
use super::session::{Output, Session};
use crate::error::{Error, Kind, Result};

/// With [`super::session::MAX_LINKS`], within what RabbitMQ allows by default.
const MAX_SESSIONS: u16 = 64;

pub struct Endpoints {
    pub output: Vec<Frame>,
    /// They wait for `output` to be written.
    pub flush_watchers: Vec<oneshot::Sender<()>>,
    /// By our channel.
    sessions: HashMap<u16, Session>,
    /// Our channel, by the broker's.
    channels: HashMap<u16, u16>,
    channel_count: u16,
    max_frame: usize,
    last_link: u64,
    failure: Option<Error>,
}

/// Where a link is. Its number is never used again, unlike a channel or a handle.
#[derive(Clone, Copy)]
pub struct LinkId {
    pub channel: u16,
    pub number: u64,
}

/// Which session a new link joins.
#[derive(Clone, Copy)]
pub enum Place {
    /// The first with room.
    Anywhere,
    /// The last, which no other link joins until all others are full.
    Apart,
}

impl Endpoints {
    pub fn new(channel_max: u16, max_frame: usize) -> Self {
        Self {
            output: Vec::new(),
            flush_watchers: Vec::new(),
            sessions: HashMap::default(),
            channels: HashMap::default(),
            channel_count: channel_max.saturating_add(1).min(MAX_SESSIONS),
            max_frame,
            last_link: 0,
            failure: None,
        }
    }

    pub fn session(&mut self, channel: u16) -> Option<(&mut Session, Output<'_>)> {
        Some((self.sessions.get_mut(&channel)?, Output { channel, frames: &mut self.output }))
    }

    pub fn place_link(&mut self, place: Place) -> Result<LinkId> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let has_room = |channel: &u16| self.sessions.get(channel).is_none_or(Session::has_room);
        let channel = match place {
            Place::Anywhere => (0..self.channel_count).find(has_room),
            Place::Apart => self.channel_count.checked_sub(1),
        };
        let why =
            "too many destinations, selectors and inboxes are in use at once; try again later";
        let channel = channel.ok_or_else(|| Kind::LimitReached.because(why))?;
        let output = Output { channel, frames: &mut self.output };
        self.sessions.entry(channel).or_insert_with(|| Session::begin(self.max_frame, output));
        self.last_link += 1;
        Ok(LinkId { channel, number: self.last_link })
    }

    /// An error ends the connection.
    pub fn handle(&mut self, Frame { channel: theirs, body }: Frame) -> Result<()> {
        match &body {
            FrameBody::Empty => return Ok(()),
            FrameBody::Close(close) => return Err(lost(refusal(close.error.clone()))),
            FrameBody::Begin(begin) => {
                self.channels.extend(begin.remote_channel.map(|ours| (theirs, ours)));
            }
            _ => {}
        }
        let stray = || lost("it sent a frame for no session");
        let ours = *self.channels.get(&theirs).ok_or_else(stray)?;
        if let FrameBody::End(end) = body {
            self.channels.remove(&theirs);
            self.sessions.remove(&ours).ok_or_else(stray)?.fail(&refusal(end.error));
            self.output.push(Frame::new(ours, FrameBody::End(End { error: None })));
            return Ok(());
        }
        let (session, output) = self.session(ours).ok_or_else(stray)?;
        session.handle(body, output);
        Ok(())
    }

    pub fn fail(&mut self, error: &Error) {
        self.sessions.drain().for_each(|(_, session)| session.fail(error));
        self.failure.get_or_insert_with(|| error.clone());
    }
}
