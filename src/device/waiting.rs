//! Waiting for a command without spinning, and never for ever.
//!
//! NVIDIA's own waits spin a core and its callbacks come late, so a GPU is polled between sleeps.
//! One of the waiting threads polls for all of them. A CPU's driver calls back in time.

use std::ffi::c_void;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use opencl3::event as cl;
use parking_lot::Mutex;

use super::Event;
use crate::error::Result;

const SHORTEST_SLEEP: Duration = Duration::from_micros(10);
const LONGEST_SLEEP: Duration = Duration::from_millis(2);
/// After this long, a waiter looks for a failure ahead of its command.
const SUSPICIOUS_WAIT: Duration = Duration::from_secs(1);

/// The threads that wait for one device. The first of them polls for all.
#[derive(Default)]
pub(super) struct Waiters(Mutex<Vec<Waiter>>);

#[derive(Clone)]
struct Waiter {
    event: Event,
    thread: Thread,
    since: Instant,
}

impl Event {
    pub fn wait(&self) -> Result<()> {
        wait(self, self)
    }
}

/// Waits for `event`. `goal` is the last command that the caller is going to wait for.
pub(super) fn wait(event: &Event, goal: &Event) -> Result<()> {
    if let Some(outcome) = event.outcome() {
        return outcome.clone();
    }
    let me = Waiter { event: event.clone(), thread: thread::current(), since: Instant::now() };
    let is_called_back = event.device().is_cpu() && unpark_when_done(event);
    let waiters = (!is_called_back).then(|| &event.device().waiters);
    if let Some(waiters) = waiters {
        waiters.0.lock().push(me.clone());
    }
    let mut punctual = None;
    let outcome = loop {
        match waiters.and_then(|waiters| waiters.led_by(&me)) {
            Some(all) => {
                // The device has no further work, so it would stand idle for as long as this thread oversleeps.
                if all.len() == 1 && goal.is_last_in_queue() {
                    punctual.get_or_insert_with(Punctual::begin);
                }
                let shortest_wait = all.iter().map(|waiter| waiter.since.elapsed()).min().unwrap_or_default();
                thread::sleep((shortest_wait / 16).clamp(SHORTEST_SLEEP, LONGEST_SLEEP));
                all[1..].iter().filter(|other| other.event.outcome().is_some()).for_each(|other| other.thread.unpark());
            }
            None => thread::park_timeout(SUSPICIOUS_WAIT),
        }
        if me.since.elapsed() >= SUSPICIOUS_WAIT {
            event.abandon_if_stuck();
        }
        if let Some(outcome) = event.outcome() {
            break outcome.clone();
        }
    };
    if let Some(waiters) = waiters {
        waiters.leave(&me);
    }
    outcome
}

impl Waiters {
    /// All the waiters, if this one is the thread that polls for them.
    fn led_by(&self, me: &Waiter) -> Option<Vec<Waiter>> {
        let all = self.0.lock();
        (all[0].thread.id() == me.thread.id()).then(|| all.clone())
    }

    fn leave(&self, me: &Waiter) {
        let mut all = self.0.lock();
        let was_polling = all[0].thread.id() == me.thread.id();
        all.retain(|waiter| waiter.thread.id() != me.thread.id());
        // The newest waiter takes over the polling. It has the longest still to wait, so handovers are rare.
        if was_polling && !all.is_empty() {
            all.rotate_right(1);
            all[0].thread.unpark();
        }
    }
}

/// Asks the driver to wake this thread when the command ends. Returns whether it will.
fn unpark_when_done(event: &Event) -> bool {
    extern "C" fn unpark(_: *mut c_void, _: i32, thread: *mut c_void) {
        // SAFETY: the pointer came from the box below, and the driver calls this once.
        unsafe { Box::from_raw(thread.cast::<Thread>()) }.unpark();
    }
    let thread = Box::into_raw(Box::new(thread::current()));
    cl::set_event_callback(event.handle(), cl::CL_COMPLETE, unpark, thread.cast()).is_ok()
}

/// While it lasts, this thread's sleeps end on time. Linux lets them run 50 µs over by default.
struct Punctual {
    #[cfg(target_os = "linux")]
    usual_slack: libc::c_int,
}

impl Punctual {
    fn begin() -> Self {
        Self {
            #[cfg(target_os = "linux")]
            // SAFETY: these calls take no pointers.
            usual_slack: unsafe {
                let usual = libc::prctl(libc::PR_GET_TIMERSLACK);
                libc::prctl(libc::PR_SET_TIMERSLACK, 1000 as libc::c_ulong);
                usual
            },
        }
    }
}

#[cfg(target_os = "linux")]
impl Drop for Punctual {
    fn drop(&mut self) {
        // SAFETY: this call takes no pointers.
        unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, self.usual_slack.max(0) as libc::c_ulong) };
    }
}
