//! Runs the state machine: one lock around it, the time going in, and its effects coming out.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{Notify, SetOnce};

use super::host::Host;
use super::journal::Store;
use super::loader::Loader;
use super::receipt::Signer;
use super::shared::{Action, Granted, Outcome, Pressure, Shared};
use super::state::{Deadlines, Grant, State};
use crate::broker::{Claim, Custodian, Receipt};
use crate::error::{Error, Result};
use crate::metrics::Timings;

pub struct Engine {
    me: Weak<Self>,
    shared: Mutex<Shared>,
    runtime: Handle,
    pub host: Host,
    pub signer: Signer,
    pub store: Arc<Store>,
    pub loader: Loader,
    pub wake_pump: Notify,
    pub wake_alarms: Notify,
    pub wake_reclaimer: Notify,
    /// Of the reclaimer.
    pub round_ended: Notify,
    pub failure: SetOnce<Error>,
    pub syncs: Timings,
}

impl Engine {
    pub fn new(
        state: State,
        host: Host,
        signer: Signer,
        store: Arc<Store>,
        loader: Loader,
    ) -> Arc<Self> {
        Arc::new_cyclic(|me| Self {
            me: me.clone(),
            shared: Mutex::new(Shared::new(state)),
            host,
            runtime: Handle::current(),
            syncs: Timings::default(),
            signer,
            store,
            loader,
            wake_pump: Notify::new(),
            wake_alarms: Notify::new(),
            wake_reclaimer: Notify::new(),
            round_ended: Notify::new(),
            failure: SetOnce::new(),
        })
    }

    /// Runs one step of the state machine, unless the broker has stopped.
    pub fn run<T>(&self, commands: impl FnOnce(&mut Shared) -> Result<T>) -> Result<T> {
        let mut shared = self.shared.lock();
        if let Some(reason) = &shared.stopped {
            return Err(reason.clone());
        }
        shared.state.begin(self.host.now());
        shared.state.disk_full = self.store.is_full();
        let result = commands(&mut shared);
        let effects = shared.state.finish();
        let actions: Vec<_> =
            effects.into_iter().filter_map(|effect| shared.address(effect)).collect();
        shared.close_batch_if_large();
        let wake_pump = shared.pressure() >= shared.pump_wants;
        if wake_pump {
            shared.pump_wants = Pressure::Never;
        }
        let due = shared.state.deadlines();
        let wake_alarms = due.wall < shared.armed.wall || due.steady < shared.armed.steady;
        if wake_alarms {
            shared.armed = Deadlines { wall: 0, steady: 0 };
        }
        drop(shared);

        if wake_pump {
            self.wake_pump.notify_one();
        }
        if wake_alarms {
            self.wake_alarms.notify_one();
        }
        actions.into_iter().for_each(|action| self.perform(action));
        result
    }

    /// As [`Engine::run`], for commands that can't fail and don't matter once the broker has stopped.
    pub fn tell(&self, commands: impl FnOnce(&mut Shared)) {
        let _ = self.run(|shared| {
            commands(shared);
            Ok(())
        });
    }

    /// As [`Engine::run`], and then waits until what was done is durable.
    pub async fn run_durably<T>(
        &self,
        commands: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<T> {
        let (result, flush) =
            self.run(|shared| Ok((commands(&mut shared.state)?, shared.flush())))?;
        match flush.wait().await {
            Outcome::Durable | Outcome::SendsRefused => Ok(result),
            Outcome::Failed(error) => Err(error.clone()),
        }
    }

    fn perform(&self, action: Action) {
        let Some(me) = self.me.upgrade() else { return };
        match action {
            Action::Deliver(receiver, grants, pin) => {
                let claim = |Grant { lease, stored }| {
                    (Claim::new(self.signer.sign(lease), me.clone()), stored)
                };
                let granted = grants.map(|grants| {
                    let (claims, messages) = grants.into_iter().map(claim).unzip();
                    Granted { claims, messages, pin }
                });
                // If the receiver has just gone, the claims are dropped and the messages go back.
                if let Some(receiver) = receiver {
                    let _ = receiver.send(granted);
                }
            }
            Action::Examine(examination, pin) => {
                self.runtime.spawn(async move {
                    let verdicts = me
                        .loader
                        .verdicts(&examination.selector, &examination.messages, &pin)
                        .await;
                    me.tell(|shared| shared.state.examined(examination, &verdicts));
                });
            }
            Action::Announce(sink, message) => sink(&message),
            Action::Wake(watchers) => drop(watchers),
            Action::Reclaim => self.wake_reclaimer.notify_one(),
        }
    }
}

impl Custodian for Engine {
    fn consume(&self, receipt: &Receipt) {
        let _ = self
            .signer
            .verify(receipt)
            .and_then(|lease| self.run(|shared| shared.state.consume(lease)));
    }

    fn hand_back(&self, receipt: &Receipt) {
        let release = |lease| self.run(|shared| shared.state.release(lease, None, false));
        let _ = self.signer.verify(receipt).and_then(release);
    }
}
