//! Maps the pointer's position in navigation events from the output's pixels back to the input's.

use parking_lot::Mutex;

use crate::geometry::SourceMap;

#[derive(Default)]
pub(super) struct Navigation(Mutex<SourceMap>);

impl Navigation {
    pub fn set_map(&self, map: SourceMap) {
        *self.0.lock() = map;
    }

    pub fn map_pointer(&self, event: &mut gst::Event) {
        if event.type_() != gst::EventType::Navigation {
            return;
        }
        let fields = event.make_mut().structure_mut();
        if let (Ok(x), Ok(y)) = (fields.get("pointer_x"), fields.get("pointer_y")) {
            let (x, y) = self.0.lock().apply(x, y);
            fields.set("pointer_x", x);
            fields.set("pointer_y", y);
        }
    }
}
