//! The regions that are marked on a frame, whichever kind of meta marks them.

use std::borrow::Cow;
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

    /// Its type or label, which may be empty.
    pub fn label(&self) -> Cow<'static, str> {
        // SAFETY: GLib returns null for 0 or an unknown number, and otherwise a string that is never freed.
        let label = unsafe { glib::ffi::g_quark_to_string(self.kind).as_ref().map(|first| CStr::from_ptr(first)) };
        label.unwrap_or_default().to_string_lossy()
    }

    pub fn id(&self) -> i32 {
        match &self.details {
            Details::Meta(meta) => meta.id(),
            Details::Detection { id, .. } => id.cast_signed(),
            Details::Numbered(id) => *id,
        }
    }

    pub fn parameters(&self) -> Vec<gst::Structure> {
        match &self.details {
            Details::Meta(meta) => meta.params().map(ToOwned::to_owned).collect(),
            Details::Detection { confidence, .. } => {
                vec![gst::Structure::builder("detection").field("confidence", f64::from(*confidence)).build()]
            }
            Details::Numbered(_) => Vec::new(),
        }
    }

    /// Marks the region on an output with a region meta. That is empty if the output shows only what lies around it.
    pub(super) fn add_moved(&self, output: &mut gst::BufferRef, geometry: &Geometry) {
        let rect = regions::moved_rectangle(self.edges, geometry).unwrap_or_default();
        if let Details::Meta(meta) = &self.details {
            return regions::add_copy(meta, output, rect, |blob| Some(regions::moved_blob(blob, geometry)));
        }
        let mut meta = regions::add(output, self.kind, rect);
        meta.set_id(self.id());
        self.parameters().into_iter().for_each(|parameters| meta.add_param(parameters));
    }
}
