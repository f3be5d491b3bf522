//! The state machine, driven with a fake clock and a list for a journal.

mod model;
mod properties;
mod rig;
mod rules;
