//! Black-box tests: each starts the real binary and talks to it over HTTP.
//!
//! They share one test binary, because linking takes longer than running them.

mod access;
mod process;
mod scenarios;
mod support;
