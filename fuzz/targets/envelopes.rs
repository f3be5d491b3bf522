//! Any text is an envelope or is refused, and a message that is received and sent again as its
//! envelope stays the same.

#![no_main]

use jmsgate::message::{Message, MessageId, Timestamp};
use jmsgate::wire::envelope::Envelope;
use jmsgate::wire::{Head, Limits, Submission};

fn read(envelope: &[u8]) -> jmsgate::error::Result<Option<Message>> {
    let body = [br#"{"send":["#, envelope, b"]}"].concat();
    let mut submission = Submission::of_transaction(&Head::default(), &body, &Limits::default())?;
    submission.drafts.pop().map(|draft| draft.stamp(MessageId(1), Timestamp(1))).transpose()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(Some(message)) = read(input) {
        let again = read(&Envelope::delivered(&message, 1, None).to_json()).unwrap().unwrap();
        // As text, since NaN equals nothing.
        assert_eq!(format!("{again:?}"), format!("{:?}", Message { deliver_at: None, ..message }));
    }
});
