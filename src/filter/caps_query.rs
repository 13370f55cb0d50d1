//! Which caps one pad can have, given the other's. An element rules on formats and sizes, and this adds the kinds of memory.

use gst::prelude::*;
use gst_base::prelude::*;

use super::{Filter, Stage, cuda_offer};
use crate::caps;

/// What the other pad can have when the pad in `direction` has `given`, best first.
pub(super) fn other_caps(element: &Filter, stage: Stage, direction: gst::PadDirection, given: &gst::Caps) -> gst::Caps {
    let is_input = direction == gst::PadDirection::Sink;
    let (this_pad, other_pad) =
        if is_input { (element.sink_pad(), element.src_pad()) } else { (element.src_pad(), element.sink_pad()) };
    let (subclass, takes_cuda) = (element.subclass(), cuda_offer::takes_cuda_memory(element));

    let (mut others, mut bayer) = (gst::Caps::new_empty(), gst::Caps::new_empty());
    let given = given.intersect_with_mode(&this_pad.pad_template_caps(), gst::CapsIntersectMode::First);
    for (structure, features) in given.iter_with_features() {
        let is_mappable = caps::can_be_mapped(features);
        if !is_mappable && subclass.allows_passthrough(stage, structure) {
            others.merge_structure_full(structure.to_owned(), Some(features.to_owned()));
        }
        // The elements read CUDA memory but never make it. One that only inspects frames passes it on.
        let is_cuda = takes_cuda && caps::is_cuda_memory(features);
        let other_features = if is_mappable || is_cuda && subclass.only_inspects() {
            features
        } else if is_cuda && is_input {
            &gst::CAPS_FEATURES_MEMORY_SYSTEM_MEMORY
        } else {
            continue;
        };
        for other in subclass.other_caps(stage, direction, structure) {
            let list = if other.has_name(caps::BAYER) { &mut bayer } else { &mut others };
            list.merge_structure_full(other, Some(other_features.to_owned()));
        }
    }
    // Bayer comes last, so that a camera which can demosaic by itself is not asked for its raw sensor data.
    others.merge(bayer);
    if !is_input && takes_cuda && !subclass.only_inspects() {
        caps::add_cuda_memory(&mut others);
    }
    others.intersect_with_mode(&other_pad.pad_template_caps(), gst::CapsIntersectMode::First)
}

/// With this preference, `BaseTransform` offers upstream the caps that downstream has, ahead of all others.
pub(super) fn update_passthrough_preference(element: &Filter) {
    let any_video = gst::Structure::new_empty("video/x-raw");
    element.set_prefer_passthrough(element.subclass().allows_passthrough(Stage::Published, &any_video));
}
