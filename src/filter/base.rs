//! `BaseTransform`'s virtual methods, as all elements share them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gst::prelude::*;
use gst_base::prelude::*;
use gst_base::subclass::BaseTransformMode;
use gst_base::subclass::base_transform::{InputBuffer, PrepareOutputBufferSuccess};
use gst_base::subclass::prelude::*;
use once_cell::sync::Lazy;
use parking_lot::Mutex;

use super::report::Reports;
use super::{Filter, Planned, Setup, metas};
use crate::device::{CAT, Device};
use crate::error::{Error, Result};
use crate::format::{FrameInfo, PyramidInfo};
use crate::memory::{Pool, Processor};

const DEVICE_VARIABLE: &str = "GST_GPUVISION_DEVICE";
/// Upstream fills one frame while another uploads and a third waits.
const PROPOSED_FRAMES: u32 = 3;

#[derive(Default)]
pub struct Base {
    selector: Mutex<Option<String>>,
    device: Mutex<Option<&'static Device>>,
    stream: Mutex<Option<Stream>>,
    plan_is_stale: AtomicBool,
    pub(super) reports: Reports,
}

/// Everything that lasts as long as one pair of caps.
struct Stream {
    processor: Processor,
    plan: Box<dyn Planned>,
    caps: [gst::Caps; 2],
}

impl Base {
    pub(super) fn replan(&self) {
        self.plan_is_stale.store(true, Relaxed);
    }

    fn device(&self) -> Result<&'static Device> {
        self.device.lock().ok_or_else(|| Error::input("The element has not started"))
    }

    fn open_device(&self) -> Result<()> {
        let property = self.selector.lock().clone().filter(|selector| !selector.is_empty());
        let variable = || std::env::var_os(DEVICE_VARIABLE).unwrap_or_default().to_string_lossy().into_owned();
        let selector = property.unwrap_or_else(variable);
        let device = Device::open(&selector)?;
        gst::info!(CAT, imp = self, "running on {}", device.info);
        if selector.trim().is_empty() && device.is_cpu() {
            let name = &device.info.name;
            gst::element_imp_info!(
                self,
                gst::ResourceError::NotFound,
                ("No GPU was found, so this runs on the CPU: {name}")
            );
        }
        *self.device.lock() = Some(device);
        self.obj().notify("device-name");
        Ok(())
    }

    fn plan(&self, processor: &Processor, [input_caps, output_caps]: &[gst::Caps; 2]) -> Result<Box<dyn Planned>> {
        self.plan_is_stale.store(false, Relaxed);
        let setup = Setup {
            device: self.device()?,
            input: &processor.input,
            output: &processor.output,
            input_caps,
            output_caps,
        };
        (self.obj().callbacks().plan)(&self.obj(), &setup)
    }

    fn configure(&self, caps: [gst::Caps; 2]) -> Result<()> {
        self.end_stream();
        if self.obj().is_passthrough() {
            gst::info!(CAT, imp = self, "the caps are equal, so frames pass through");
            return Ok(());
        }
        // A pyramid's frame is wider than its picture, and the limit is on the picture.
        let is_pyramid = |pyramid: PyramidInfo| {
            FrameInfo::from_caps(&caps[0]).is_ok_and(|input| pyramid.frame_size() == (input.width, input.height))
        };
        if !PyramidInfo::from_caps(&caps[0]).is_ok_and(is_pyramid) {
            FrameInfo::check_sides(&caps[0])?;
        }
        let (input, output) = (FrameInfo::from_caps(&caps[0])?, FrameInfo::from_caps(&caps[1])?);
        let processor = Processor::new(self.device()?, input, output, self.reporter())?;
        let plan = self.plan(&processor, &caps)?;
        *self.stream.lock() = Some(Stream { processor, plan, caps });
        Ok(())
    }

    /// Waits for the frames in flight, and reports a failure that no map has met.
    fn drain(&self) {
        let drained = self.stream.lock().as_mut().map(|stream| stream.processor.drain());
        if let Some(Err(error)) = drained {
            self.report(&error);
        }
    }

    fn end_stream(&self) {
        self.drain();
        *self.stream.lock() = None;
    }

    fn with_stream<T>(&self, work: impl FnOnce(&mut Stream) -> Result<T>) -> Result<T, gst::FlowError> {
        let result = work(self.stream.lock().as_mut().ok_or(gst::FlowError::NotNegotiated)?);
        result.map_err(|error| {
            self.report(&error);
            gst::FlowError::Error
        })
    }

    fn run_frame(&self, work: impl FnOnce(&mut Stream) -> Result<()>) -> Result<gst::FlowSuccess, gst::FlowError> {
        self.with_stream(|stream| {
            if self.plan_is_stale.load(Relaxed) {
                stream.plan = self.plan(&stream.processor, &stream.caps).inspect_err(|_| self.replan())?;
            }
            work(stream).map(|()| gst::FlowSuccess::Ok)
        })
    }
}

#[glib::object_subclass]
impl ObjectSubclass for Base {
    const NAME: &'static str = "GstGpuVisionFilter";
    const ABSTRACT: bool = true;
    type Type = Filter;
    type ParentType = gst_base::BaseTransform;
    type Class = super::Class;
}

impl ObjectImpl for Base {
    fn properties() -> &'static [glib::ParamSpec] {
        static PROPERTIES: Lazy<[glib::ParamSpec; 2]> = Lazy::new(|| {
            [
                glib::ParamSpecString::builder("device")
                    .nick("Device")
                    .blurb(
                        "The OpenCL device: an index, a PCI address, or part of a name in any letter case. \
                         Unset: GST_GPUVISION_DEVICE, else the first discrete GPU, else any GPU, else a CPU",
                    )
                    .mutable_ready()
                    .build(),
                glib::ParamSpecString::builder("device-name")
                    .nick("Device name")
                    .blurb("The name of the device in use, once the element has started")
                    .read_only()
                    .build(),
            ]
        });
        &*PROPERTIES
    }

    fn set_property(&self, _: usize, value: &glib::Value, _: &glib::ParamSpec) {
        // The text may not be UTF-8, and then matches no device.
        let text = value.get::<Option<&glib::GStr>>().ok().flatten();
        *self.selector.lock() = text.map(|text| String::from_utf8_lossy(text.as_bytes()).into_owned());
    }

    fn property(&self, _: usize, spec: &glib::ParamSpec) -> glib::Value {
        match spec.name() {
            "device" => self.selector.lock().to_value(),
            _ => self.device.lock().map(|device| &device.info.name).to_value(),
        }
    }

    fn constructed(&self) {
        self.parent_constructed();
        self.obj().set_property("qos", true);
        self.obj().set_gap_aware(true);
        // Otherwise upstream is offered downstream's caps as they are.
        self.obj().set_prefer_passthrough(self.obj().callbacks().passes_equal_caps);
    }
}

impl GstObjectImpl for Base {}

impl ElementImpl for Base {
    /// The device opens here and not in `start`, whose failure each subclass would report again.
    fn change_state(&self, change: gst::StateChange) -> Result<gst::StateChangeSuccess, gst::StateChangeError> {
        if change == gst::StateChange::ReadyToPaused {
            self.reports.rearm();
            self.open_device().inspect_err(|error| self.report(error)).map_err(|_| gst::StateChangeError)?;
        }
        self.parent_change_state(change)
    }
}

impl BaseTransformImpl for Base {
    const MODE: BaseTransformMode = BaseTransformMode::Both;
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        self.end_stream();
        Ok(())
    }

    fn transform_caps(
        &self,
        direction: gst::PadDirection,
        caps: &gst::Caps,
        filter: Option<&gst::Caps>,
    ) -> Option<gst::Caps> {
        let element = self.obj();
        let (this_pad, other_pad) = match direction {
            gst::PadDirection::Sink => (element.sink_pad(), element.src_pad()),
            _ => (element.src_pad(), element.sink_pad()),
        };
        let mut others = gst::Caps::new_empty();
        for structure in caps.intersect_with_mode(&this_pad.pad_template_caps(), gst::CapsIntersectMode::First).iter() {
            for other in (element.callbacks().caps_rule)(&element, direction, structure) {
                others.merge_structure(other);
            }
        }
        let others = others.intersect_with_mode(&other_pad.pad_template_caps(), gst::CapsIntersectMode::First);
        Some(match filter {
            Some(filter) => filter.intersect_with_mode(&others, gst::CapsIntersectMode::First),
            None => others,
        })
    }

    fn set_caps(&self, input: &gst::Caps, output: &gst::Caps) -> Result<(), gst::LoggableError> {
        self.configure([input.clone(), output.clone()]).map(|()| self.reports.rearm()).map_err(|error| {
            self.report(&error);
            gst::loggable_error!(CAT, "{error}")
        })
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        match event.type_() {
            gst::EventType::Eos => self.drain(),
            gst::EventType::FlushStop => self.reports.rearm(),
            _ => {}
        }
        self.parent_sink_event(event)
    }

    fn propose_allocation(
        &self,
        decided: Option<&gst::query::Allocation>,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        if self.obj().is_passthrough() {
            return self.parent_propose_allocation(decided, query);
        }
        if self.obj().callbacks().passes_frames_through {
            // These buffers go on downstream, so it decides which metas they may have.
            let _ = self.parent_propose_allocation(decided, query);
            remove_pools(query);
        } else {
            query.add_allocation_meta::<gst_video::VideoMeta>(None);
        }
        let (caps, needs_pool) = query.get_owned();
        let size = caps.and_then(|caps| u32::try_from(FrameInfo::from_caps(&caps).ok()?.size).ok());
        if let (Some(size), Ok(device)) = (size, self.device()) {
            let pool = needs_pool.then(|| Pool::new(device, self.reporter()));
            if let Some(pool) = &pool {
                let mut config = pool.config();
                config.set_params(query.get_owned().0.as_ref(), size, PROPOSED_FRAMES, 0);
                pool.set_config(config)?;
            }
            // No maximum: libav's decoders drop a pool that has a small one.
            query.add_allocation_pool(pool.as_ref(), size, PROPOSED_FRAMES, 0);
        }
        Ok(())
    }

    /// Output is always the plugin's own memory, in the default layout.
    fn decide_allocation(&self, query: &mut gst::query::Allocation) -> Result<(), gst::LoggableError> {
        let next_is_ours = query.allocation_pools().any(|(pool, ..)| pool.is_some_and(|pool| pool.is::<Pool>()));
        if next_is_ours && let Some(stream) = &*self.stream.lock() {
            stream.processor.expect_no_maps();
        }
        remove_pools(query);
        Ok(())
    }

    /// An empty gap buffer holds no frame, so it goes on as the event that says the same.
    fn submit_input_buffer(&self, is_discont: bool, buffer: gst::Buffer) -> Result<gst::FlowSuccess, gst::FlowError> {
        if buffer.size() > 0 || !buffer.flags().contains(gst::BufferFlags::GAP) {
            return self.parent_submit_input_buffer(is_discont, buffer);
        }
        if let Some(start) = buffer.pts() {
            self.obj().src_pad().push_event(gst::event::Gap::builder(start).duration(buffer.duration()).build());
        }
        Ok(gst::FlowSuccess::Ok)
    }

    fn prepare_output_buffer(&self, input: InputBuffer) -> Result<PrepareOutputBufferSuccess, gst::FlowError> {
        let element = self.obj();
        if element.is_passthrough() || element.callbacks().passes_frames_through {
            return self.parent_prepare_output_buffer(input);
        }
        let input: &gst::BufferRef = match &input {
            InputBuffer::Readable(buffer) => buffer,
            InputBuffer::Writable(buffer) => buffer,
        };
        let mut output = gst::Buffer::new();
        self.with_stream(|stream| {
            let (processor, output) = (&stream.processor, output.make_mut());
            output.append_memory(processor.output_memory());
            metas::carry_over(input, &processor.input, output, &processor.output, element.callbacks().scales_picture)
        })?;
        Ok(PrepareOutputBufferSuccess::Buffer(output))
    }

    fn transform(&self, input: &gst::Buffer, output: &mut gst::BufferRef) -> Result<gst::FlowSuccess, gst::FlowError> {
        let element = self.obj();
        self.run_frame(|Stream { processor, plan, .. }| {
            let stripes = element.callbacks().works_in_stripes;
            processor.transform(input, output.peek_memory(0), stripes, |job| plan.transform_frame(&element, job))?;
            plan.annotate(&element, output)
        })
    }

    fn transform_ip(&self, buffer: &mut gst::BufferRef) -> Result<gst::FlowSuccess, gst::FlowError> {
        let element = self.obj();
        self.run_frame(|Stream { processor, plan, .. }| {
            processor.inspect(buffer, |job| plan.transform_frame(&element, job))?;
            plan.annotate(&element, buffer)
        })
    }
}

fn remove_pools(query: &mut gst::query::Allocation) {
    for _ in 0..query.allocation_pools().count() {
        query.remove_nth_allocation_pool(0);
    }
}
