//! Answers upstream's allocation queries, and remembers what the answer allowed upstream to send.

use gst::prelude::*;
use gst::query::Allocation as Query;
use gst::subclass::prelude::*;
use gst_base::prelude::*;
use gst_video::{VideoCropMeta, VideoMeta};
use parking_lot::Mutex;

use super::Filter;
use crate::caps;
use crate::format::FrameInfo;
use crate::memory::Pool;

/// Upstream fills one frame while another uploads and a third waits.
const PROPOSED_FRAMES: u32 = 3;

#[derive(Default)]
pub(super) struct Allocation(Mutex<Answers>);

/// What upstream has been told since its last caps.
#[derive(Default)]
struct Answers {
    /// Whether the latest answer was downstream's own, as it is during passthrough.
    latest_was_forwarded: Option<bool>,
    /// The element has said that it reads video metas. Upstream may then pad its frames, and goes on doing so for a
    /// while after it has been given another answer.
    has_allowed_padding: bool,
    downstream_allows_padding: bool,
}

impl Allocation {
    pub fn forget_answer(&self) {
        *self.0.lock() = Answers::default();
    }

    /// Whether upstream may send frames whose strides downstream would not understand.
    pub fn may_get_unwanted_padding(&self) -> bool {
        let answers = self.0.lock();
        answers.has_allowed_padding && !answers.downstream_allows_padding
    }

    /// Has upstream ask again if its answer dates from before passthrough began or ended.
    pub fn follow_passthrough(&self, element: &Filter, is_passthrough: bool) {
        let outdated = self.0.lock().latest_was_forwarded.take_if(|was_forwarded| *was_forwarded != is_passthrough);
        if outdated.is_some() {
            element.reconfigure_sink();
        }
    }

    /// `decided` is downstream's answer about the element's output. `forward` asks downstream about its input.
    pub fn answer(
        &self,
        element: &Filter,
        decided: Option<&Query>,
        query: &mut Query,
        forward: impl FnOnce(&mut Query) -> Result<(), gst::LoggableError>,
    ) -> Result<(), gst::LoggableError> {
        if element.is_passthrough() {
            let result = forward(query);
            let mut answers = self.0.lock();
            answers.latest_was_forwarded = Some(true);
            answers.downstream_allows_padding = query.find_allocation_meta::<VideoMeta>().is_some();
            return result;
        }
        if element.subclass().only_inspects() {
            // These buffers go on downstream, so it decides which metas they may have.
            let _ = forward(query);
            Self::remove_pools(query);
            return propose_pool(element, query);
        }
        if let Some(decided) = decided.filter(|_| element.subclass().forwards_metas()) {
            forward_metas(decided, query);
        }
        self.answer_alone(element, query)
    }

    /// Answers without asking downstream.
    pub fn answer_alone(&self, element: &Filter, query: &mut Query) -> Result<(), gst::LoggableError> {
        *self.0.lock() =
            Answers { latest_was_forwarded: Some(false), has_allowed_padding: true, downstream_allows_padding: false };
        query.add_allocation_meta::<VideoMeta>(None);
        propose_pool(element, query)
    }

    /// Whether one of the plugin's own elements answered the query.
    pub fn is_from_another_filter(query: &Query) -> bool {
        query.allocation_pools().any(|(pool, ..)| pool.is_some_and(|pool| pool.is::<Pool>()))
    }

    /// Downstream's pools are never used: output is always in the plugin's own memory, with default strides.
    pub fn remove_pools(query: &mut Query) {
        for _ in 0..query.allocation_pools().count() {
            query.remove_nth_allocation_pool(0);
        }
    }
}

fn propose_pool(element: &Filter, query: &mut Query) -> Result<(), gst::LoggableError> {
    let (caps, needs_pool) = query.get_owned();
    let mappable = caps.as_ref().filter(|caps| caps.features(0).is_some_and(caps::can_be_mapped));
    let size = mappable.and_then(|caps| u32::try_from(FrameInfo::from_caps(caps).ok()?.size).ok());
    let Some((size, queues)) = size.zip(element.imp().device.queues().ok()) else { return Ok(()) };
    let pool = needs_pool.then(|| Pool::new(&queues, &element.imp().reporter));
    if let Some(pool) = &pool {
        let mut config = pool.config();
        config.set_params(caps.as_ref(), size, PROPOSED_FRAMES, 0);
        pool.set_config(config)?;
    }
    // The pool has no maximum, because libav's decoders drop a pool that has a small one.
    query.add_allocation_pool(pool.as_ref(), size, PROPOSED_FRAMES, 0);
    Ok(())
}

/// Offers upstream the metas that downstream supports. Those that describe memory are left out. So is the crop meta,
/// with which upstream would leave its cropping to downstream and have the wrong part converted.
fn forward_metas(downstream: &Query, query: &mut Query) {
    let left_out = [VideoMeta::meta_api(), VideoCropMeta::meta_api()];
    for (api, parameters) in downstream.allocation_metas() {
        if !left_out.contains(&api) && !gst::meta::meta_api_type_has_tag::<gst::meta::tags::Memory>(api) {
            let parameters = parameters.map_or(std::ptr::null(), gst::StructureRef::as_ptr);
            let api = glib::translate::IntoGlib::into_glib(api);
            // SAFETY: the query is writable, and copies the parameters. The bindings only take a type known when compiling.
            unsafe { gst::ffi::gst_query_add_allocation_meta(query.as_mut_ptr(), api, parameters) };
        }
    }
}
