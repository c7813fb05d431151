//! The claims on one address.

use std::ops::{Deref, DerefMut};

use super::claim::Claim;
use crate::model::{Address, Keyed};

/// Nearly always there is one claim, which then takes only its own size. A `SmallVec` would add a sixth.
pub(super) enum Rivals {
    Lone(Claim),
    Others(Vec<Claim>),
}

impl Rivals {
    pub fn push(&mut self, claim: Claim) {
        *self = match std::mem::take(self) {
            Self::Lone(first) => Self::Others(vec![first, claim]),
            Self::Others(none) if none.is_empty() => Self::Lone(claim),
            Self::Others(mut claims) => {
                claims.push(claim);
                Self::Others(claims)
            }
        }
    }

    pub fn swap_remove(&mut self, place: usize) -> Claim {
        match std::mem::take(self) {
            Self::Lone(only) => only,
            Self::Others(mut claims) => {
                let removed = claims.swap_remove(place);
                *self =
                    claims.try_into().map_or_else(Self::Others, |[only]: [_; 1]| Self::Lone(only));
                removed
            }
        }
    }
}

impl Default for Rivals {
    fn default() -> Self {
        Self::Others(Vec::new())
    }
}

impl Deref for Rivals {
    type Target = [Claim];

    fn deref(&self) -> &[Claim] {
        match self {
            Self::Lone(only) => std::slice::from_ref(only),
            Self::Others(claims) => claims,
        }
    }
}

impl DerefMut for Rivals {
    fn deref_mut(&mut self) -> &mut [Claim] {
        match self {
            Self::Lone(only) => std::slice::from_mut(only),
            Self::Others(claims) => claims,
        }
    }
}

/// None is kept empty.
impl Keyed for Rivals {
    type Key = Address;

    fn key(&self) -> &Address {
        &self[0].instance.address
    }
}
