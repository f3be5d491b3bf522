//! The table of options. Queries, headers, envelopes and the OpenAPI document all follow it.

mod forms;

use std::time::Duration;

pub use forms::{Batch, Shape, WAIT_MAX};

use super::{Limits, within};
use crate::error::{Kind, Result};
use crate::message::{Address, MessageType, Name, Properties, TemporaryKind, Text, Timestamp};
use crate::selector::Selector;

/// One row of the table.
pub struct Spec {
    /// The query parameter. With `JMS-` before it, the header.
    pub name: &'static str,
    /// The member of an envelope, if a message can have its own.
    pub field: Option<&'static str>,
    pub shape: Shape,
    pub about: &'static str,
}

macro_rules! options {
    (@field) => { None };
    (@field $field:literal) => { Some($field) };
    ($(
        $(#[doc = $about:literal])+
        $option:ident($name:literal $(, $field:literal)?) => $member:ident: $type:ty = $form:ident;
    )+) => {
        /// Names an option.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Opt { $($(#[doc = $about])+ $option,)+ }

        impl Opt {
            pub const ALL: &[Self] = &[$(Self::$option),+];

            pub fn spec(self) -> &'static Spec {
                match self {
                    $(Self::$option => &const { Spec {
                        name: $name,
                        field: options!(@field $($field)?),
                        shape: forms::$form.shape,
                        about: concat!($($about),+).trim_ascii(),
                    }},)+
                }
            }
        }

        /// The options that a request or an envelope gave.
        #[derive(Clone, Debug, Default)]
        pub struct Options { $(pub $member: Option<$type>,)+ }

        impl Options {
            fn parse(&mut self, option: Opt, text: &str, limits: &Limits) -> Result<()> {
                match option {
                    $(Opt::$option => once(&mut self.$member, (forms::$form.parse)(text, limits)?),)+
                }
            }
        }
    };
}

options! {
    /// JMSCorrelationID.
    CorrelationId("correlation-id", "correlationId") => correlation_id: Text = TEXT;
    /// JMSType.
    Type("type", "type") => jms_type: Text = TEXT;
    /// The address that replies should go to.
    ReplyTo("reply-to", "replyTo") => reply_to: Address = ADDRESS;
    /// Higher priorities are delivered first. The default is 4.
    Priority("priority", "priority") => priority: u8 = PRIORITY;
    /// If false, a restart may lose the message. The default is true.
    Persistent("persistent", "persistent") => persistent: bool = FLAG;
    /// How long after the send the message expires. The default, 0, is never.
    Ttl("ttl", "ttl") => ttl: Duration = DURATION;
    /// When the message expires.
    Expires("expires", "expires") => expires: Timestamp = TIME;
    /// How long the message is held back before it can be delivered.
    Delay("delay", "delay") => delay: Duration = DURATION;
    /// The earliest time at which the message can be delivered.
    DeliverAt("deliver-at", "deliverAt") => deliver_at: Timestamp = TIME;
    /// JMSXGroupID. A group's messages are delivered one at a time, in order.
    Group("group", "group") => group: Text = TEXT;
    /// Typed properties as a JSON object. In a query, `property.<name>=<text>` also sets one.
    Properties("properties", "properties") => properties: Properties = PROPERTIES;
    /// The JMS type, in place of the one that the content type implies.
    MessageType("message-type", "messageType") => message_type: MessageType = MESSAGE_TYPE;
    /// Sends many messages, all or none: an array of envelopes, or one message a line.
    Batch("batch") => batch: Batch = BATCH;
    /// The receipt of a message to acknowledge. If that fails, nothing else happens.
    Ack("ack") => ack: Text = TEXT;
    /// How long to wait for a message, at most 5m. The default is 20s.
    Wait("wait") => wait: Duration = WAIT;
    /// A JMS message selector.
    Selector("selector") => selector: Selector = SELECTOR;
    /// A JMS message selector. To take every message, leave it out: it may not be blank.
    SweepSelector("selector") => sweep_selector: Selector = NONBLANK_SELECTOR;
    /// How long from now the message is held for its receiver, from 1s to 12h.
    Lease("lease") => lease: Duration = LEASE;
    /// The most to answer with.
    Max("max") => max: usize = PAGE_SIZE;
    /// The most messages to move. The default is all.
    MaxMoved("max") => max_moved: u64 = AMOUNT;
    /// A durable subscription of the topic.
    Subscription("subscription") => subscription: Name = NAME;
    /// Where to go on from: the `next` of the page before, or a cursor of a topic.
    After("after") => after: Text = TEXT;
    /// From `POST /jms/ticket/<address>`, in place of a credential.
    Ticket("ticket") => ticket: Text = TICKET;
    /// If false, this delivery does not count toward `maxDeliveries`. The default is true.
    Count("count") => count: bool = FLAG;
    /// Kept in the dead letter's `dlqReason` property.
    Reason("reason") => reason: Text = TEXT;
    /// Only addresses that start with this, such as `queue/orders.`.
    Prefix("prefix") => prefix: Text = TEXT;
    /// If true, a destination is deleted with the messages that it holds.
    Force("force") => force: bool = FLAG;
    /// The queue to move to. By default, each dead letter goes back to where it came from.
    To("to") => to: Address = ADDRESS;
    /// How long to wait for a reply, at most 5m. The default is 10s. A request with 0 does not wait.
    Timeout("timeout") => timeout: Duration = WAIT;
    /// Added to the address of the inbox. The reply's destination shows it.
    ReplySuffix("reply-suffix") => reply_suffix: Text = TEXT;
    /// Whether a JMS peer sees the new inbox as a TemporaryQueue or a TemporaryTopic.
    Kind("kind") => kind: TemporaryKind = KIND;
    /// Gathers up to this many replies until the timeout.
    Replies("replies") => replies: usize = PAGE_SIZE;
    /// The key that came with the inbox.
    Key("key") => key: Text = TEXT;
    /// How long the inbox lasts with no receive, from 1s to 7d. The default is 15m.
    Idle("idle") => idle: Duration = IDLE;
}

impl Opt {
    /// The options that describe one message.
    pub const OF_MESSAGE: &[Self] = &[
        Self::CorrelationId,
        Self::Type,
        Self::ReplyTo,
        Self::Priority,
        Self::Persistent,
        Self::Ttl,
        Self::Expires,
        Self::Delay,
        Self::DeliverAt,
        Self::Group,
        Self::Properties,
        Self::MessageType,
    ];

    /// [`Self::OF_MESSAGE`] and `more`, which make `N`. For constants, where a wrong `N` does not
    /// compile.
    pub const fn of_message_and<const N: usize>(more: &[Self]) -> [Self; N] {
        let mut all = [Self::Type; N];
        let (first, rest) = all.split_at_mut(Self::OF_MESSAGE.len());
        first.copy_from_slice(Self::OF_MESSAGE);
        rest.copy_from_slice(more);
        all
    }
}

impl Options {
    /// Reads one option's text, which has already been decoded.
    pub fn set(&mut self, option: Opt, text: &str, limits: &Limits) -> Result<()> {
        // To JMS, an empty selector or group is the same as none.
        if matches!(option, Opt::Selector | Opt::Group) && text.trim().is_empty() {
            return Ok(());
        }
        self.parse(option, text, limits).map_err(|mut error| {
            if error.kind == Kind::BadBody {
                error.kind = Kind::BadOption;
            }
            within(option.spec().name, error)
        })
    }
}

fn once<T: PartialEq>(slot: &mut Option<T>, value: T) -> Result<()> {
    if slot.as_ref().is_some_and(|earlier| *earlier != value) {
        return Err(Kind::BadOption.because("it is given twice with different values; give one"));
    }
    *slot = Some(value);
    Ok(())
}
