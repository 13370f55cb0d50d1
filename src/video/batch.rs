//! Pictures of one size that lie back to back, as a model takes them.

use std::sync::Arc;

use super::processor::Processor;
use super::{BatchOptions, CudaLoan, CudaStream, SampleKind};
use crate::error::{Error, Result};
use crate::warp::{Homography, bounds, outline};

/// A tensor of pictures, with no padding. The device may still be making it.
pub struct Batch {
    processor: Arc<Processor>,
    buffer: gst::Buffer,
    shape: [usize; 4],
    samples: SampleKind,
    to_upright: Vec<Homography>,
}

impl Batch {
    pub(super) fn new(
        processor: &Arc<Processor>,
        buffer: gst::Buffer,
        options: &BatchOptions,
        to_upright: Vec<Homography>,
    ) -> Self {
        let (shape, samples) = (options.shape(to_upright.len()), options.samples);
        Self { processor: processor.clone(), buffer, shape, samples, to_upright }
    }

    /// The length of each axis, in the order of its [`Layout`](super::Layout).
    pub fn shape(&self) -> [usize; 4] {
        self.shape
    }

    /// The type of its samples.
    pub fn samples(&self) -> SampleKind {
        self.samples
    }

    /// The upright box in the frame around where a box of a picture came from. Both have their left, top, right and
    /// bottom edges, and neither is clipped.
    ///
    /// # Panics
    ///
    /// Panics if there is no such picture.
    pub fn to_source(&self, picture: usize, [left, top, right, bottom]: [f64; 4]) -> [f64; 4] {
        let corners = outline([[left, right], [top, bottom]], 1);
        let mapped = corners.map(|corner| self.to_upright[picture].apply(corner.map(|at| at - 0.5)).map(|at| at + 0.5));
        let [[left, right], [top, bottom]] = bounds(mapped).unwrap_or_default();
        [left, top, right, bottom]
    }

    /// CUDA's number for the GPU that has the batch, or `None` if CUDA cannot read it.
    pub fn cuda_device(&self) -> Option<i32> {
        self.processor.device().cuda().map(|cuda| cuda.ordinal)
    }

    /// Waits until the batch is in the host's memory. It stays valid for as long as the map is held.
    ///
    /// # Errors
    ///
    /// Fails if the device has failed.
    pub fn map_on_host(&self) -> Result<gst::MappedBuffer<gst::buffer::Readable>> {
        let map = self.buffer.clone().into_mapped_buffer_readable();
        map.map_err(|_| Error::of_source(format!("{} failed to make the batch", self.processor.device().info.name)))
    }

    /// Lends the batch to CUDA where it lies. If a stream is given, its later work waits for the batch to be made.
    /// Otherwise this call does.
    ///
    /// # Errors
    ///
    /// Fails unless there is a `cuda_device`, and if the device has failed.
    pub fn lend_to_cuda(&self, stream: Option<CudaStream>) -> Result<CudaLoan> {
        self.processor.loans()?.lend(&self.buffer, stream)
    }
}
