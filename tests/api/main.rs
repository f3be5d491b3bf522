//! Black-box tests: each starts the real binary and talks to it over HTTP.
//!
//! They share one test binary, because linking takes longer than running them.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod access;
mod activemq;
mod cli;
mod cluster;
mod process;
mod scenarios;
mod support;
