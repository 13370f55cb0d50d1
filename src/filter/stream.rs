//! An element's work for one pair of caps: its plan, and each buffer's way through it.

use std::sync::Arc;

use super::metas;
use crate::device::{Device, Queues};
use crate::error::Result;
use crate::flow::Flow;
use crate::format::{FrameInfo, PyramidInfo};
use crate::geometry::Geometry;
use crate::ops::Job;
use crate::report::Reporter;

/// The device and the caps that an element plans for.
pub struct Setup<'a> {
    pub device: &'a Arc<Device>,
    pub input: &'a FrameInfo,
    pub output: &'a FrameInfo,
    pub input_caps: &'a gst::Caps,
    pub output_caps: &'a gst::Caps,
}

/// An element's plan with its callbacks, whatever its type.
pub trait Planned: Send {
    fn geometry(&self) -> Option<Geometry>;
    fn transform_frame(&mut self, element: &gst::Element, job: Job) -> Result<()>;
    fn annotate(&self, element: &gst::Element, buffer: &mut gst::BufferRef) -> Result<()>;
}

pub struct Stream {
    pub flow: Flow,
    plan: Box<dyn Planned>,
    pub geometry: Geometry,
}

impl Stream {
    pub fn open_flow(queues: &Arc<Queues>, [input, output]: &[gst::Caps; 2], reporter: &Arc<Reporter>) -> Result<Flow> {
        // A pyramid's frame is wider than its picture, and the limit is on the picture.
        let is_pyramid =
            |pyramid: PyramidInfo| FrameInfo::from_caps(input).is_ok_and(|input| pyramid.frame_size() == input.sides());
        if !PyramidInfo::from_caps(input).is_ok_and(is_pyramid) {
            FrameInfo::check_sides(input)?;
        }
        Flow::new(queues, FrameInfo::from_caps(input)?, FrameInfo::from_caps(output)?, reporter)
    }

    pub fn new(flow: Flow, plan: Box<dyn Planned>) -> Self {
        Self { geometry: plan.geometry().unwrap_or(Geometry::whole(flow.input.sides())), flow, plan }
    }

    pub fn transform(&mut self, element: &gst::Element, input: &gst::BufferRef) -> Result<gst::Buffer> {
        let Self { flow, plan, geometry } = self;
        let mut buffer = gst::Buffer::new();
        let output = buffer.make_mut();
        output.append_memory(flow.transform(input, geometry, |job| plan.transform_frame(element, job))?);
        metas::carry_over((input, &flow.input), (output, &flow.output), geometry)?;
        plan.annotate(element, output)?;
        Ok(buffer)
    }

    pub fn inspect(&mut self, element: &gst::Element, mut buffer: gst::Buffer) -> Result<gst::Buffer> {
        self.flow.inspect(&buffer, |job| self.plan.transform_frame(element, job))?;
        self.plan.annotate(element, buffer.make_mut())?;
        Ok(buffer)
    }
}
