//! Answering and reading allocation queries.

use std::sync::Arc;

use gst::prelude::*;
use gst::query::Allocation;

use crate::device::Queues;
use crate::format::FrameInfo;
use crate::memory::Pool;
use crate::report::Reporter;

/// Upstream fills one frame while another uploads and a third waits.
const PROPOSED_FRAMES: u32 = 3;

pub fn propose_pool(
    query: &mut Allocation,
    queues: &Arc<Queues>,
    reporter: &Arc<Reporter>,
) -> Result<(), glib::BoolError> {
    let (caps, needs_pool) = query.get_owned();
    let mappable = caps.as_ref().filter(|caps| caps.features(0).is_some_and(crate::caps::can_be_mapped));
    let Some(size) = mappable.and_then(|caps| u32::try_from(FrameInfo::from_caps(caps).ok()?.size).ok()) else {
        return Ok(());
    };
    let pool = needs_pool.then(|| Pool::new(queues, reporter));
    if let Some(pool) = &pool {
        let mut config = pool.config();
        config.set_params(caps.as_ref(), size, PROPOSED_FRAMES, 0);
        pool.set_config(config)?;
    }
    // No maximum: libav's decoders drop a pool that has a small one.
    query.add_allocation_pool(pool.as_ref(), size, PROPOSED_FRAMES, 0);
    Ok(())
}

/// Whether one of the plugin's elements answered.
pub fn has_our_pool(query: &Allocation) -> bool {
    query.allocation_pools().any(|(pool, ..)| pool.is_some_and(|pool| pool.is::<Pool>()))
}

pub fn remove_pools(query: &mut Allocation) {
    for _ in 0..query.allocation_pools().count() {
        query.remove_nth_allocation_pool(0);
    }
}

/// All but those that describe downstream's memory, and the crop, which would have the wrong part converted.
pub fn forward_metas(downstream: &Allocation, query: &mut Allocation) {
    let own = [gst_video::VideoMeta::meta_api(), gst_video::VideoCropMeta::meta_api()];
    for (api, parameters) in downstream.allocation_metas() {
        if !own.contains(&api) && !gst::meta::meta_api_type_has_tag::<gst::meta::tags::Memory>(api) {
            let parameters = parameters.map_or(std::ptr::null(), gst::StructureRef::as_ptr);
            // SAFETY: the query is writable, and copies the parameters. The bindings only take a type known when compiling.
            unsafe {
                gst::ffi::gst_query_add_allocation_meta(
                    query.as_mut_ptr(),
                    glib::translate::IntoGlib::into_glib(api),
                    parameters,
                )
            };
        }
    }
}
