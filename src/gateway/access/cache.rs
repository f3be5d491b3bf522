//! Credentials that have been verified, so that the next request costs one look-up.

use std::hash::BuildHasher;

use constant_time_eq::constant_time_eq;
use foldhash::HashMap;
use parking_lot::RwLock;

use super::caller::{Holder, Pass};

/// Room for some 15,000 JWTs of the usual size.
const MAX_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Cache(RwLock<Entries>);

#[derive(Default)]
struct Entries {
    /// By a seeded hash of the credential, so that the map never compares secrets itself.
    passes: HashMap<u64, Pass>,
    bytes: usize,
}

impl Cache {
    pub fn get(&self, authorization: &[u8]) -> Option<Pass> {
        let Entries { passes, .. } = &*self.0.read();
        let pass = passes.get(&passes.hasher().hash_one(authorization))?;
        let same = constant_time_eq(&pass.holder.authorization, authorization);
        (same && !pass.has_expired()).then(|| pass.clone())
    }

    pub fn insert(&self, pass: Pass) {
        let Entries { passes, bytes } = &mut *self.0.write();
        if *bytes > MAX_BYTES {
            // Those that go are as good as random, and each costs only one more verification.
            let mut keep = [true, false].into_iter().cycle();
            passes.retain(|_, pass| !pass.has_expired() && keep.next() == Some(true));
            *bytes = passes.values().map(footprint).sum();
        }
        *bytes += footprint(&pass);
        passes.insert(passes.hasher().hash_one(&*pass.holder.authorization), pass);
    }
}

/// An estimate. Grants from a JWT take more room than they did as text.
fn footprint(pass: &Pass) -> usize {
    let Holder { authorization, account } = &*pass.holder;
    3 * authorization.len() + 1024 * (1 + account.grants.personal_patterns)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::super::caller::Account;
    use super::*;

    #[test]
    fn it_stays_within_its_bound_and_keeps_the_newest() {
        let account = Account { name: String::new(), grants: Default::default(), meter: None };
        let (cache, account) = (Cache::default(), Arc::new(account));
        for n in 0..4000_u32 {
            let authorization = n.to_le_bytes().repeat(4096);
            let holder =
                Holder { authorization: authorization[..].into(), account: account.clone() };
            cache.insert(Pass { holder: Arc::new(holder), expires: None });
            assert!(cache.get(&authorization).is_some());
        }
        assert!(cache.0.read().passes.values().map(footprint).sum::<usize>() < MAX_BYTES + 50_000);
    }
}
