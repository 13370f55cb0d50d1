//! The converting elements' operation: a conversion together with the one geometry that their settings give.

use std::sync::Arc;

use super::{Convert, ConvertSettings};
use crate::device::Queues;
use crate::error::Result;
use crate::format::FrameInfo;
use crate::geometry::Geometry;
use crate::ops::{Launches, Operation, Picture};
use crate::resize::{Crop, Framing};

pub struct FramedConvert {
    convert: Convert,
    geometry: Geometry,
}

impl FramedConvert {
    /// Builds every program that a pan or a zoom may need, so that none stalls the stream later.
    pub fn new(
        queues: &Arc<Queues>,
        input: &FrameInfo,
        output: &FrameInfo,
        settings: ConvertSettings,
        framing: &Framing,
    ) -> Result<Self> {
        let mut convert = Convert::new(&queues.device, input, output, settings)?;
        let (geometry, uncropped) = (
            convert.geometry(input, framing)?,
            convert.geometry(input, &Framing { crop: Crop::default(), ..*framing })?,
        );
        let Convert { conversion, pointwise, resize, .. } = &mut convert;
        let can_be_pointwise = conversion.is_pointwise(&uncropped, input.sides());
        if can_be_pointwise {
            pointwise.prepare(conversion)?;
        }
        if settings.filter.is_some() || !can_be_pointwise {
            resize.prepare(conversion, queues, conversion.keeps_places(&geometry, input.sides()))?;
        }
        Ok(Self { convert, geometry })
    }

    /// This is called for every frame of a pan or zoom. It builds nothing and calls no driver.
    pub fn update(&mut self, settings: ConvertSettings, framing: &Framing) -> Result<()> {
        self.convert.set_settings(settings);
        self.geometry = self.convert.geometry(&self.convert.conversion.input, framing)?;
        Ok(())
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
        let whole = Geometry { reach: self.geometry.reach, ..Geometry::whole(input.sides()) };
        let is_unchanged = self.geometry.is_identity(input.picture_size())
            && self.convert.conversion.output.picture_size() == input.picture_size();
        Some(if is_unchanged { whole } else { self.geometry.of_field(is_bottom.into()) })
    }

    fn enqueue(&mut self, launches: &mut Launches, picture: &Picture) -> Result<()> {
        self.convert.enqueue(launches, picture)
    }
}
