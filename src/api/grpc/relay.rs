//! Stands between some work and the task that polls it, and so knows when that work has been woken.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::task::AtomicWaker;

/// After so many polls in a row, other work gets its turn.
const MOST_ROUNDS: usize = 3;

pub struct Relay {
    bell: Arc<Bell>,
    waker: Waker,
}

struct Bell {
    woken: AtomicBool,
    /// Empty while the work runs.
    task: AtomicWaker,
}

impl Relay {
    /// It starts woken.
    pub fn new() -> Self {
        let bell = Arc::new(Bell { woken: AtomicBool::new(true), task: AtomicWaker::new() });
        Self { waker: bell.clone().into(), bell }
    }

    pub fn is_woken(&self) -> bool {
        self.bell.woken.load(SeqCst)
    }

    /// Work that wakes itself, as sending on a stream wakes its connection, is polled again at once and not after every
    /// other task. That matters when a push has woken a thousand of them.
    pub fn poll<T>(
        &self,
        cx: &Context<'_>,
        mut work: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        self.bell.task.take();
        let mut progress = Poll::Pending;
        for _ in 0..MOST_ROUNDS {
            self.bell.woken.store(false, SeqCst);
            progress = work(&mut Context::from_waker(&self.waker));
            if progress.is_ready() || !self.is_woken() {
                break;
            }
        }
        self.bell.task.register(cx.waker());
        if self.is_woken() {
            cx.waker().wake_by_ref();
        }
        progress
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.woken.store(true, SeqCst);
        self.task.wake();
    }
}
