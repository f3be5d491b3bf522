//! From a data directory to a running engine.

use std::sync::{Arc, mpsc};

use super::Config;
use super::engine::Engine;
use super::host::Host;
use super::journal::{Disk, Reader, Recovery, StorageError, Store, Writer};
use super::loader::Loader;
use super::receipt::Signer;
use super::state::State;

/// About how much of the journal passes from one thread to the other at a time.
const PARCEL_BYTES: usize = 64 << 10;

/// Blocks until the journal has been replayed.
pub fn recover(
    host: Host,
    disk: Arc<dyn Disk>,
    config: Config,
) -> Result<(Arc<Engine>, Writer), StorageError> {
    let recovery = Recovery::begin(disk)?;
    let [signing_key, hashing_key] = recovery.secret();
    let mut state = State::new(config.clone(), &hashing_key);
    state.begin(host.now());
    let (store, writer) = replay(recovery, config.segment_bytes, &mut state)?;
    state.resume(writer.segment());
    let reader =
        Reader::new(store.clone(), usize::try_from(config.cache_bytes).unwrap_or(usize::MAX));
    let loader = Loader::new(host.clone(), reader, config.outgoing_bytes);
    Ok((Engine::new(state, host, Signer::new(&signing_key), store, loader), writer))
}

/// Decoding records takes as long as applying them, so each has a thread.
fn replay(
    recovery: Recovery,
    segment_bytes: u64,
    state: &mut State,
) -> Result<(Arc<Store>, Writer), StorageError> {
    let (sender, parcels) = mpsc::sync_channel::<Vec<_>>(4);
    std::thread::scope(move |threads| {
        std::thread::Builder::new().spawn_scoped(threads, || {
            parcels.into_iter().flatten().for_each(|(record, at)| state.replay(record, at));
        })?;
        let (mut parcel, mut bytes) = (Vec::new(), 0);
        let opened = recovery.replay(segment_bytes, |record, at| {
            parcel.push((record, at));
            bytes += at.len as usize;
            if bytes >= PARCEL_BYTES {
                let next = Vec::with_capacity(parcel.len());
                // It fails only if the other thread has panicked, which the scope then reports.
                let _ = sender.send(std::mem::replace(&mut parcel, next));
                bytes = 0;
            }
        });
        let _ = sender.send(parcel);
        opened
    })
}
