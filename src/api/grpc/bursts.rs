//! Sends the pushes to a crowd in bursts. Whatever takes packets from the kernel falls asleep while the next push is
//! being made, and waking it for each one costs nearly as much as making it.

use std::sync::Arc;
use std::task::{Context, Waker};

use parking_lot::Mutex;

const MOST_IN_A_BURST: usize = 32;

/// A socket with bytes that are ready to leave.
pub trait Loaded: Send + Sync {
    /// Whatever cannot be done at once is left to the task of `cx`.
    fn send(&self, cx: &mut Context<'_>);
}

type Member = (Arc<dyn Loaded>, Waker);

#[derive(Default)]
pub struct Bursts {
    gathering: Mutex<Vec<Member>>,
}

impl Bursts {
    /// It is sent once the burst is full, or else once the tasks that are ready now have had their turn.
    pub fn join(self: &Arc<Self>, socket: Arc<dyn Loaded>, owner: Waker) {
        let mut gathering = self.gathering.lock();
        gathering.push((socket, owner));
        let count = gathering.len();
        drop(gathering);
        if count == 1 {
            let bursts = self.clone();
            tokio::spawn(async move {
                tokio::task::yield_now().await;
                bursts.send();
            });
        } else if count >= MOST_IN_A_BURST {
            self.send();
        }
    }

    fn send(&self) {
        let members = std::mem::take(&mut *self.gathering.lock());
        for (socket, owner) in members {
            socket.send(&mut Context::from_waker(&owner));
        }
    }
}
