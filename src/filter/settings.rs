//! How a change of properties reaches the streaming thread.
//!
//! An element's settings exist in three stages:
//!
//! 1. *Written.* `set_property` changes these one field at a time, and `get_property` reads them.
//! 2. *Published.* A copy that is made when a `g_object_set` call ends, so that its properties take effect together.
//!    The `element!` macro in `src/elements/mod.rs` does that.
//! 3. *Active.* The streaming thread takes the published ones just before it handles caps or a frame. It then
//!    negotiates and makes frames with these alone, whatever other threads set meanwhile.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use gst::prelude::*;
use parking_lot::Mutex;

use super::ElementSettings;
use crate::log::CAT;

#[derive(Clone, Copy)]
pub enum Stage {
    Published,
    Active,
}

/// What follows from making the published settings active.
pub(super) struct Activation {
    pub has_changed: bool,
    pub needs_negotiation: bool,
    /// Says why some of the settings were not taken.
    pub warning: Option<String>,
}

#[derive(Default)]
pub struct StagedSettings<S> {
    stages: Mutex<Stages<S>>,
    /// Saves each frame the lock when nothing has been published.
    has_news: AtomicBool,
}

#[derive(Default)]
struct Stages<S> {
    written: S,
    published: Arc<S>,
    active: Arc<S>,
}

impl<S: ElementSettings> StagedSettings<S> {
    /// `id` is GObject's, which counts an element's properties from 1.
    pub fn set_property(&self, element: &impl IsA<gst::Element>, id: usize, value: &glib::Value) {
        let property = &S::properties()[id - 1];
        gst::debug!(CAT, obj = element.as_ref(), "setting {} to {value:?}", property.spec.name());
        property.set(&mut self.stages.lock().written, value);
    }

    pub fn property(&self, id: usize) -> glib::Value {
        S::properties()[id - 1].get(&mut self.stages.lock().written)
    }

    pub fn publish(&self) {
        let stages = &mut *self.stages.lock();
        stages.published = Arc::new(stages.written.clone());
        self.has_news.store(true, SeqCst);
    }

    /// Publishes a change that comes from the stream, without publishing half of another thread's `g_object_set`.
    pub fn publish_change(&self, change: impl Fn(&mut S)) {
        let stages = &mut *self.stages.lock();
        let before = stages.published.clone();
        change(&mut stages.written);
        change(Arc::make_mut(&mut stages.published));
        self.has_news.fetch_or(stages.published != before, SeqCst);
    }

    pub fn get(&self, stage: Stage) -> Arc<S> {
        let stages = self.stages.lock();
        match stage {
            Stage::Published => stages.published.clone(),
            Stage::Active => stages.active.clone(),
        }
    }

    pub(super) fn has_news(&self) -> bool {
        self.has_news.load(SeqCst)
    }

    pub(super) fn take_published(&self) -> Arc<S> {
        self.has_news.store(false, SeqCst);
        self.get(Stage::Published)
    }

    pub(super) fn set_active(&self, settings: Arc<S>) {
        self.stages.lock().active = settings;
    }
}
