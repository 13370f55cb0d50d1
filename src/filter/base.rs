//! `BaseTransform`'s virtual methods, as all elements share them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gst::prelude::*;
use gst_base::prelude::*;
use gst_base::subclass::BaseTransformMode;
use gst_base::subclass::base_transform::GenerateOutputSuccess;
use gst_base::subclass::prelude::*;
use once_cell::sync::Lazy;
use parking_lot::Mutex;

use super::stream::{Route, Setup, Stream};
use super::{Filter, allocation};
use crate::device::{CAT, Queues, cuda};
use crate::error::{Error, Result};
use crate::geometry::SourceMap;
use crate::report::Reporter;
use crate::{caps, choice};

const DEVICE_VARIABLE: &str = "GST_GPUVISION_DEVICE";

#[derive(Default)]
pub struct Base {
    selector: Mutex<Option<String>>,
    queues: Mutex<Option<Arc<Queues>>>,
    /// Only the streaming thread takes this while frames flow.
    state: Mutex<State>,
    plan_is_stale: AtomicBool,
    upstream: Mutex<ForUpstream>,
    reporter: Arc<Reporter>,
}

#[derive(Default)]
struct State {
    caps: Option<[gst::Caps; 2]>,
    /// `None` until there is a plan, which frames that pass through do not need.
    stream: Option<Stream>,
    has_made_a_frame: bool,
}

/// What events on their way upstream need to know.
#[derive(Default)]
struct ForUpstream {
    map: SourceMap,
    /// The running time when the first frame was made. Frames before it are late for the build, which is over.
    started: Option<gst::ClockTime>,
}

impl Base {
    pub(super) fn replan(&self) {
        self.plan_is_stale.store(true, Relaxed);
    }

    fn queues(&self) -> Result<Arc<Queues>> {
        self.queues.lock().clone().ok_or_else(|| Error::input("The element has not started"))
    }

    /// NVIDIA's decoders choose CUDA's memory whenever it is listed. Before the start, links only need to be possible.
    fn takes_cuda_memory(&self) -> bool {
        let Ok(queues) = self.queues() else { return cuda::is_in_use() };
        queues.device.cuda().is_some_and(|cuda| self.upstream_cuda_device().is_none_or(|theirs| theirs == cuda.ordinal))
    }

    fn upstream_cuda_device(&self) -> Option<i32> {
        let mut query = gst::query::Context::new("gst.cuda.context");
        self.obj().sink_pad().peer_query(&mut query);
        // Its type depends on GStreamer's version.
        query.context()?.structure().value("cuda-device-id").ok()?.transform::<i32>().ok()?.get().ok()
    }

    fn open_device(&self) -> Result<()> {
        let property = self.selector.lock().clone().filter(|selector| !selector.is_empty());
        let variable = || std::env::var_os(DEVICE_VARIABLE).unwrap_or_default().to_string_lossy().into_owned();
        let selector = property.unwrap_or_else(variable);
        let (device, refusals) = choice::open_device(&selector)?;
        for refusal in &refusals {
            gst::element_imp_warning!(
                self,
                gst::ResourceError::Failed,
                ("Running on {}, since {refusal}", device.info.name)
            );
        }
        gst::info!(CAT, imp = self, "running on {}", device.info);
        if selector.trim().is_empty() && device.is_cpu() && refusals.is_empty() {
            let name = &device.info.name;
            gst::element_imp_info!(
                self,
                gst::ResourceError::NotFound,
                ("No GPU was found, so this runs on the CPU: {name}")
            );
        }
        *self.queues.lock() = Some(Queues::new(&device));
        self.obj().notify("device-name");
        Ok(())
    }

    /// Plans for the present caps and settings. Frames in flight stay so.
    fn plan(&self, state: &mut State) -> Result<()> {
        self.plan_is_stale.store(false, Relaxed);
        let (element, Some(caps)) = (self.obj(), &state.caps) else { return Ok(()) };
        let callbacks = element.callbacks();
        let passes = (callbacks.passes_equal_caps)(&element) && caps[0] == caps[1];
        element.set_passthrough(passes);
        self.upstream.lock().map = SourceMap::default();
        if passes {
            gst::info!(CAT, imp = self, "the caps are equal, so frames pass through");
        }
        let mut make_plan = || {
            let queues = self.queues()?;
            let route = match state.stream.take() {
                Some(stream) => stream.route,
                None => Route::open(&queues, caps, &self.reporter)?,
            };
            let [input_caps, output_caps] = caps;
            let setup = Setup {
                device: &queues.device,
                input: &route.flow.input,
                output: &route.flow.output,
                input_caps,
                output_caps,
            };
            let plan = (callbacks.plan)(&element, &setup)?;
            self.upstream.lock().map = state.stream.insert(Stream::new(route, plan)).geometry.map;
            Ok(())
        };
        match (passes, callbacks.plans_ahead) {
            (false, _) => make_plan().inspect_err(|_| self.replan()),
            (true, true) => make_plan().or(Ok(())),
            (true, false) => Ok(()),
        }
    }

    fn process(&self, buffer: gst::Buffer) -> Result<Option<gst::Buffer>> {
        let (element, state) = (self.obj(), &mut *self.state.lock());
        if self.plan_is_stale.load(Relaxed) {
            self.plan(state)?;
        }
        let output = match &mut state.stream {
            _ if element.is_passthrough() => buffer,
            Some(stream) if element.callbacks().only_inspects => stream.inspect(element.upcast_ref(), buffer)?,
            Some(stream) => stream.transform(element.upcast_ref(), &buffer)?,
            None => return Ok(None),
        };
        if !std::mem::replace(&mut state.has_made_a_frame, true) {
            self.upstream.lock().started = element.current_running_time();
        }
        Ok(Some(output))
    }

    /// Waits for the frames in flight, and reports a failure that no map has met.
    fn drain(&self) {
        let drained = self.state.lock().stream.as_mut().map(|stream| stream.route.flow.drain());
        if let Some(Err(error)) = drained {
            self.reporter.report(&error);
        }
    }

    fn end_stream(&self) {
        self.drain();
        *self.state.lock() = State::default();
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
            _ => self.queues.lock().as_ref().map(|queues| &queues.device.info.name).to_value(),
        }
    }

    fn constructed(&self) {
        self.parent_constructed();
        self.obj().set_property("qos", true);
        self.reporter.speak_for(self.obj().upcast_ref());
        // Otherwise upstream is offered downstream's caps as they are.
        self.obj().set_prefer_passthrough((self.obj().callbacks().passes_equal_caps)(&self.obj()));
    }
}

impl GstObjectImpl for Base {}

impl ElementImpl for Base {
    /// The device opens here and not in `start`, whose failure each subclass would report again.
    fn change_state(&self, change: gst::StateChange) -> Result<gst::StateChangeSuccess, gst::StateChangeError> {
        if change == gst::StateChange::ReadyToPaused {
            self.reporter.rearm();
            self.open_device().inspect_err(|error| self.reporter.report(error)).map_err(|_| gst::StateChangeError)?;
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
        let (mut others, mut mosaics) = (gst::Caps::new_empty(), gst::Caps::new_empty());
        let given = caps.intersect_with_mode(&this_pad.pad_template_caps(), gst::CapsIntersectMode::First);
        let (callbacks, takes_cuda) = (element.callbacks(), self.takes_cuda_memory());
        for (structure, features) in given.iter_with_features() {
            let is_mappable = caps::can_be_mapped(features);
            if !is_mappable && (callbacks.passes_equal_caps)(&element) {
                others.merge_structure_full(structure.to_owned(), Some(features.to_owned()));
            }
            // CUDA's memory is read, and passed on if it is only inspected. It is never made.
            let other_features = match (takes_cuda && caps::is_cuda_memory(features), direction) {
                (is_cuda, _) if is_mappable || is_cuda && callbacks.only_inspects => Some(features),
                (true, gst::PadDirection::Sink) => None,
                _ => continue,
            };
            for other in (callbacks.caps_rule)(&element, direction, structure) {
                let list = if other.has_name(caps::BAYER) { &mut mosaics } else { &mut others };
                list.merge_structure_full(other, other_features.map(ToOwned::to_owned));
            }
        }
        // A source that has both should not be asked for its raw sensor data.
        others.merge(mosaics);
        if direction == gst::PadDirection::Src && takes_cuda && !callbacks.only_inspects {
            caps::add_cuda_memory(&mut others);
        }
        let others = others.intersect_with_mode(&other_pad.pad_template_caps(), gst::CapsIntersectMode::First);
        Some(match filter {
            Some(filter) => filter.intersect_with_mode(&others, gst::CapsIntersectMode::First),
            None => others,
        })
    }

    fn set_caps(&self, input: &gst::Caps, output: &gst::Caps) -> Result<(), gst::LoggableError> {
        self.end_stream();
        let mut state = State { caps: Some([input.clone(), output.clone()]), ..State::default() };
        self.plan(&mut state).map_err(|error| {
            self.reporter.report(&error);
            gst::loggable_error!(CAT, "{error}")
        })?;
        *self.state.lock() = state;
        self.reporter.rearm();
        Ok(())
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        match event.type_() {
            gst::EventType::Eos => self.drain(),
            gst::EventType::FlushStop => {
                self.reporter.rearm();
                self.upstream.lock().started = None;
            }
            _ => {}
        }
        self.parent_sink_event(event)
    }

    fn src_event(&self, mut event: gst::Event) -> bool {
        let ForUpstream { map, started } = *self.upstream.lock();
        if let gst::EventView::Qos(qos) = event.view()
            && let (gst::QOSType::Underflow, _, _, Some(frame)) = qos.get()
            && Some(frame) < started
        {
            return true;
        }
        if event.type_() == gst::EventType::Navigation {
            let fields = event.make_mut().structure_mut();
            if let (Ok(x), Ok(y)) = (fields.get("pointer_x"), fields.get("pointer_y")) {
                let (x, y) = map.apply(x, y);
                fields.set("pointer_x", x);
                fields.set("pointer_y", y);
            }
        }
        self.parent_src_event(event)
    }

    fn propose_allocation(
        &self,
        decided: Option<&gst::query::Allocation>,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        if self.obj().is_passthrough() {
            return self.parent_propose_allocation(decided, query);
        }
        if self.obj().callbacks().only_inspects {
            // These buffers go on downstream, so it decides which metas they may have.
            let _ = self.parent_propose_allocation(decided, query);
            allocation::remove_pools(query);
        } else {
            query.add_allocation_meta::<gst_video::VideoMeta>(None);
            decided
                .filter(|_| self.obj().callbacks().forwards_metas)
                .inspect(|decided| allocation::forward_metas(decided, query));
        }
        Ok(self.queues().map_or(Ok(()), |queues| allocation::propose_pool(query, &queues, &self.reporter))?)
    }

    /// Output is always the plugin's own memory, in the default layout.
    fn decide_allocation(&self, query: &mut gst::query::Allocation) -> Result<(), gst::LoggableError> {
        if allocation::has_our_pool(query)
            && let Some(stream) = &self.state.lock().stream
        {
            stream.route.flow.expect_no_maps();
        }
        allocation::remove_pools(query);
        Ok(())
    }

    /// An empty gap buffer holds no frame, so it goes on as the event that says the same.
    fn submit_input_buffer(&self, is_discont: bool, buffer: gst::Buffer) -> Result<gst::FlowSuccess, gst::FlowError> {
        if buffer.size() > 0 || !buffer.flags().contains(gst::BufferFlags::GAP) {
            // Before the parent looks at the caps, which an animated property may change.
            if self.obj().has_active_control_bindings()
                && let Some(time) = self
                    .obj()
                    .segment()
                    .downcast_ref::<gst::ClockTime>()
                    .and_then(|segment| segment.to_stream_time(buffer.pts()))
            {
                let _ = self.obj().sync_values(time);
            }
            return self.parent_submit_input_buffer(is_discont, buffer);
        }
        if let Some(start) = buffer.pts() {
            self.obj().src_pad().push_event(gst::event::Gap::builder(start).duration(buffer.duration()).build());
        }
        Ok(gst::FlowSuccess::Ok)
    }

    fn generate_output(&self) -> Result<GenerateOutputSuccess, gst::FlowError> {
        let Some(buffer) = self.take_queued_buffer() else { return Ok(GenerateOutputSuccess::NoOutput) };
        let output =
            self.process(buffer).inspect_err(|error| self.reporter.report(error)).map_err(|_| gst::FlowError::Error)?;
        output.map(GenerateOutputSuccess::Buffer).ok_or(gst::FlowError::NotNegotiated)
    }
}
