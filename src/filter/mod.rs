//! The base class of every element: device choice, caps, allocation, metas, QoS and errors.

mod allocation;
mod base;
mod detour;
mod direction;
pub mod metas;
mod overlays;
pub mod source_meta;
mod stream;

use gst::prelude::*;
use gst_base::subclass::BaseTransformMode;
use gst_base::subclass::prelude::*;

pub use direction::{VideoDirection, VideoDirectionImpl};
pub use stream::Setup;

use crate::error::Result;
use crate::geometry::Geometry;
use crate::ops::Job;
use stream::Planned;

glib::wrapper! {
    pub struct Filter(ObjectSubclass<base::Base>) @extends gst_base::BaseTransform, gst::Element, gst::Object;
}

impl Filter {
    /// Has `FilterImpl::plan` called again before the next frame.
    pub fn replan(&self) {
        self.imp().replan();
    }
}

/// What an element supplies.
pub trait FilterImpl: BaseTransformImpl + ObjectSubclass<Type: IsA<Filter>> {
    /// Kernels and working memory for one pair of caps.
    type Plan: Send;
    /// Whether to plan even while frames pass through, so that work can start without a build.
    const PLANS_AHEAD: bool = false;

    /// Whether downstream's metas are offered to upstream, as videoconvert does.
    const FORWARDS_METAS: bool = false;

    /// What the other pad can have when the pad in `direction` has `structure`, best first.
    /// The result is cut down to that pad's template.
    fn caps_rule(&self, direction: gst::PadDirection, structure: &gst::StructureRef) -> Vec<gst::Structure>;

    /// Whether, with its present settings, there is nothing to do between equal caps.
    fn passes_equal_caps(&self) -> bool {
        false
    }

    fn plan(&self, setup: &Setup) -> Result<Self::Plan>;

    /// Where the plan's pixels come from. With `None`, they keep their places and frames are made whole.
    fn geometry(_plan: &Self::Plan) -> Option<Geometry> {
        None
    }

    /// Enqueues the kernels for a frame that is on the device.
    fn transform_frame(&self, plan: &mut Self::Plan, job: Job) -> Result<()>;

    /// Adds the element's own metas to the outgoing buffer.
    fn annotate(&self, _plan: &Self::Plan, _buffer: &mut gst::BufferRef) -> Result<()> {
        Ok(())
    }
}

struct PlanOf<T: FilterImpl>(T::Plan);

impl<T: FilterImpl> Planned for PlanOf<T> {
    fn geometry(&self) -> Option<Geometry> {
        T::geometry(&self.0)
    }

    fn transform_frame(&mut self, element: &gst::Element, job: Job) -> Result<()> {
        implementation::<T>(element).transform_frame(&mut self.0, job)
    }

    fn annotate(&self, element: &gst::Element, buffer: &mut gst::BufferRef) -> Result<()> {
        implementation::<T>(element).annotate(&self.0, buffer)
    }
}

fn implementation<T: FilterImpl>(element: &impl IsA<gst::Element>) -> &T {
    T::from_obj(element.as_ref().dynamic_cast_ref().expect("a class's callbacks get its own instances"))
}

#[derive(Clone, Copy)]
struct Callbacks {
    caps_rule: fn(&Filter, gst::PadDirection, &gst::StructureRef) -> Vec<gst::Structure>,
    passes_equal_caps: fn(&Filter) -> bool,
    plan: fn(&Filter, &Setup) -> Result<Box<dyn Planned>>,
    plans_ahead: bool,
    forwards_metas: bool,
    only_inspects: bool,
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
            caps_rule: |filter, direction, structure| implementation::<T>(filter).caps_rule(direction, structure),
            passes_equal_caps: |filter| implementation::<T>(filter).passes_equal_caps(),
            plan: |filter, setup| Ok(Box::new(PlanOf::<T>(implementation::<T>(filter).plan(setup)?))),
            plans_ahead: T::PLANS_AHEAD,
            forwards_metas: T::FORWARDS_METAS,
            only_inspects: T::MODE == BaseTransformMode::AlwaysInPlace,
        });
    }
}
