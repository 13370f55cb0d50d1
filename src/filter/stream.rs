//! An element's work for one pair of caps: passthrough or its operation, and each buffer's way through that.

use std::sync::Arc;

use gst::subclass::prelude::*;
use gst_base::prelude::*;
use gst_video::prelude::*;

use super::metas::{Change, Inheritance};
use super::{Cutouts, Filter, Stage, batch};
use crate::device::Queues;
use crate::error::{Result, get_or_try};
use crate::flow::{Flow, HostConversion, InputFrame, applied_crop};
use crate::format::{FrameInfo, PyramidInfo};
use crate::geometry::Geometry;
use crate::log::log;
use crate::memory::buffer_with;
use crate::ops::{Operation, Update};
use crate::report::Reporter;

/// The device and the caps that an element builds its operation for.
pub struct Setup<'a> {
    pub queues: &'a Arc<Queues>,
    pub input: &'a FrameInfo,
    pub output: &'a FrameInfo,
    pub input_caps: &'a gst::Caps,
    pub output_caps: &'a gst::Caps,
    pub reporter: &'a Reporter,
}

/// What an element makes of one frame.
pub(super) enum Output {
    Frame(gst::Buffer),
    Batch(gst::BufferList),
    /// The input had no regions.
    NothingOf(gst::Buffer),
}

pub(super) struct Stream {
    caps: CapsPair,
    is_passthrough: bool,
    /// `None` while frames pass through, unless the element builds ahead.
    work: Option<Work>,
}

struct CapsPair {
    input: gst::Caps,
    output: gst::Caps,
    are_equal: bool,
}

struct Work {
    input: FrameInfo,
    flow: Flow,
    operation: Box<dyn Operation>,
    /// For a format that no kernel reads, and for one that no kernel writes.
    before: Option<HostConversion>,
    after: Option<HostConversion>,
}

impl Stream {
    pub fn new(element: &Filter, input: gst::Caps, output: gst::Caps) -> Result<Self> {
        let caps = CapsPair { are_equal: input == output, input, output };
        let mut stream = Self { caps, is_passthrough: false, work: None };
        stream.apply_settings(element)?;
        Ok(stream)
    }

    pub fn has_caps(&self, input: &gst::Caps, output: &gst::Caps) -> bool {
        self.caps.input == *input && self.caps.output == *output
    }

    /// Follows the element's active settings from the next frame on. It does not wait for frames on the device.
    pub fn apply_settings(&mut self, element: &Filter) -> Result<()> {
        let subclass = element.subclass();
        subclass.check()?;
        self.is_passthrough = self.caps.are_equal
            && self.caps.input.iter().all(|structure| subclass.allows_passthrough(Stage::Active, structure));
        element.set_passthrough(self.is_passthrough);
        element.imp().allocation.follow_passthrough(element, self.is_passthrough);

        let update = match &mut self.work {
            Some(Work { input, flow, operation, .. }) => {
                subclass.update(&mut **operation, &self.caps.setup(element, input, flow))?
            }
            None => {
                if !self.is_passthrough {
                    self.work = Some(Work::new(element, &self.caps)?);
                } else if subclass.builds_during_passthrough() {
                    // Frames that kernels cannot read, such as a DMABuf's, may still pass through.
                    self.work = Work::new(element, &self.caps).ok();
                }
                Update::Rebuilt
            }
        };
        if update == Update::Rebuilt {
            element.imp().qos.expect_build();
        }
        if self.is_passthrough {
            log!(Info, "the caps are equal, so frames pass through");
        }
        element.imp().navigation.follow(self.work.as_ref().map(|work| &*work.operation));
        Ok(())
    }

    pub fn process(&mut self, element: &Filter, buffer: gst::Buffer) -> Result<Output> {
        if self.is_passthrough && !self.has_unwanted_padding(element, &buffer) {
            return Ok(Output::Frame(buffer));
        }
        let work = get_or_try(&mut self.work, || Work::new(element, &self.caps))?;
        if element.subclass().only_inspects() {
            return work.inspect(element, buffer).map(Output::Frame);
        }
        match element.subclass().cutouts(&*work.operation, &buffer, &element.imp().reporter).transpose()? {
            None => work.make_frame(element, &buffer).map(Output::Frame),
            Some(cutouts) if cutouts.regions.is_empty() => Ok(Output::NothingOf(buffer.clone())),
            Some(cutouts) => work.make_batch(element, &buffer, &cutouts).map(Output::Batch),
        }
    }

    /// Just after passthrough has begun, upstream may still send padded frames that downstream cannot read.
    fn has_unwanted_padding(&self, element: &Filter, buffer: &gst::BufferRef) -> bool {
        let is_padded = |info: &FrameInfo| {
            applied_crop(buffer, info).is_some() || info.layout_of(buffer).is_ok_and(|planes| planes != info.planes)
        };
        element.imp().allocation.may_get_unwanted_padding()
            && self.caps.input.features(0).is_some_and(crate::caps::can_be_mapped)
            && self.work.as_ref().map_or_else(
                || FrameInfo::from_caps(&self.caps.input).is_ok_and(|info| is_padded(&info)),
                |work| is_padded(&work.input),
            )
    }

    /// Waits for the frames that are still on the device.
    pub fn drain(&mut self) -> Result<()> {
        self.work.as_mut().map_or(Ok(()), |work| work.flow.drain())
    }

    /// Outputs then stay on the device until one is mapped.
    pub fn expect_no_maps(&self) {
        self.work.iter().for_each(|work| work.flow.expect_no_maps());
    }
}

impl CapsPair {
    fn setup<'a>(&'a self, element: &'a Filter, input: &'a FrameInfo, flow: &'a Flow) -> Setup<'a> {
        let (input_caps, output_caps) = (&self.input, &self.output);
        Setup {
            queues: flow.queues(),
            input,
            output: &flow.output,
            input_caps,
            output_caps,
            reporter: &element.imp().reporter,
        }
    }
}

impl Work {
    fn new(element: &Filter, caps: &CapsPair) -> Result<Self> {
        // A pyramid's frame is wider than its picture, and the limit is on the picture.
        let fills_the_frame = |pyramid: PyramidInfo| {
            FrameInfo::from_caps(&caps.input).is_ok_and(|input| pyramid.frame_size() == input.sides())
        };
        if !PyramidInfo::from_caps(&caps.input).is_ok_and(fills_the_frame) {
            FrameInfo::check_sides(&caps.input)?;
        }
        let (input, before) = HostConversion::if_needed(&caps.input, gst::PadDirection::Sink)?;
        let (output, after) = HostConversion::if_needed(&caps.output, gst::PadDirection::Src)?;
        let queues = element.imp().device.queues()?;
        queues.device.check_allocation(input.size, format_args!("A {input} frame"))?;
        let flow = Flow::new(&queues, output, &element.imp().reporter)?;
        Ok(Self {
            operation: element.subclass().build(&caps.setup(element, &input, &flow))?,
            input,
            flow,
            before,
            after,
        })
    }

    fn geometry(&self) -> Geometry {
        self.operation.geometry().unwrap_or(Geometry::whole(self.input.sides()))
    }

    /// Returns the memory in which the outputs lie back to back, as the kernels write them.
    fn transform(&mut self, input: &gst::BufferRef, geometries: &[Geometry]) -> Result<gst::Memory> {
        let Self { input: info, flow, operation, before, .. } = self;
        let readable = before.as_mut().map(|before| before.convert(input, info)).transpose()?;
        let frame = InputFrame { buffer: readable.as_deref().unwrap_or(input), info, geometries };
        flow.transform(&[frame], |launches, pictures| operation.enqueue_list(launches, pictures))
    }

    fn make_frame(&mut self, element: &Filter, input: &gst::BufferRef) -> Result<gst::Buffer> {
        let geometry = self.geometry();
        let between_buffers = self.operation.geometry_of_field(is_bottom_field(input)).unwrap_or(geometry);
        let mut buffer = buffer_with(self.transform(input, &[between_buffers])?);
        if let Some(after) = &mut self.after {
            buffer.make_mut().set_flags(input.flags());
            buffer = after.convert(&buffer, &self.flow.output)?;
        }
        let change =
            Change { from: &self.input, to: &self.flow.output, geometry: &geometry, warp: self.operation.warp() };
        Inheritance::of(input, &self.input).pass_to(buffer.make_mut(), &change, &element.imp().reporter)?;
        element.subclass().annotate(&*self.operation, buffer.make_mut())?;
        Ok(buffer)
    }

    fn make_batch(&mut self, element: &Filter, input: &gst::BufferRef, cutouts: &Cutouts) -> Result<gst::BufferList> {
        let (mut memory, to) = (self.transform(input, &cutouts.geometries)?, &self.flow.output);
        if let Some(after) = &mut self.after {
            memory = after.convert_all(batch::frames_in(&memory, to.size), to)?;
        }
        batch::into_list(input, &memory, cutouts, [&self.input, to], &element.imp().reporter)
    }

    fn inspect(&mut self, element: &Filter, mut buffer: gst::Buffer) -> Result<gst::Buffer> {
        self.flow.inspect(&buffer, &self.input, |launches, picture| self.operation.enqueue(launches, picture))?;
        element.subclass().annotate(&*self.operation, buffer.make_mut())?;
        Ok(buffer)
    }
}

/// For a buffer that holds a single field.
fn is_bottom_field(buffer: &gst::BufferRef) -> bool {
    !buffer.video_flags().contains(gst_video::VideoBufferFlags::TOP_FIELD)
}
