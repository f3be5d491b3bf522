//! A count that goes down by itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// How many are using something.
#[derive(Default)]
pub struct Users(Arc<AtomicUsize>);

/// Counts as one of them until it is dropped.
pub struct User(Arc<AtomicUsize>);

impl Users {
    pub fn count(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub fn join(&self) -> User {
        self.0.fetch_add(1, Relaxed);
        User(self.0.clone())
    }
}

impl Drop for User {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
