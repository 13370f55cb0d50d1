//! What a pipeline's bus messages mean for its source, in words that say what to do.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gst::prelude::*;
use parking_lot::Mutex;

use super::inbox::Slot;
use super::source::without_passwords;

const CODEC_PACKAGES: &str =
    "On Debian or Ubuntu, install gstreamer1.0-plugins-good, gstreamer1.0-plugins-bad and gstreamer1.0-libav";

/// Ends a source's slot when its pipeline ends or fails.
pub struct Watch {
    pub slot: Slot,
    pub has_frames: AtomicBool,
    /// What GStreamer has found no plugin for, such as "H.265 decoder". An error follows only if that was needed.
    missing_plugin: Mutex<Option<String>>,
    /// A warning since the last frame. It is all that `rtspsrc` says when its server has gone.
    pub warning: Mutex<Option<String>>,
}

impl Watch {
    pub fn new(slot: Slot) -> Self {
        Self { slot, has_frames: false.into(), missing_plugin: Mutex::default(), warning: Mutex::default() }
    }

    /// Takes the errors of demuxers and parsers straight from them, as they join the pipeline.
    ///
    /// `decodebin` discards an element's errors until shortly after it has started that element. A demuxer reads a file
    /// in a thread of its own, so it can find the file truncated within that time, and the pipeline then never ends.
    pub fn overhear_demuxers_in(self: &Arc<Self>, pipeline: &gst::Pipeline) {
        let watch = self.clone();
        pipeline.connect_deep_element_added(move |_, _, element| {
            let kinds = gst::ElementFactoryType::DEMUXER | gst::ElementFactoryType::PARSER;
            let is_demuxer = element.factory().is_some_and(|factory| factory.has_type(kinds));
            let Some(parents_bus) = element.bus().filter(|_| is_demuxer) else { return };
            let (watch, bus, starting_thread) = (watch.clone(), gst::Bus::new(), std::thread::current().id());
            bus.set_sync_handler(move |_, message| {
                // After an error in the thread that starts the element, `decodebin` rightly tries another element.
                if message.type_() == gst::MessageType::Error && std::thread::current().id() != starting_thread {
                    watch.handle(message);
                }
                let _ = parents_bus.post(message.clone());
                gst::BusSyncReply::Drop
            });
            element.set_bus(Some(&bus));
        });
    }

    pub fn handle(&self, message: &gst::Message) {
        match message.view() {
            gst::MessageView::Element(element) => {
                let missing = element.structure().filter(|fields| fields.has_name("missing-plugin"));
                if let Some(name) = missing.and_then(|fields| fields.get("name").ok()) {
                    *self.missing_plugin.lock() = Some(name);
                }
            }
            gst::MessageView::Warning(warning) if warning.error().is::<gst::ResourceError>() => {
                *self.warning.lock() = Some(describe(&warning.error(), warning.debug()));
            }
            gst::MessageView::Error(error) => self.fail(&describe(&error.error(), error.debug())),
            gst::MessageView::Eos(_) => match self.warning.lock().take().filter(|_| self.slot.is_live()) {
                Some(warning) => self.fail(&warning),
                None if !self.has_frames.load(Relaxed) => self.fail("It has no video frames"),
                None => self.slot.end(Ok(())),
            },
            _ => {}
        }
    }

    pub fn fail(&self, cause: &str) {
        self.slot.end(Err(match self.missing_plugin.lock().as_ref().filter(|_| !self.has_frames.load(Relaxed)) {
            Some(name) => format!("GStreamer has no {name}. {CODEC_PACKAGES}"),
            None => without_passwords(cause),
        }));
    }
}

/// The first line of the debug text is a place in GStreamer's source, and the second often has the real cause.
fn describe(error: &glib::Error, debug: Option<glib::GString>) -> String {
    let message = error.message().trim_end_matches('.');
    match debug.as_ref().and_then(|debug| debug.lines().nth(1)) {
        Some(detail) => format!("{message} ({})", detail.trim_end_matches('.')),
        None => message.into(),
    }
}
