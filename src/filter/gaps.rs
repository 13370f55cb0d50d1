//! Stretches of time with no frame, which go downstream as gap events.

use gst::prelude::*;
use gst_base::prelude::*;

use super::Filter;

/// An empty buffer that is flagged `GAP` holds no frame.
pub(super) fn is_empty_gap(buffer: &gst::BufferRef) -> bool {
    buffer.flags().contains(gst::BufferFlags::GAP) && buffer.size() == 0
}

/// Says that nothing comes for the time of this buffer, if it has a time.
pub(super) fn push_in_place_of(element: &Filter, buffer: &gst::BufferRef) {
    if let Some(start) = buffer.pts() {
        element.src_pad().push_event(gst::event::Gap::builder(start).duration(buffer.duration()).build());
    }
}
