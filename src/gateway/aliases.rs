//! Look-up names for destinations, as JNDI has them.

use foldhash::HashMap;

use crate::message::{Address, Source};

/// A name is looked up once, so what an alias stands for is always a real name.
#[derive(Clone, Debug, Default)]
pub struct Aliases(HashMap<Source, Address>);

impl Aliases {
    pub(super) fn resolve(&self, address: &mut Address) {
        if !self.0.is_empty()
            && let Some(real) = self.0.get(&Source::from(&*address))
        {
            address.clone_from(real);
        }
    }

    pub(super) fn resolve_source(&self, source: Source) -> Source {
        self.0.get(&source).map_or(source, Source::from)
    }
}

/// Each pair is an alias and the address that it stands for.
impl FromIterator<(Address, Address)> for Aliases {
    fn from_iter<I: IntoIterator<Item = (Address, Address)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(alias, real)| (Source::from(&alias), real)).collect())
    }
}
