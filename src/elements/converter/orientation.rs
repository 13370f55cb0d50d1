//! `video-direction=auto`: following the `image-orientation` tag, and then resetting it so that nobody turns twice.

use gst::prelude::*;
use gst::tags::ImageOrientation;
use gst_base::prelude::*;
use gst_video::VideoOrientationMethod as Turn;

use super::Converter;
use crate::filter::Filter;

/// Notes what a downstream event says of the orientation, and returns the event to send on.
pub(super) fn follow(converter: &Converter, element: &Filter, event: gst::Event) -> gst::Event {
    let tag = match event.view() {
        gst::EventView::Tag(tag) => tag,
        gst::EventView::StreamStart(_) => {
            converter.change(element, |settings| settings.tagged_turn = Turn::Identity);
            return event;
        }
        _ => return event,
    };
    let Some(turn) = Turn::from_tag(tag.tag()) else { return event };
    converter.change(element, |settings| settings.tagged_turn = turn);
    if !converter.settings.lock().follows_tag() {
        return event;
    }
    let mut tags = tag.tag_owned();
    tags.make_mut().add::<ImageOrientation>(&"rotate-0", gst::TagMergeMode::Replace);
    gst::event::Tag::builder(tags).seqnum(event.seqnum()).build()
}

/// Once `auto` has been set or unset, the tags that went downstream are untrue.
pub(super) fn resend_tags(converter: &Converter, element: &Filter) {
    if !std::mem::take(&mut converter.settings.lock().tags_are_stale) {
        return;
    }
    for event in (0..).map_while(|index| element.sink_pad().sticky_event::<gst::event::Tag>(index)) {
        element.src_pad().push_event(follow(converter, element, event.into()));
    }
}
