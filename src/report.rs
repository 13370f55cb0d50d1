//! Errors on the bus: one for each failure, from whichever thread meets it first.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gst::prelude::*;

use crate::device::CAT;
use crate::error::{Cause, Error};

/// Speaks for one element. Memory keeps it too, since a failure may come to light in a map.
#[derive(Default)]
pub struct Reporter {
    element: glib::WeakRef<gst::Element>,
    /// Upstream may go on sending after an error. Its repeats stay off the bus until the stream starts afresh.
    has_reported: AtomicBool,
}

impl Reporter {
    pub fn speak_for(&self, element: &gst::Element) {
        self.element.set(Some(element));
    }

    pub fn rearm(&self) {
        self.has_reported.store(false, Relaxed);
    }

    pub fn report(&self, error: &Error) {
        let Some(element) = self.element.upgrade() else { return gst::error!(CAT, "{error}") };
        gst::error!(CAT, obj = element, "{error}");
        if error.claim_announcement() && !self.has_reported.swap(true, Relaxed) {
            element.post_error_message(match error.cause() {
                Cause::Input => gst::error_msg!(gst::StreamError::Format, ("{error}")),
                Cause::NoDevice => gst::error_msg!(gst::ResourceError::NotFound, ("{error}")),
                Cause::Driver => gst::error_msg!(gst::LibraryError::Failed, ("{error}")),
            });
        }
    }
}
