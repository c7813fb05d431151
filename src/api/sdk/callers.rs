//! Who has called on a connection. Credentials come with each request, but pushes have only this to go by.

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::access::{Action, Caller, Resource};

/// An SDK is one user; only a proxy would bring more.
const MOST_USERS: usize = 16;

/// The latest login of each user, oldest first.
#[derive(Default)]
pub struct Callers(Mutex<SmallVec<Caller, 1>>);

impl Callers {
    pub fn note(&self, caller: &Caller) {
        let mut callers = self.0.lock();
        if callers.last().is_some_and(|last| last.is_same_login(caller)) {
            return;
        }
        callers.retain(|earlier| earlier.user() != caller.user());
        if callers.len() == MOST_USERS {
            callers.remove(0);
        }
        callers.push(caller.clone());
    }

    pub fn may_read(&self, resource: Resource<'_>) -> bool {
        self.0.lock().iter().any(|caller| caller.may(Action::Read, resource))
    }
}
