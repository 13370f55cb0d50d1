//! The buffer flags of interlaced video.

use gst_video::prelude::*;
use gst_video::{VideoBufferFlags as Flags, VideoFieldOrder};

use super::Change;
use crate::geometry::Rect;

/// Corrects the flags that the output has copied from the input. `crop` is the input's crop meta, if it was applied.
///
/// The fields trade places when an odd number of rows is cut from the top, or an even number is flipped vertically.
pub(super) fn correct(output: &mut gst::BufferRef, Change { from, to, geometry, .. }: &Change, crop: Option<Rect>) {
    // This is the flag for "top field first" in a woven frame, and for "top field" in a buffer that holds one field.
    let is_flagged_top = output.video_flags().contains(Flags::TFF);
    let is_top = if from.field_of.is_some() && geometry.swaps_fields() {
        !is_flagged_top
    } else if !from.may_be_interlaced() {
        return;
    } else if !to.may_be_interlaced() {
        return output.unset_video_flags(Flags::INTERLACED | Flags::TFF | Flags::RFF | Flags::ONEFIELD);
    } else if geometry.swaps_fields() != crop.is_some_and(|crop| crop.y % 2 == 1) {
        // Where the caps give the order, upstream need not flag its buffers.
        match from.field_order {
            VideoFieldOrder::TopFieldFirst => false,
            VideoFieldOrder::BottomFieldFirst => true,
            _ => !is_flagged_top,
        }
    } else {
        return;
    };
    if is_top { output.set_video_flags(Flags::TFF) } else { output.unset_video_flags(Flags::TFF) }
}
