//! The operations. Each builds its programs once, and then enqueues kernels for any number of pictures that are on the
//! device. None knows of pads, caps or buffers.

mod blob_overlap;
mod blobs;
mod clear;
mod convert;
mod device_frame;
mod frame_layout;
mod integral;
mod pixel_kernel;
mod program;
mod pyramid;
mod pyramid_filter;
mod self_test;
mod tighten;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

pub use blob_overlap::Blob;
pub use blobs::{BlobDetector, BlobSettings, MAX_OCTAVES};
pub use clear::Clear;
pub use convert::{ChromaFilters, Convert, ConvertSettings, FramedConvert};
pub use device_frame::{DeviceFrame, Plane};
pub use integral::Integral;
pub use pyramid::{Collapse, Pyramid};
pub use pyramid_filter::{Direction, PyramidStep};
pub use self_test::first_wrong_answer;
pub use tighten::Tighten;

use crate::device::{Fence, Queues};
use crate::error::Result;
use crate::geometry::Geometry;
use crate::warp::Warp;

/// One output to make. A job is a list of these, and an element's frame is a list of one.
#[derive(Clone)]
pub struct Picture<'a> {
    pub source: &'a DeviceFrame,
    pub geometry: Geometry,
    /// The output. It is the source itself for an operation that only inspects.
    pub target: &'a DeviceFrame,
    /// The outputs of a list differ only in where they lie. This one lies so many bytes past `target`.
    pub target_offset: usize,
    /// The rows to make now. These are all rows, unless the picture is being made in stripes.
    pub rows: Range<u32>,
}

impl<'a> Picture<'a> {
    /// All of the source, with each pixel in its place.
    pub fn whole(source: &'a DeviceFrame, target: &'a DeviceFrame) -> Self {
        Self {
            source,
            geometry: Geometry::whole(source.visible_size()),
            target,
            target_offset: 0,
            rows: target.all_rows(),
        }
    }
}

/// What an element does to each frame.
pub trait Operation: Any + Send {
    /// Where the output's pixels come from. With `None`, they keep their places and frames are made whole.
    fn geometry(&self) -> Option<Geometry> {
        None
    }

    /// Where they come from instead, if no `Geometry` can say that.
    fn warp(&self) -> Option<&Warp> {
        None
    }

    /// Where each buffer holds a single field, the geometry between two such buffers, if it is not `geometry`.
    fn geometry_of_field(&self, _is_bottom: bool) -> Option<Geometry> {
        None
    }

    fn enqueue(&mut self, launches: &mut Launches, picture: &Picture) -> Result<()>;

    /// Makes all the pictures of a job. Only an operation that implements this is given more than one.
    fn enqueue_list(&mut self, launches: &mut Launches, pictures: &[Picture]) -> Result<()> {
        self.enqueue(launches, &pictures[0])
    }
}

/// How an operation has followed a change of settings.
#[derive(Clone, Copy, PartialEq)]
pub enum Update {
    InPlace,
    /// It has new programs, which may have taken seconds to compile.
    Rebuilt,
}

/// The kernel launches of one job.
pub struct Launches<'a> {
    pub queues: &'a Arc<Queues>,
    /// What the next launch must wait for. Later launches follow it in the same queue.
    pub after: Fence,
    pub enqueued: Fence,
}

impl<'a> Launches<'a> {
    pub fn new(queues: &'a Arc<Queues>, after: Fence) -> Self {
        Self { queues, after, enqueued: Fence::default() }
    }
}
