//! The buffer pool that is proposed upstream, so that sources and decoders write into pinned memory.

use std::sync::{Arc, OnceLock};

use gst::subclass::prelude::*;
use parking_lot::Mutex;

use super::allocator;
use super::recycler::Recycler;
use crate::device::Queues;
use crate::format::FrameInfo;
use crate::report::Reporter;

const VIDEO_META_OPTION: &str = "GstBufferPoolOptionVideoMeta";

glib::wrapper! {
    pub struct Pool(ObjectSubclass<PoolImp>) @extends gst::BufferPool, gst::Object;
}

impl Pool {
    pub fn new(queues: &Arc<Queues>, reporter: &Arc<Reporter>) -> Self {
        let pool = glib::Object::new::<Self>();
        pool.imp().owner.get_or_init(|| (queues.clone(), reporter.clone()));
        pool
    }
}

#[derive(Default)]
pub struct PoolImp {
    owner: OnceLock<(Arc<Queues>, Arc<Reporter>)>,
    configured: Mutex<Option<Configured>>,
}

struct Configured {
    queues: Arc<Queues>,
    recycler: Arc<Recycler>,
    /// The frame, if buffers should describe it in a meta.
    described: Option<gst_video::VideoInfo>,
}

impl PoolImp {
    fn configure(&self, config: &mut gst::BufferPoolConfigRef) -> Option<Configured> {
        let (queues, reporter) = self.owner.get()?;
        let (caps, size, least, most) = config.params()?;
        let info = FrameInfo::from_caps(caps.as_ref()?).ok()?;
        // Upstream may ask for size 0 and mean a frame.
        let size = size.max(info.size.try_into().ok()?);
        config.set_params(caps.as_ref(), size, least, most);
        Some(Configured {
            queues: queues.clone(),
            recycler: Recycler::new(size as usize, reporter),
            described: (config.has_option(VIDEO_META_OPTION) && info.format.standard && info.field_of.is_none())
                .then(|| gst_video::VideoInfo::from_caps(caps.as_ref()?).ok())
                .flatten(),
        })
    }
}

#[glib::object_subclass]
impl ObjectSubclass for PoolImp {
    const NAME: &'static str = "GstGpuVisionPool";
    type Type = Pool;
    type ParentType = gst::BufferPool;
}

impl ObjectImpl for PoolImp {}
impl GstObjectImpl for PoolImp {}

impl BufferPoolImpl for PoolImp {
    /// Offering video alignment as well makes libav's decoders allocate for every frame.
    fn options() -> &'static [&'static str] {
        &[VIDEO_META_OPTION]
    }

    fn set_config(&self, config: &mut gst::BufferPoolConfigRef) -> bool {
        let Some(configured) = self.configure(config) else { return false };
        *self.configured.lock() = Some(configured);
        self.parent_set_config(config)
    }

    fn alloc_buffer(&self, _: Option<&gst::BufferPoolAcquireParams>) -> Result<gst::Buffer, gst::FlowError> {
        let configured = self.configured.lock();
        let Configured { queues, recycler, described } = configured.as_ref().ok_or(gst::FlowError::NotNegotiated)?;
        let mut buffer = allocator::buffer_with(allocator::wrap(recycler.lease(queues, 1).into()));
        if let Some(info) = described {
            gst_video::VideoMeta::add_from_info(buffer.make_mut(), gst_video::VideoFrameFlags::empty(), info)
                .map_err(|_| gst::FlowError::Error)?;
        }
        Ok(buffer)
    }
}
