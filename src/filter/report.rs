//! Errors on the bus: one for each failure, from whichever thread meets it first.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gst::subclass::prelude::*;

use super::base::Base;
use crate::device::CAT;
use crate::error::{Cause, Error};
use crate::memory::Reporter;

/// Upstream may go on sending after an error. Its repeats stay off the bus until the stream starts afresh.
#[derive(Default)]
pub struct Reports {
    has_reported: AtomicBool,
}

impl Reports {
    pub fn rearm(&self) {
        self.has_reported.store(false, Relaxed);
    }
}

fn message_for(error: &Error) -> gst::ErrorMessage {
    match error.cause() {
        Cause::Input => gst::error_msg!(gst::StreamError::Format, ("{error}")),
        Cause::NoDevice => gst::error_msg!(gst::ResourceError::NotFound, ("{error}")),
        Cause::Driver => gst::error_msg!(gst::LibraryError::Failed, ("{error}")),
    }
}

impl Base {
    pub(super) fn report(&self, error: &Error) {
        gst::error!(CAT, imp = self, "{error}");
        if error.claim_announcement() && !self.reports.has_reported.swap(true, Relaxed) {
            self.post_error_message(message_for(error));
        }
    }

    /// For memory, which may outlive the element.
    pub(super) fn reporter(&self) -> Reporter {
        let element = self.obj().downgrade();
        Arc::new(move |error| match element.upgrade() {
            Some(element) => element.imp().report(error),
            None => gst::error!(CAT, "{error}"),
        })
    }
}
