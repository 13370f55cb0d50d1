//! Maps the pointer's position in navigation events from the output's pixels back to the input's.

use parking_lot::Mutex;

use crate::geometry::SourceMap;
use crate::ops::Operation;
use crate::warp::Warp;

#[derive(Default)]
pub(super) struct Navigation(Mutex<(SourceMap, Option<Warp>)>);

impl Navigation {
    pub fn follow(&self, operation: Option<&dyn Operation>) {
        let map = operation.and_then(Operation::geometry).map(|geometry| geometry.map);
        *self.0.lock() = (map.unwrap_or_default(), operation.and_then(Operation::warp).copied());
    }

    fn source_of(&self, x: f64, y: f64) -> Option<(f64, f64)> {
        match &*self.0.lock() {
            (_, Some(warp)) => warp.source_of([x - 0.5, y - 0.5]).map(|[x, y]| (x + 0.5, y + 0.5)),
            (map, None) => Some(map.apply(x, y)),
        }
    }

    pub fn map_pointer(&self, event: &mut gst::Event) {
        if event.type_() != gst::EventType::Navigation {
            return;
        }
        let fields = event.make_mut().structure_mut();
        if let (Ok(x), Ok(y)) = (fields.get("pointer_x"), fields.get("pointer_y")) {
            // Where the output shows no ray, the pointer is put outside the input.
            let (x, y) = self.source_of(x, y).unwrap_or((-1.0, -1.0));
            fields.set("pointer_x", x);
            fields.set("pointer_y", y);
        }
    }
}
