//! What holds on every broker. Set `JMSGATE_TEST_BROKER` to a broker's URL to run these on it.

mod bad_input;
mod batches;
mod browsing;
mod dead_letters;
mod envelopes;
mod groups;
mod hand_over;
mod idempotency;
mod leases;
mod limits;
mod managing;
mod message_types;
mod names;
mod options;
mod origins;
mod properties;
mod protocols;
mod receiving;
mod scheduling;
mod selectors;
mod streams;
mod subscriptions;
mod topics;
mod transactions;
