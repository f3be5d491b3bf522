//! One session: its links, their credit, and the deliveries that await an answer.

use std::collections::VecDeque;

use fe2o3_amqp::frames::amqp::{Frame, FrameBody};
use fe2o3_amqp::types::definitions::{Handle, Role};
use fe2o3_amqp::types::messaging::DeliveryState;
use fe2o3_amqp::types::performatives::{Attach, Begin, Detach, Disposition, Flow, Transfer};
use foldhash::HashMap;
use tokio::sync::{mpsc, oneshot};

use super::link::Event;
use super::link_state::{Answer, LinkState, Outgoing};
use super::refusal;
use crate::error::{Error, Result};

pub const MAX_LINKS: u32 = 128;
/// Link credit is what bounds the traffic, so the session's windows stay wide open.
const WINDOW: u32 = i32::MAX as u32;
/// More than a transfer frame needs apart from its payload.
const TRANSFER_OVERHEAD: usize = 128;

pub struct Output<'a> {
    pub channel: u16,
    pub frames: &'a mut Vec<Frame>,
}

impl Output<'_> {
    fn push(&mut self, body: FrameBody) {
        self.frames.push(Frame::new(self.channel, body));
    }
}

#[derive(Default)]
pub struct Session {
    pub links: HashMap<u64, LinkState>,
    /// Our links' numbers, by the broker's handle.
    numbers: HashMap<u32, u64>,
    max_payload: usize,
    next_incoming: Option<u32>,
    next_outgoing: u32,
    /// How many more transfer frames the broker will take.
    window: u32,
    /// Frames that wait for the window, or for their turn behind those that do.
    backlog: VecDeque<FrameBody>,
    next_delivery: u32,
    /// By delivery id, each with its link's number.
    sent: HashMap<u32, (u64, Answer)>,
    acknowledged: HashMap<u32, (u64, Answer)>,
}

impl Session {
    pub fn begin(max_frame: usize, mut output: Output<'_>) -> Self {
        output.push(FrameBody::Begin(Begin {
            remote_channel: None,
            next_outgoing_id: 0,
            incoming_window: WINDOW,
            outgoing_window: WINDOW,
            handle_max: Handle(u32::from(u16::MAX)),
            offered_capabilities: None,
            desired_capabilities: None,
            properties: None,
        }));
        Self { max_payload: max_frame - TRANSFER_OVERHEAD, ..Self::default() }
    }

    pub fn has_room(&self) -> bool {
        self.links.len() < MAX_LINKS as usize
    }

    pub fn attach(
        &mut self,
        number: u64,
        mut attach: Attach,
        attached: oneshot::Sender<Result<Attach>>,
        events: mpsc::UnboundedSender<Event>,
        mut output: Output<'_>,
    ) {
        let is_free = |handle: &u32| self.links.values().all(|link| link.handle != *handle);
        attach.handle = Handle((0..u32::MAX).find(is_free).unwrap_or_default());
        self.links.insert(number, LinkState::new(&attach, attached, events));
        output.push(FrameBody::Attach(attach));
    }

    pub fn detach(&mut self, number: u64, closed: bool, mut output: Output<'_>) {
        let Some(link) = self.links.get_mut(&number).filter(|link| !link.detaching) else { return };
        link.detaching = true;
        let detach = FrameBody::Detach(Detach { handle: Handle(link.handle), closed, error: None });
        if link.role == Role::Sender && !self.backlog.is_empty() {
            self.backlog.push_back(detach);
        } else {
            output.push(detach);
        }
    }

    pub fn grant(&mut self, number: u64, more: u32, drain: bool, mut output: Output<'_>) {
        let Some(link) = self.links.get_mut(&number) else { return };
        link.credit = link.credit.saturating_add(more);
        output.push(FrameBody::Flow(Flow {
            next_incoming_id: self.next_incoming,
            incoming_window: WINDOW,
            next_outgoing_id: self.next_outgoing,
            outgoing_window: WINDOW,
            handle: Some(Handle(link.handle)),
            delivery_count: Some(link.delivery_count),
            link_credit: Some(link.credit),
            available: None,
            drain,
            echo: false,
            properties: None,
        }));
    }

    /// With an `answer`, leaves the settling to the broker, which thereby confirms it.
    pub fn dispose(
        &mut self,
        number: u64,
        delivery: u32,
        state: DeliveryState,
        answer: Option<Answer>,
        mut output: Output<'_>,
    ) {
        output.push(FrameBody::Disposition(Disposition {
            role: Role::Receiver,
            first: delivery,
            last: None,
            settled: answer.is_none(),
            state: Some(state),
            batchable: false,
        }));
        self.acknowledged.extend(answer.map(|answer| (delivery, (number, answer))));
    }

    /// Sends as much of what waits on a link as its credit and the window allow.
    pub fn transmit(&mut self, number: Option<u64>, mut output: Output<'_>) {
        if let Some(number) = number {
            self.spend_credit(number);
        }
        while let Some(body) = self.backlog.front() {
            if matches!(body, FrameBody::Transfer { .. }) {
                let Some(window) = self.window.checked_sub(1) else { return };
                (self.window, self.next_outgoing) = (window, self.next_outgoing.wrapping_add(1));
            }
            self.backlog.pop_front().into_iter().for_each(|body| output.push(body));
        }
    }

    fn spend_credit(&mut self, number: u64) {
        let Some(link) = self.links.get_mut(&number).filter(|link| !link.detaching) else { return };
        while link.credit > 0 {
            let Some(Outgoing { mut payload, state, answer }) = link.waiting.pop_front() else {
                return;
            };
            if answer.is_closed() {
                continue;
            }
            let id = self.next_delivery;
            self.next_delivery = id.wrapping_add(1);
            link.credit -= 1;
            link.delivery_count = link.delivery_count.wrapping_add(1);
            while !payload.is_empty() {
                let part = payload.split_to(payload.len().min(self.max_payload));
                let performative = Transfer {
                    handle: Handle(link.handle),
                    delivery_id: Some(id),
                    delivery_tag: Some(id.to_be_bytes().to_vec().into()),
                    message_format: Some(0),
                    settled: Some(link.presettled),
                    more: !payload.is_empty(),
                    rcv_settle_mode: None,
                    state: state.clone(),
                    resume: false,
                    aborted: false,
                    batchable: false,
                };
                self.backlog.push_back(FrameBody::Transfer { performative, payload: part });
            }
            if link.presettled {
                let _ = answer.send(Ok(None));
            } else {
                self.sent.insert(id, (number, answer));
            }
        }
    }

    pub fn handle(&mut self, body: FrameBody, output: Output<'_>) {
        match body {
            FrameBody::Begin(begin) => {
                self.next_incoming = Some(begin.next_outgoing_id);
                self.window = begin.incoming_window;
            }
            FrameBody::Attach(attach) => self.on_attach(attach),
            FrameBody::Flow(flow) => {
                let number = self.on_flow(&flow);
                self.transmit(number, output);
            }
            FrameBody::Transfer { performative, payload } => {
                self.next_incoming = self.next_incoming.map(|id| id.wrapping_add(1));
                if let Some((_, link)) = self.link(&performative.handle) {
                    link.on_transfer(&performative, &payload);
                }
            }
            FrameBody::Disposition(disposition) => self.on_disposition(disposition),
            FrameBody::Detach(detach) => self.on_detach(detach, output),
            _ => {}
        }
    }

    fn link(&mut self, handle: &Handle) -> Option<(u64, &mut LinkState)> {
        let number = *self.numbers.get(&handle.0)?;
        Some((number, self.links.get_mut(&number)?))
    }

    fn on_attach(&mut self, attach: Attach) {
        let is_answered = |link: &LinkState| {
            link.attached.is_some() && link.name == attach.name && link.role != attach.role
        };
        let asked = self.links.iter_mut().filter(|(_, link)| is_answered(link));
        let Some((number, link)) = asked.min_by_key(|(number, _)| **number) else { return };
        self.numbers.insert(attach.handle.0, *number);
        let accepted = match link.role {
            Role::Sender => attach.target.is_some(),
            Role::Receiver => {
                link.delivery_count = attach.initial_delivery_count.unwrap_or(0);
                attach.source.is_some()
            }
        };
        // The reason for a refusal comes in the detach that follows.
        if let Some(attached) = link.attached.take_if(|_| accepted) {
            let _ = attached.send(Ok(attach));
        }
    }

    /// Returns the link that the flow is about.
    fn on_flow(&mut self, flow: &Flow) -> Option<u64> {
        let in_flight = self.next_outgoing.wrapping_sub(flow.next_incoming_id.unwrap_or(0));
        self.window = flow.incoming_window.saturating_sub(in_flight);
        let (number, link) = self.link(flow.handle.as_ref()?)?;
        let count = flow.delivery_count.unwrap_or(0);
        if link.role == Role::Sender {
            let in_flight = link.delivery_count.wrapping_sub(count);
            link.credit = flow.link_credit?.saturating_sub(in_flight);
        } else if let unused @ 1..=WINDOW = flow.delivery_count?.wrapping_sub(link.delivery_count) {
            link.delivery_count = count;
            link.credit = link.credit.saturating_sub(unused);
            let _ = link.events.send(Event::Drained(unused));
        }
        Some(number)
    }

    fn on_disposition(&mut self, disposition: Disposition) {
        let Disposition { role, first, last, settled, state, .. } = disposition;
        if !settled
            && state.as_ref().is_none_or(|state| matches!(state, DeliveryState::Received(_)))
        {
            return;
        }
        let awaited = if role == Role::Receiver { &mut self.sent } else { &mut self.acknowledged };
        let span = last.unwrap_or(first).wrapping_sub(first);
        let answer = |(_, answer): (u64, Answer)| drop(answer.send(Ok(state.clone())));
        if (span as usize) < awaited.len() {
            (0..=span).filter_map(|n| awaited.remove(&first.wrapping_add(n))).for_each(answer);
        } else {
            let answered = awaited.extract_if(|id, _| id.wrapping_sub(first) <= span);
            answered.map(|(_, awaiting)| awaiting).for_each(answer);
        }
    }

    fn on_detach(&mut self, detach: Detach, output: Output<'_>) {
        let Some(number) = self.numbers.remove(&detach.handle.0) else { return };
        self.detach(number, detach.closed, output);
        self.sent.retain(|_, (link, _)| *link != number);
        self.acknowledged.retain(|_, (link, _)| *link != number);
        if let Some(link) = self.links.remove(&number) {
            link.fail(&refusal(detach.error));
        }
    }

    pub fn fail(self, error: &Error) {
        self.links.into_values().for_each(|link| link.fail(error));
    }
}
