//! Properties that an app animates with a `GstControlBinding`.

use gst::prelude::*;
use gst_base::prelude::*;

use super::Filter;

/// Sets the animated properties to their values at the buffer's time.
pub(super) fn apply(element: &Filter, buffer: &gst::BufferRef) {
    if element.has_active_control_bindings()
        && let Some(segment) = element.segment().downcast_ref::<gst::ClockTime>()
        && let Some(time) = segment.to_stream_time(buffer.pts())
    {
        let _ = element.sync_values(time);
    }
}
