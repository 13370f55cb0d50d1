//! The converting elements' operation: a conversion together with the one geometry that their settings give.

use std::sync::Arc;

use super::{Convert, ConvertSettings};
use crate::device::Queues;
use crate::error::Result;
use crate::format::FrameInfo;
use crate::geometry::Geometry;
use crate::ops::{Launches, Operation, Picture, Update};
use crate::resize::{Crop, Framing};

pub struct FramedConvert {
    convert: Convert,
    geometry: Geometry,
}

impl FramedConvert {
    pub fn new(
        queues: &Arc<Queues>,
        input: &FrameInfo,
        output: &FrameInfo,
        settings: ConvertSettings,
        framing: &Framing,
    ) -> Result<Self> {
        let convert = Convert::new(&queues.device, input, output, settings)?;
        let mut framed = Self { geometry: convert.geometry(input, framing)?, convert };
        framed.build_programs(queues, framing).map(|()| framed)
    }

    /// Builds every program that a pan or a zoom may need, so that none stalls the stream later.
    fn build_programs(&mut self, queues: &Arc<Queues>, framing: &Framing) -> Result<()> {
        let uncropped =
            self.convert.geometry(&self.convert.conversion.input, &Framing { crop: Crop::default(), ..*framing })?;
        let Convert { conversion, pointwise, resize, .. } = &mut self.convert;
        if conversion.is_pointwise(&uncropped, conversion.input.sides()) {
            pointwise.prepare(conversion)?;
        } else if conversion.keeps_places(&uncropped, conversion.input.sides()) {
            resize.prepare(conversion, queues, true)?;
        }
        if conversion.settings.filter.is_some() {
            resize.prepare(conversion, queues, false)?;
        }
        Ok(())
    }

    /// This is called for every frame of a pan or zoom, which calls no driver here. Only settings that select other
    /// code, such as `dither`, build programs.
    pub fn update(&mut self, queues: &Arc<Queues>, settings: ConvertSettings, framing: &Framing) -> Result<Update> {
        let keeps_programs = self.convert.set_settings(settings);
        self.geometry = self.convert.geometry(&self.convert.conversion.input, framing)?;
        if keeps_programs {
            Ok(Update::InPlace)
        } else {
            self.build_programs(queues, framing).map(|()| Update::Rebuilt)
        }
    }
}

impl Operation for FramedConvert {
    fn geometry(&self) -> Option<Geometry> {
        Some(self.geometry)
    }

    fn geometry_of_field(&self, is_bottom: bool) -> Option<Geometry> {
        let input = &self.convert.conversion.input;
        input.field_of?;
        // Both fields' buffers have as many rows as the top one's, even at an odd height.
        let whole = Geometry { extra_rows: self.geometry.extra_rows, ..Geometry::whole(input.sides()) };
        let is_unchanged = self.geometry.is_identity(input.picture_size())
            && self.convert.conversion.output.picture_size() == input.picture_size();
        Some(if is_unchanged { whole } else { self.geometry.of_field(is_bottom.into()) })
    }

    fn enqueue(&mut self, launches: &mut Launches, picture: &Picture) -> Result<()> {
        self.convert.enqueue(launches, picture)
    }
}
