//! Keeps the time that kernels take to compile from dropping frames.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gst::prelude::*;
use parking_lot::Mutex;

use super::Filter;

#[derive(Default)]
pub(super) struct Qos {
    awaits_first_frame: AtomicBool,
    /// The running time when the first frame after the latest build was made.
    first_frame_made: Mutex<Option<gst::ClockTime>>,
}

impl Qos {
    pub fn expect_build(&self) {
        self.awaits_first_frame.store(true, Relaxed);
    }

    pub fn note_frame(&self, element: &Filter) {
        if self.awaits_first_frame.load(Relaxed) {
            self.awaits_first_frame.store(false, Relaxed);
            *self.first_frame_made.lock() = element.current_running_time();
        }
    }

    /// Running time starts again after a flush.
    pub fn reset(&self) {
        *self.first_frame_made.lock() = None;
    }

    /// QoS reports for frames that were due before the first one was made are ignored: they were late only because
    /// the kernels were compiling.
    pub fn is_caused_by_build(&self, event: &gst::Event) -> bool {
        let gst::EventView::Qos(qos) = event.view() else { return false };
        matches!(qos.get(), (gst::QOSType::Underflow, _, _, Some(due)) if Some(due) < *self.first_frame_made.lock())
    }
}
