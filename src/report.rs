//! Posts an element's errors and warnings on the bus, once each, from whichever thread meets them first.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gst::prelude::*;
use parking_lot::Mutex;

use crate::error::{Cause, Error};
use crate::log::{LogScope, log};

/// Output memory keeps a reference to this, because a kernel's failure may only come to light when its frame is mapped.
#[derive(Default)]
pub struct Reporter {
    element: glib::WeakRef<gst::Element>,
    /// Upstream may go on sending frames after an error. The errors of those frames stay off the bus.
    has_posted_error: AtomicBool,
    posted_warnings: Mutex<HashSet<String>>,
}

impl Reporter {
    pub fn set_element(&self, element: &gst::Element) {
        self.element.set(Some(element));
    }

    pub fn log_scope(&self) -> LogScope {
        LogScope::enter(|| self.element.upgrade())
    }

    /// Lets the next error through. It is called when a stream starts afresh.
    pub fn rearm(&self) {
        self.has_posted_error.store(false, Relaxed);
    }

    pub fn error(&self, error: &Error) {
        let _scope = self.log_scope();
        log!(Error, "{error}");
        if let Some(element) = self.element.upgrade()
            && error.claim_announcement()
            && !self.has_posted_error.swap(true, Relaxed)
        {
            element.post_error_message(match error.cause() {
                Cause::Input => gst::error_msg!(gst::StreamError::Format, ("{error}")),
                Cause::NoDevice | Cause::Source => gst::error_msg!(gst::ResourceError::NotFound, ("{error}")),
                Cause::Driver => gst::error_msg!(gst::LibraryError::Failed, ("{error}")),
            });
        }
    }

    pub fn warning(&self, text: &str) {
        if let Some(element) = self.element.upgrade() {
            gst::element_warning!(element, gst::StreamError::Format, ("{text}"));
        }
    }

    /// For a warning that every frame would repeat.
    pub fn warning_once(&self, text: String) {
        let is_new = self.posted_warnings.lock().insert(text.clone());
        if is_new {
            self.warning(&text);
        }
    }
}
