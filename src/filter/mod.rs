//! The base class of every element: device choice, caps, allocation, metas, QoS and errors.

mod base;
pub mod metas;
mod report;

use gst::prelude::*;
use gst_base::subclass::BaseTransformMode;
use gst_base::subclass::prelude::*;

use crate::device::Device;
use crate::error::Result;
use crate::format::FrameInfo;
use crate::ops::Job;

glib::wrapper! {
    pub struct Filter(ObjectSubclass<base::Base>) @extends gst_base::BaseTransform, gst::Element, gst::Object;
}

impl Filter {
    /// Has `FilterImpl::plan` called again before the next frame.
    pub fn replan(&self) {
        self.imp().replan();
    }
}

/// The device and the caps that an element plans for.
pub struct Setup<'a> {
    pub device: &'static Device,
    pub input: &'a FrameInfo,
    pub output: &'a FrameInfo,
    pub input_caps: &'a gst::Caps,
    pub output_caps: &'a gst::Caps,
}

/// What an element supplies.
pub trait FilterImpl: BaseTransformImpl + ObjectSubclass<Type: IsA<Filter>> {
    /// Kernels and working memory for one pair of caps.
    type Plan: Send;
    /// Whether `transform_frame` makes just `job.rows`, from the input rows beside them.
    const WORKS_IN_STRIPES: bool = false;
    /// Whether metas that hold positions follow the frame's change of size.
    const SCALES_PICTURE: bool = false;

    /// What the other pad can have when the pad in `direction` has `structure`, best first.
    /// The result is cut down to that pad's template.
    fn caps_rule(&self, direction: gst::PadDirection, structure: &gst::StructureRef) -> Vec<gst::Structure>;

    fn plan(&self, setup: &Setup) -> Result<Self::Plan>;

    /// Enqueues the kernels for a frame that is on the device.
    fn transform_frame(&self, plan: &mut Self::Plan, job: Job) -> Result<()>;

    /// Adds the element's own metas to the outgoing buffer.
    fn annotate(&self, _plan: &Self::Plan, _buffer: &mut gst::BufferRef) -> Result<()> {
        Ok(())
    }
}

/// An element's plan with its callbacks, as the base class holds it.
trait Planned: Send {
    fn transform_frame(&mut self, filter: &Filter, job: Job) -> Result<()>;
    fn annotate(&self, filter: &Filter, buffer: &mut gst::BufferRef) -> Result<()>;
}

struct PlanOf<T: FilterImpl>(T::Plan);

impl<T: FilterImpl> Planned for PlanOf<T> {
    fn transform_frame(&mut self, filter: &Filter, job: Job) -> Result<()> {
        element::<T>(filter).transform_frame(&mut self.0, job)
    }

    fn annotate(&self, filter: &Filter, buffer: &mut gst::BufferRef) -> Result<()> {
        element::<T>(filter).annotate(&self.0, buffer)
    }
}

fn element<T: FilterImpl>(filter: &Filter) -> &T {
    T::from_obj(filter.downcast_ref().expect("a class's callbacks get its own instances"))
}

#[derive(Clone, Copy)]
struct Callbacks {
    caps_rule: fn(&Filter, gst::PadDirection, &gst::StructureRef) -> Vec<gst::Structure>,
    plan: fn(&Filter, &Setup) -> Result<Box<dyn Planned>>,
    works_in_stripes: bool,
    scales_picture: bool,
    passes_equal_caps: bool,
    passes_frames_through: bool,
}

#[repr(C)]
pub struct Class {
    parent: gst_base::ffi::GstBaseTransformClass,
    /// GObject zeroes this, so it is only read in subclasses, which set it.
    callbacks: std::mem::MaybeUninit<Callbacks>,
}

// SAFETY: `Class` is `repr(C)` and starts with its parent's class.
unsafe impl ClassStruct for Class {
    type Type = base::Base;
}

impl Filter {
    fn callbacks(&self) -> Callbacks {
        // SAFETY: the class is abstract, and `class_init` below sets the field in every subclass.
        unsafe { self.class().as_ref().callbacks.assume_init() }
    }
}

// SAFETY: this initialises the parent classes, and then only the field that `Class` adds.
unsafe impl<T: FilterImpl> IsSubclassable<T> for Filter {
    fn class_init(class: &mut glib::Class<Self>) {
        Self::parent_class_init::<T>(class);
        class.as_mut().callbacks.write(Callbacks {
            caps_rule: |filter, direction, structure| element::<T>(filter).caps_rule(direction, structure),
            plan: |filter, setup| Ok(Box::new(PlanOf::<T>(element::<T>(filter).plan(setup)?))),
            works_in_stripes: T::WORKS_IN_STRIPES,
            scales_picture: T::SCALES_PICTURE,
            passes_equal_caps: T::PASSTHROUGH_ON_SAME_CAPS,
            passes_frames_through: T::MODE == BaseTransformMode::AlwaysInPlace,
        });
    }
}
