//! `BaseTransform`'s virtual methods, as all elements share them.
//!
//! The streaming thread takes each frame through two of them. `submit_input_buffer` activates new settings and lets
//! `BaseTransform` negotiate again if they call for it. `generate_output` then hands the frame to the `Stream`.

use std::cell::Cell;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gst::prelude::*;
use gst_base::prelude::*;
use gst_base::subclass::BaseTransformMode;
use gst_base::subclass::base_transform::GenerateOutputSuccess;
use gst_base::subclass::prelude::*;
use parking_lot::Mutex;

use super::allocation::Allocation;
use super::device_choice::DeviceChoice;
use super::held_events::HeldEvents;
use super::navigation::Navigation;
use super::qos::Qos;
use super::stream::{Output, Stream};
use super::{Filter, Stage, caps_query, controllers, gaps};
use crate::caps;
use crate::error::Result;
use crate::log::{CAT, LogScope};
use crate::report::Reporter;

#[derive(Default)]
pub struct Base {
    pub(super) device: DeviceChoice,
    pub(super) allocation: Allocation,
    pub(super) navigation: Navigation,
    pub(super) reporter: Arc<Reporter>,
    held_events: HeldEvents,
    pub(super) qos: Qos,
    /// The streaming thread takes the stream out while it works on a frame. No lock is thus held when a message is
    /// posted, whose handler may call back into the element.
    stream: Mutex<Option<Box<Stream>>>,
    /// Whether the stream has to be compared with the pads' caps before the next frame. `BaseTransform` skips `set_caps`
    /// when the pads have those caps already, and a flush can keep caps that were set from reaching the source pad.
    caps_are_unconfirmed: AtomicBool,
    /// Whether the active settings are newer than those that the stream follows.
    settings_have_changed: AtomicBool,
    /// Whether caps have been negotiated since the element started.
    has_negotiated: AtomicBool,
    /// Keeps a run of unusable settings to one warning.
    has_warned_of_settings: AtomicBool,
}

thread_local! {
    /// The element whose caps this thread may be negotiating.
    static NEGOTIATING: Cell<*const Base> = const { Cell::new(ptr::null()) };
}

impl Base {
    /// Runs a method of `BaseTransform` that may negotiate, with the active settings throughout.
    fn negotiating<T>(&self, parent_method: impl FnOnce() -> T) -> T {
        let outer = NEGOTIATING.replace(self);
        let result = parent_method();
        NEGOTIATING.set(outer);
        result
    }

    /// Any other caps query asks about a future negotiation, and so gets the newest settings.
    fn stage_for_caps(&self) -> Stage {
        if ptr::eq(NEGOTIATING.get(), self) { Stage::Active } else { Stage::Published }
    }

    fn activate_settings(&self, input: Option<&gst::CapsRef>) {
        let input = input.and_then(|caps| caps.structure(0)).filter(|_| self.has_negotiated.load(Relaxed));
        let activation = self.obj().subclass().activate_settings(input);
        self.settings_have_changed.fetch_or(activation.has_changed, Relaxed);
        if activation.needs_negotiation {
            self.obj().reconfigure_src();
        }
        let has_warned = self.has_warned_of_settings.swap(activation.warning.is_some(), Relaxed);
        if let Some(warning) = activation.warning.filter(|_| !has_warned) {
            self.reporter.warning(&warning);
        }
    }

    /// Has `BaseTransform` handle an event. For caps, that negotiates.
    fn forward(&self, event: gst::Event) -> bool {
        match event.view() {
            gst::EventView::Caps(caps) => {
                self.activate_settings(Some(caps.caps()));
                self.caps_are_unconfirmed.store(true, Relaxed);
                return self.negotiating(|| self.parent_sink_event(event));
            }
            gst::EventView::Eos(_) => self.drain(),
            gst::EventView::FlushStop(_) => {
                self.reporter.rearm();
                self.qos.reset();
            }
            _ => {}
        }
        self.parent_sink_event(event)
    }

    fn release_held_events(&self) -> Result<(), gst::FlowError> {
        if self.held_events.release(|event| self.forward(event)) {
            return Ok(());
        }
        let is_flushing = self.obj().src_pad().pad_flags().contains(gst::PadFlags::FLUSHING);
        Err(if is_flushing { gst::FlowError::Flushing } else { gst::FlowError::NotNegotiated })
    }

    /// Brings the stream up to date with the caps and the settings. `None` if there are no caps.
    fn current_stream(&self) -> Result<Option<Box<Stream>>> {
        let (element, mut stream) = (self.obj(), self.stream.lock().take());
        if self.caps_are_unconfirmed.load(Relaxed) || stream.is_none() {
            self.caps_are_unconfirmed.store(false, Relaxed);
            let Some((input, output)) = element.sink_pad().current_caps().zip(element.src_pad().current_caps()) else {
                return Ok(None);
            };
            if !stream.as_ref().is_some_and(|stream| stream.has_caps(&input, &output)) {
                stream.map_or(Ok(()), |mut outdated| outdated.drain())?;
                return self.new_stream(input, output).map(Some);
            }
        }
        if let Some(stream) = stream.as_mut().filter(|_| self.settings_have_changed.load(Relaxed)) {
            self.settings_have_changed.store(false, Relaxed);
            stream.apply_settings(&element)?;
        }
        Ok(stream)
    }

    fn new_stream(&self, input: gst::Caps, output: gst::Caps) -> Result<Box<Stream>> {
        self.settings_have_changed.store(false, Relaxed);
        let stream = Stream::new(&self.obj(), input, output)?;
        self.has_negotiated.store(true, Relaxed);
        Ok(Box::new(stream))
    }

    fn process(&self, buffer: gst::Buffer) -> Result<Option<Output>> {
        let Some(mut stream) = self.current_stream()? else { return Ok(None) };
        let output = stream.process(&self.obj(), buffer);
        *self.stream.lock() = Some(stream);
        self.qos.note_frame(&self.obj());
        output.map(Some)
    }

    /// Waits for the frames that are still on the device, and reports a failure that no map has met.
    fn drain(&self) {
        // Only the streaming thread takes this lock while the element runs, so the wait holds nobody up.
        let drained = self.stream.lock().as_mut().map(|stream| stream.drain());
        if let Some(Err(error)) = drained {
            self.reporter.error(&error);
        }
    }

    fn end_stream(&self) {
        self.drain();
        *self.stream.lock() = None;
    }
}

#[glib::object_subclass]
impl ObjectSubclass for Base {
    const NAME: &'static str = super::TYPE_NAME;
    const ABSTRACT: bool = true;
    type Type = Filter;
    type ParentType = gst_base::BaseTransform;
    type Class = super::Class;
}

impl ObjectImpl for Base {
    fn properties() -> &'static [glib::ParamSpec] {
        DeviceChoice::properties()
    }

    fn set_property(&self, _: usize, value: &glib::Value, _: &glib::ParamSpec) {
        self.device.set_selector(value);
    }

    fn property(&self, _: usize, spec: &glib::ParamSpec) -> glib::Value {
        self.device.property(spec.name())
    }

    fn constructed(&self) {
        self.parent_constructed();
        self.obj().set_property("qos", true);
        self.reporter.set_element(self.obj().upcast_ref());
        caps_query::update_passthrough_preference(&self.obj());
    }

    /// The `element!` macro in `src/elements/mod.rs` has published the settings just before this is called.
    fn dispatch_properties_changed(&self, specs: &[glib::ParamSpec]) {
        caps_query::update_passthrough_preference(&self.obj());
        self.parent_dispatch_properties_changed(specs);
    }
}

impl GstObjectImpl for Base {}

impl ElementImpl for Base {
    /// The device is opened here and not in `start`, because `BaseTransform` would post a second, vaguer error.
    fn change_state(&self, change: gst::StateChange) -> Result<gst::StateChangeSuccess, gst::StateChangeError> {
        let _scope = LogScope::of(&*self.obj());
        if change == gst::StateChange::ReadyToPaused {
            self.reporter.rearm();
            let opened = self.device.open(&self.obj());
            opened.inspect_err(|error| self.reporter.error(error)).map_err(|_| gst::StateChangeError)?;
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
        self.held_events.clear();
        self.has_negotiated.store(false, Relaxed);
        Ok(())
    }

    fn transform_caps(
        &self,
        direction: gst::PadDirection,
        caps: &gst::Caps,
        filter: Option<&gst::Caps>,
    ) -> Option<gst::Caps> {
        let others = caps_query::other_caps(&self.obj(), self.stage_for_caps(), direction, caps);
        Some(match filter {
            Some(filter) => filter.intersect_with_mode(&others, gst::CapsIntersectMode::First),
            None => others,
        })
    }

    fn fixate_caps(&self, _: gst::PadDirection, input: &gst::Caps, options: gst::Caps) -> gst::Caps {
        caps::fixated(self.obj().subclass().choose_output(self.stage_for_caps(), input, options))
    }

    fn set_caps(&self, input: &gst::Caps, output: &gst::Caps) -> Result<(), gst::LoggableError> {
        let _scope = LogScope::of(&*self.obj());
        self.end_stream();
        let stream = self.new_stream(input.clone(), output.clone()).map_err(|error| {
            self.reporter.error(&error);
            gst::loggable_error!(CAT, "{error}")
        })?;
        *self.stream.lock() = Some(stream);
        self.caps_are_unconfirmed.store(true, Relaxed);
        self.reporter.rearm();
        Ok(())
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        if event.type_() == gst::EventType::Caps {
            self.allocation.forget_answer();
        }
        if HeldEvents::is_released_by(&event) {
            // The end of the stream has to go on even if its caps could not.
            let _ = self.release_held_events();
            return self.forward(event);
        }
        self.held_events.hold_if_waiting(&self.obj(), event).is_none_or(|event| self.forward(event))
    }

    fn src_event(&self, mut event: gst::Event) -> bool {
        if self.qos.is_caused_by_build(&event) {
            return true;
        }
        self.navigation.map_pointer(&mut event);
        self.parent_src_event(event)
    }

    fn query(&self, direction: gst::PadDirection, query: &mut gst::QueryRef) -> bool {
        match query.view_mut() {
            // `BaseTransform` would negotiate first, and so send caps downstream.
            gst::QueryViewMut::Allocation(query) if self.held_events.is_holding() => {
                self.allocation.answer_alone(&self.obj(), query).is_ok()
            }
            gst::QueryViewMut::Allocation(_) => {
                self.negotiating(|| BaseTransformImplExt::parent_query(self, direction, query))
            }
            _ => BaseTransformImplExt::parent_query(self, direction, query),
        }
    }

    fn propose_allocation(
        &self,
        decided: Option<&gst::query::Allocation>,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        self.allocation.answer(&self.obj(), decided, query, |query| self.parent_propose_allocation(decided, query))
    }

    fn decide_allocation(&self, query: &mut gst::query::Allocation) -> Result<(), gst::LoggableError> {
        if Allocation::is_from_another_filter(query)
            && let Some(stream) = &*self.stream.lock()
        {
            stream.expect_no_maps();
        }
        Allocation::remove_pools(query);
        Ok(())
    }

    fn submit_input_buffer(&self, is_discont: bool, buffer: gst::Buffer) -> Result<gst::FlowSuccess, gst::FlowError> {
        self.release_held_events()?;
        let element = self.obj();
        if gaps::is_empty_gap(&buffer) {
            gaps::push_in_place_of(&element, &buffer);
            return Ok(gst::FlowSuccess::Ok);
        }
        controllers::apply(&element, &buffer);
        if element.subclass().has_new_settings() {
            self.activate_settings(element.sink_pad().current_caps().as_deref());
        }
        self.negotiating(|| self.parent_submit_input_buffer(is_discont, buffer))
    }

    fn generate_output(&self) -> Result<GenerateOutputSuccess, gst::FlowError> {
        let Some(buffer) = self.take_queued_buffer() else { return Ok(GenerateOutputSuccess::NoOutput) };
        let _scope = LogScope::of(&*self.obj());
        let output =
            self.process(buffer).inspect_err(|error| self.reporter.error(error)).map_err(|_| gst::FlowError::Error)?;
        match output.ok_or(gst::FlowError::NotNegotiated)? {
            Output::Frame(frame) => return Ok(GenerateOutputSuccess::Buffer(frame)),
            // `BaseTransform` cannot push a list.
            Output::Batch(frames) => _ = self.obj().src_pad().push_list(frames)?,
            Output::NothingOf(input) => gaps::push_in_place_of(&self.obj(), &input),
        }
        Ok(GenerateOutputSuccess::NoOutput)
    }
}
