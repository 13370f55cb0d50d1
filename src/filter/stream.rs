//! An element's work for one pair of caps: its plan, and each buffer's way through it.

use std::sync::Arc;

use super::detour::Detour;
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

/// What lasts as long as the caps do.
pub struct Route {
    pub flow: Flow,
    /// Before and after it.
    detours: [Option<Detour>; 2],
}

impl Route {
    pub fn open(queues: &Arc<Queues>, [input, output]: &[gst::Caps; 2], reporter: &Arc<Reporter>) -> Result<Self> {
        // A pyramid's frame is wider than its picture, and the limit is on the picture.
        let is_pyramid =
            |pyramid: PyramidInfo| FrameInfo::from_caps(input).is_ok_and(|input| pyramid.frame_size() == input.sides());
        if !PyramidInfo::from_caps(input).is_ok_and(is_pyramid) {
            FrameInfo::check_sides(input)?;
        }
        let (input, before) = Detour::plan(input, gst::PadDirection::Sink)?;
        let (output, after) = Detour::plan(output, gst::PadDirection::Src)?;
        Ok(Self { flow: Flow::new(queues, input, output, reporter)?, detours: [before, after] })
    }
}

pub struct Stream {
    pub route: Route,
    plan: Box<dyn Planned>,
    pub geometry: Geometry,
}

impl Stream {
    pub fn new(route: Route, plan: Box<dyn Planned>) -> Self {
        Self { geometry: plan.geometry().unwrap_or(Geometry::whole(route.flow.input.sides())), route, plan }
    }

    pub fn transform(&mut self, element: &gst::Element, input: &gst::BufferRef) -> Result<gst::Buffer> {
        let Self { route: Route { flow, detours: [before, after] }, plan, geometry } = self;
        let readable = before.as_mut().map(|detour| detour.convert(input, &flow.input)).transpose()?;
        let memory =
            flow.transform(readable.as_deref().unwrap_or(input), geometry, |job| plan.transform_frame(element, job))?;
        let mut buffer = gst::Buffer::new();
        buffer.make_mut().append_memory(memory);
        if let Some(detour) = after {
            buffer.make_mut().set_flags(input.flags());
            buffer = detour.convert(&buffer, &flow.output)?;
        }
        let output = buffer.make_mut();
        metas::carry_over((input, &flow.input), (output, &flow.output), geometry)?;
        plan.annotate(element, output)?;
        Ok(buffer)
    }

    pub fn inspect(&mut self, element: &gst::Element, mut buffer: gst::Buffer) -> Result<gst::Buffer> {
        self.route.flow.inspect(&buffer, |job| self.plan.transform_frame(element, job))?;
        self.plan.annotate(element, buffer.make_mut())?;
        Ok(buffer)
    }
}
