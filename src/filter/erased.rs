//! `FilterImpl` without its associated types, so that the one base class can call any element.

use std::any::Any;
use std::sync::Arc;

use gst_base::subclass::BaseTransformMode;

use super::settings::{Activation, Stage};
use super::{Cutouts, FilterImpl, Setup};
use crate::error::Result;
use crate::ops::{Operation, Update};
use crate::report::Reporter;

/// A method that has the name of one in `FilterImpl` calls that, with the settings of `stage` or else the active ones.
pub(super) trait ErasedFilter {
    /// Whether the element pushes its input on, and only adds metas to it.
    fn only_inspects(&self) -> bool;
    fn builds_during_passthrough(&self) -> bool;
    fn forwards_metas(&self) -> bool;

    fn has_new_settings(&self) -> bool;
    /// Makes the published settings the active ones. `input` is given once the element has negotiated.
    fn activate_settings(&self, input: Option<&gst::StructureRef>) -> Activation;

    fn other_caps(&self, stage: Stage, from: gst::PadDirection, structure: &gst::StructureRef) -> Vec<gst::Structure>;
    fn choose_output(&self, stage: Stage, input: &gst::Caps, options: gst::Caps) -> gst::Caps;
    fn allows_passthrough(&self, stage: Stage, structure: &gst::StructureRef) -> bool;
    /// This asks the published settings, since it is called before they are activated for the caps in question.
    fn waits_for_tags(&self) -> bool;
    fn check(&self) -> Result<()>;
    fn build(&self, setup: &Setup) -> Result<Box<dyn Operation>>;
    fn update(&self, operation: &mut dyn Operation, setup: &Setup) -> Result<Update>;
    fn cutouts<'a>(
        &self,
        operation: &dyn Operation,
        buffer: &'a gst::BufferRef,
        reporter: &Reporter,
    ) -> Option<Result<Cutouts<'a>>>;
    fn annotate(&self, operation: &dyn Operation, buffer: &mut gst::BufferRef) -> Result<()>;
}

const OWN_OPERATION: &str = "an element is only handed the operation that it built";

impl<T: FilterImpl> ErasedFilter for T {
    fn only_inspects(&self) -> bool {
        T::MODE == BaseTransformMode::AlwaysInPlace
    }

    fn builds_during_passthrough(&self) -> bool {
        T::BUILDS_DURING_PASSTHROUGH
    }

    fn forwards_metas(&self) -> bool {
        T::FORWARDS_METAS
    }

    fn has_new_settings(&self) -> bool {
        self.settings().has_news()
    }

    fn activate_settings(&self, input: Option<&gst::StructureRef>) -> Activation {
        let (before, requested) = (self.settings().get(Stage::Active), self.settings().take_published());
        let (after, warning) = match input.and_then(|input| T::replace_unusable(&requested, &before, input)) {
            Some((replacement, warning)) => (Arc::new(replacement), Some(warning)),
            None => (requested, None),
        };
        let has_changed = after != before;
        let needs_negotiation = has_changed && !self.keeps_caps(&before, &after);
        self.settings().set_active(after);
        Activation { has_changed, needs_negotiation, warning }
    }

    fn other_caps(&self, stage: Stage, from: gst::PadDirection, structure: &gst::StructureRef) -> Vec<gst::Structure> {
        T::other_caps(&self.settings().get(stage), from, structure)
    }

    fn choose_output(&self, stage: Stage, input: &gst::Caps, options: gst::Caps) -> gst::Caps {
        FilterImpl::choose_output(self, &self.settings().get(stage), input, options)
    }

    fn allows_passthrough(&self, stage: Stage, structure: &gst::StructureRef) -> bool {
        T::allows_passthrough(&self.settings().get(stage), structure)
    }

    fn waits_for_tags(&self) -> bool {
        T::waits_for_tags(&self.settings().get(Stage::Published))
    }

    fn check(&self) -> Result<()> {
        T::check(&self.settings().get(Stage::Active))
    }

    fn build(&self, setup: &Setup) -> Result<Box<dyn Operation>> {
        Ok(Box::new(T::build(&self.settings().get(Stage::Active), setup)?))
    }

    fn update(&self, operation: &mut dyn Operation, setup: &Setup) -> Result<Update> {
        let operation = (operation as &mut dyn Any).downcast_mut().expect(OWN_OPERATION);
        T::update(operation, &self.settings().get(Stage::Active), setup)
    }

    fn cutouts<'a>(
        &self,
        operation: &dyn Operation,
        buffer: &'a gst::BufferRef,
        reporter: &Reporter,
    ) -> Option<Result<Cutouts<'a>>> {
        T::cutouts((operation as &dyn Any).downcast_ref().expect(OWN_OPERATION), buffer, reporter)
    }

    fn annotate(&self, operation: &dyn Operation, buffer: &mut gst::BufferRef) -> Result<()> {
        FilterImpl::annotate(self, (operation as &dyn Any).downcast_ref().expect(OWN_OPERATION), buffer)
    }
}
