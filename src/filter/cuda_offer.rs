//! When to offer `memory:CUDAMemory` upstream. NVIDIA's decoders choose it whenever it is listed, so it is only listed
//! when the element can read those frames on the GPU.

use gst::prelude::*;
use gst::subclass::prelude::*;
use gst_base::prelude::*;

use super::Filter;
use crate::device::cuda;

pub(super) fn takes_cuda_memory(element: &Filter) -> bool {
    if !cuda::is_in_use() {
        return false;
    }
    // The device is not known before the element starts. Until then, a link only needs to be possible.
    let Ok(queues) = element.imp().device.queues() else { return true };
    queues.device.cuda().is_some_and(|cuda| upstream_ordinal(element).is_none_or(|theirs| theirs == cuda.ordinal))
}

/// CUDA's number for the GPU that upstream works on.
fn upstream_ordinal(element: &Filter) -> Option<i32> {
    let mut query = gst::query::Context::new(cuda::CONTEXT_TYPE);
    element.sink_pad().peer_query(&mut query);
    // The field is signed in some versions of GStreamer, and unsigned in others.
    query.context()?.structure().value("cuda-device-id").ok()?.transform::<i32>().ok()?.get().ok()
}
