//! The tables of the filters' shapes on the device. They depend on neither the sizes nor the program.

use std::sync::Arc;

use crate::device::{Argument, Buffer, Extent};
use crate::error::Result;
use crate::ops::convert::conversion::Conversion;
use crate::resize::{ResizeFilter, SHAPE_ENTRIES};

#[derive(Default)]
pub struct Shapes {
    /// The filters whose tables lie in the buffer, in that order. Triangles need none.
    filters: Vec<ResizeFilter>,
    buffer: Option<Arc<Buffer>>,
}

impl Shapes {
    /// Makes new tables if the conversion's filters have changed.
    pub fn update(&mut self, Conversion { device, settings, .. }: &Conversion) -> Result<()> {
        let all = [settings.chroma.up.into(), settings.chroma.down.into()].into_iter().chain(settings.filter);
        let wanted = all.filter(|filter: &ResizeFilter| !filter.is_triangle());
        if !wanted.clone().eq(self.filters.iter().copied()) {
            let entries: Vec<_> = wanted.clone().flat_map(|filter| filter.shape_table()).collect();
            self.buffer = (!entries.is_empty()).then(|| Buffer::holding(device, &entries)).transpose()?;
            self.filters = wanted.collect();
        }
        Ok(())
    }

    /// Where a filter's table starts.
    pub fn start_of(&self, filter: &ResizeFilter) -> i32 {
        let index = self.filters.iter().position(|known| known == filter).expect("`update` has seen every filter");
        (index * SHAPE_ENTRIES) as i32
    }

    pub fn argument(&self) -> Argument<'_> {
        let bytes = self.filters.len() * SHAPE_ENTRIES * size_of::<[f32; 2]>();
        self.buffer.as_ref().map_or(Argument::NoBuffer, |buffer| Argument::Buffer(Extent::first_bytes(buffer, bytes)))
    }
}
