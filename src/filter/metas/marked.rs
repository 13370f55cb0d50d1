//! The regions that are marked on a frame, whichever kind of meta marks them.

use std::ffi::CStr;

use glib::ffi::GQuark;
use glib::translate::IntoGlib;
use gst_video::VideoRegionOfInterestMeta;

use super::{analytics, regions};
use crate::geometry::{Edges, Geometry};

pub struct Region<'a> {
    /// It may lie partly or wholly outside the frame.
    pub edges: Edges,
    /// Its type or label, which is 0 if it has none.
    kind: GQuark,
    details: Details<'a>,
}

enum Details<'a> {
    Meta(gst::MetaRef<'a, VideoRegionOfInterestMeta>),
    Detection { id: u32, confidence: f32 },
    Numbered(i32),
}

impl<'a> Region<'a> {
    /// A region that no meta marks, such as a tile.
    pub fn new(edges: Edges, kind: glib::Quark, id: i32) -> Self {
        Self { edges, kind: kind.into_glib(), details: Details::Numbered(id) }
    }

    /// The buffer's region metas in order, or if it has none its analytics detections.
    pub fn all_on(buffer: &'a gst::BufferRef) -> impl Iterator<Item = Self> {
        let metas = buffer.iter_meta::<VideoRegionOfInterestMeta>().map(|meta| Self {
            edges: regions::edges_of(meta.rect()),
            kind: regions::type_of(&meta),
            details: Details::Meta(meta),
        });
        let detections = analytics::detections_on(buffer).map(|(id, detection)| Self {
            edges: detection.bounds(),
            kind: detection.label,
            details: Details::Detection { id, confidence: detection.confidence },
        });
        metas.chain(buffer.meta::<VideoRegionOfInterestMeta>().is_none().then_some(detections).into_iter().flatten())
    }

    /// Letter case does not matter.
    pub fn has_type(&self, name: &str) -> bool {
        // SAFETY: GLib returns null for 0 or an unknown number, and otherwise a string that is never freed.
        let own = unsafe { glib::ffi::g_quark_to_string(self.kind).as_ref().map(|first| CStr::from_ptr(first)) };
        own.is_some_and(|own| own.to_bytes().eq_ignore_ascii_case(name.as_bytes()))
    }

    /// Marks the region on an output with a region meta. That is empty if the output shows only what lies around it.
    pub(super) fn add_moved(&self, output: &mut gst::BufferRef, geometry: &Geometry) {
        let rect = regions::moved_rectangle(self.edges, geometry).unwrap_or_default();
        match self.details {
            Details::Meta(ref meta) => regions::add_copy(meta, output, rect, geometry),
            Details::Numbered(id) => regions::add(output, self.kind, rect).set_id(id),
            Details::Detection { id, confidence } => {
                let mut meta = regions::add(output, self.kind, rect);
                meta.set_id(id.cast_signed());
                meta.add_param(gst::Structure::builder("detection").field("confidence", f64::from(confidence)).build());
            }
        }
    }
}
