//! `video-direction=auto` follows the `image-orientation` tag, and resets it so that no later element rotates again.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gst::prelude::*;
use gst::tags::ImageOrientation;
use gst_base::prelude::*;
use gst_video::VideoOrientationMethod;

use super::settings::Settings;
use crate::filter::{ElementSettings, Filter, Stage, StagedSettings};

/// An element's settings that include `gpuconvertscale`'s, and so its `video-direction`.
pub(super) trait Oriented: ElementSettings {
    fn conversion(&self) -> &Settings<true>;
    fn conversion_mut(&mut self) -> &mut Settings<true>;
}

impl Oriented for Settings<true> {
    fn conversion(&self) -> &Self {
        self
    }

    fn conversion_mut(&mut self) -> &mut Self {
        self
    }
}

/// The forms in which the tag has gone downstream.
#[derive(Default)]
pub(super) struct OrientationTags {
    sent_as_reset: AtomicBool,
    sent_unchanged: AtomicBool,
}

impl OrientationTags {
    /// Notes what a downstream event says of the orientation, and returns the event to send on.
    pub fn follow(&self, settings: &StagedSettings<impl Oriented>, event: gst::Event) -> gst::Event {
        let orientation = match event.view() {
            gst::EventView::StreamStart(_) => Some(VideoOrientationMethod::Identity),
            gst::EventView::Tag(tag) => VideoOrientationMethod::from_tag(tag.tag()),
            _ => None,
        };
        let Some(orientation) = orientation else { return event };
        settings.publish_change(|settings| settings.conversion_mut().tagged_orientation = orientation);
        self.for_downstream(event, settings.get(Stage::Published).conversion().follows_tag())
    }

    fn for_downstream(&self, event: gst::Event, resets: bool) -> gst::Event {
        let gst::EventView::Tag(tag) = event.view() else { return event };
        if resets { &self.sent_as_reset } else { &self.sent_unchanged }.store(true, Relaxed);
        if !resets || tag.tag().get::<ImageOrientation>().is_none() {
            return event;
        }
        let mut tags = tag.tag_owned();
        tags.make_mut().add::<ImageOrientation>(&"rotate-0", gst::TagMergeMode::Replace);
        gst::event::Tag::builder(tags).seqnum(event.seqnum()).build()
    }

    /// Call before each frame is pushed. If `auto` has been set or unset, the tags that went downstream are untrue.
    pub fn resend_if_untrue(&self, settings: &StagedSettings<impl Oriented>, element: &Filter) {
        if !self.sent_as_reset.load(Relaxed) && !self.sent_unchanged.load(Relaxed) {
            return;
        }
        let resets = settings.get(Stage::Active).conversion().follows_tag();
        if if resets { &self.sent_unchanged } else { &self.sent_as_reset }.swap(false, Relaxed) {
            for event in (0..).map_while(|index| element.sink_pad().sticky_event::<gst::event::Tag>(index)) {
                element.src_pad().push_event(self.for_downstream(event.into(), resets));
            }
        }
    }
}
