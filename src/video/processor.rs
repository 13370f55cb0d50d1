//! The device that some frames are processed on, with the converters for the kinds of batch that are in use.

use std::sync::Arc;

use gst::prelude::*;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::BatchOptions;
use super::lending::Loans;
use crate::converter::{Converter, Input};
use crate::device::{Device, Queues, cuda};
use crate::error::{Error, Result, require};
use crate::flow::Importer;
use crate::{caps, choice};

/// Beyond this many kinds of batch, the one that was used longest ago gives up its memory.
const MOST_CONVERTERS: usize = 16;

/// The processors of frames that belong to no `Video`, by the device that was asked for.
static SHARED: Mutex<Vec<(Option<String>, Arc<Processor>)>> = Mutex::new(Vec::new());

pub struct Processor {
    queues: Arc<Queues>,
    pub importer: Importer,
    /// The latest comes first.
    converters: Mutex<Vec<(BatchOptions, Converter)>>,
    loans: OnceCell<Arc<Loans>>,
    /// The one context of all the NVIDIA decoders, if there are any.
    decoders_context: OnceCell<Option<gst::Context>>,
}

pub fn initialise() -> Result<()> {
    static REGISTERED: OnceCell<()> = OnceCell::new();
    let register = || {
        gst::init().map_err(|error| Error::of_source(format!("GStreamer cannot start: {error}")))?;
        crate::plugin_register_static().map_err(|error| Error::of_source(error.to_string()))
    };
    REGISTERED.get_or_try_init(register).copied()
}

/// Waits for the work on frames from [`Frames::from_samples`](super::Frames::from_samples), and frees the memory that is
/// kept for the next ones. A process that exits with work in flight can crash in the driver.
pub fn release_devices() {
    let shared = std::mem::take(&mut *SHARED.lock());
    shared.iter().for_each(|(_, processor)| processor.release());
}

impl Processor {
    pub fn new(device: Option<&str>) -> Result<Arc<Self>> {
        let queues = Queues::new(&choice::open_device(&choice::selector_or_default(device))?.0);
        let (importer, converters) = (Importer::new(&queues), Mutex::default());
        Ok(Arc::new(Self { queues, importer, converters, loans: OnceCell::new(), decoders_context: OnceCell::new() }))
    }

    pub fn shared(device: Option<&str>) -> Result<Arc<Self>> {
        initialise()?;
        let shared = &mut *SHARED.lock();
        if let Some((_, processor)) = shared.iter().find(|(name, _)| name.as_deref() == device) {
            return Ok(processor.clone());
        }
        let processor = Self::new(device)?;
        shared.push((device.map(Into::into), processor.clone()));
        Ok(processor)
    }

    pub fn device(&self) -> &Arc<Device> {
        &self.queues.device
    }

    /// Waits for the device, and frees the memory that is kept for later batches.
    pub fn release(&self) {
        self.converters.lock().clear();
    }

    /// The frames that a decoder may send, the best first.
    pub fn readable_caps(&self) -> gst::Caps {
        let raw = gst::Caps::builder("video/x-raw");
        let in_cuda =
            self.device().cuda().map(|_| gst::Caps::builder("video/x-raw").features([caps::CUDA_MEMORY]).build());
        in_cuda.into_iter().chain([raw.build(), gst::Caps::new_empty_simple(caps::BAYER)]).collect()
    }

    /// Answers a decoder that asks for a CUDA context. Each would otherwise make its own, which takes 130 MB and has
    /// to take turns with the others on the GPU.
    pub fn share_cuda_context(&self, message: &gst::Message) {
        if let gst::MessageView::NeedContext(need) = message.view()
            && need.context_type() == cuda::CONTEXT_TYPE
            && let Some(element) = message.src().and_then(|source| source.downcast_ref::<gst::Element>())
            && let Some(context) =
                self.decoders_context.get_or_init(|| cuda::context_for_decoders(self.device().cuda()?))
        {
            element.set_context(context);
        }
    }

    pub fn loans(&self) -> Result<&Arc<Loans>> {
        let no_cuda = || Error::input(format!("{} cannot share its memory with CUDA", self.device().info.name));
        self.loans.get_or_try_init(|| Loans::new(&self.queues, self.device().cuda().ok_or_else(no_cuda)?))
    }

    pub fn make(&self, inputs: Vec<Input>, options: &BatchOptions) -> Result<gst::Buffer> {
        self.loans.get().map_or(Ok(()), |loans| loans.collect())?;
        let converters = &mut *self.converters.lock();
        match converters.iter().position(|(known, _)| known == options) {
            Some(index) => converters[..=index].rotate_right(1),
            None => {
                let (width, height) = options.size;
                require!(width > 0 && height > 0, "A batch's pictures cannot be {width}x{height}");
                let converter = Converter::for_tensors(&self.queues, &options.caps(), &options.converter_settings())?;
                converters.insert(0, (*options, converter));
                converters.truncate(MOST_CONVERTERS);
            }
        }
        converters[0].1.make(inputs)
    }
}
