//! Empty buffers that are flagged `GAP`. They hold no frame, so they go on as the event that says the same.

use gst::prelude::*;
use gst_base::prelude::*;

use super::Filter;

/// Returns whether the buffer was such a gap.
pub(super) fn push_if_empty_gap(element: &Filter, buffer: &gst::BufferRef) -> bool {
    let is_empty_gap = buffer.flags().contains(gst::BufferFlags::GAP) && buffer.size() == 0;
    if let Some(start) = buffer.pts().filter(|_| is_empty_gap) {
        element.src_pad().push_event(gst::event::Gap::builder(start).duration(buffer.duration()).build());
    }
    is_empty_gap
}
