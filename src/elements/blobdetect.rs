//! `gpublobdetect` passes video through, and attaches the light and dark blobs that it finds.
//!
//! ```text
//! gst-launch-1.0 -m videotestsrc pattern=ball ! gpublobdetect post-messages=true ! fakesink
//! ```

use gst::prelude::*;
use gst_base::subclass::BaseTransformMode;
use gst_base::subclass::prelude::*;
use gst_video::VideoRegionOfInterestMeta;

use crate::caps;
use crate::error::Result;
use crate::filter::metas::{self, BLOB};
use crate::filter::{FilterImpl, Property, Setup, Stage, StagedSettings};
use crate::format::Model;
use crate::geometry::Rect;
use crate::ops::{Blob, BlobDetector, BlobSettings, MAX_OCTAVES, Update};

#[derive(Clone, PartialEq)]
pub struct Settings {
    detection: BlobSettings,
    post_messages: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { detection: BlobSettings { threshold: 0.001, octaves: 4, max_blobs: 256 }, post_messages: false }
    }
}

properties!(Settings: [
    Property::<Settings>::number("threshold", |s| &mut s.detection.threshold, 0.0..=1.0,
        "The response that a blob must exceed. A black disc on white has about 0.08, and half the contrast gives a quarter"),
    Property::count("octaves", |s| &mut s.detection.octaves, 1..=MAX_OCTAVES,
        "How many ranges of size to search. The first finds radii of 4 to 6 pixels, and each next one doubles that"),
    Property::count("max-blobs", |s| &mut s.detection.max_blobs, 1..=1_000_000,
        "How many of a frame's strongest blobs to keep"),
    Property::flag("post-messages", |s| &mut s.post_messages, "Also post each blob on the bus, as an element message"),
]);

#[derive(Default)]
pub struct BlobDetect {
    settings: StagedSettings<Settings>,
}

fn grey_rgb_and_yuv() -> gst::Structure {
    caps::with_formats(caps::pictures_where(|format| {
        format.can_be_written() && matches!(format.model, Model::Grey | Model::Rgb | Model::Yuv)
    }))
}

element! {
    GpuBlobDetect(BlobDetect), "GstGpuBlobDetect", "GPU blob detector", "Filter/Analyzer/Video",
    "Finds light and dark blobs with a fast Hessian detector, and attaches them as region metas of type blob",
    sink: grey_rgb_and_yuv(),
    src: grey_rgb_and_yuv(),
}

impl BaseTransformImpl for BlobDetect {
    const MODE: BaseTransformMode = BaseTransformMode::AlwaysInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;
}

/// The square around the blob, within the frame.
fn region_of(blob: &Blob, (width, height): (u32, u32)) -> Rect {
    let span = |centre: f32, side: u32| {
        let radius = blob.radius();
        let (first, last) = ((centre - radius).round() as u32, ((centre + radius).round() as u32).min(side - 1));
        (first, last + 1 - first)
    };
    let ((x, across), (y, down)) = (span(blob.x, width), span(blob.y, height));
    Rect { x, y, width: across, height: down }
}

impl FilterImpl for BlobDetect {
    type Settings = Settings;
    type Operation = BlobDetector;

    fn settings(&self) -> &StagedSettings<Settings> {
        &self.settings
    }

    fn other_caps(_: &Settings, _: gst::PadDirection, structure: &gst::StructureRef) -> Vec<gst::Structure> {
        vec![structure.to_owned()]
    }

    fn keeps_caps(&self, _: &Settings, _: &Settings) -> bool {
        true
    }

    fn build(settings: &Settings, setup: &Setup) -> Result<BlobDetector> {
        BlobDetector::new(&setup.queues.device, setup.input, settings.detection)
    }

    fn update(detector: &mut BlobDetector, settings: &Settings, _: &Setup) -> Result<Update> {
        detector.settings = settings.detection;
        Ok(Update::InPlace)
    }

    fn annotate(&self, detector: &BlobDetector, buffer: &mut gst::BufferRef) -> Result<()> {
        let (element, timestamp) = (self.obj(), buffer.pts());
        let posts = self.settings.get(Stage::Active).post_messages;
        let blobs = detector.results()?;
        let square = |blob| region_of(blob, detector.frame_size());
        metas::add_detections(buffer, BLOB, blobs.iter().map(|blob| (square(blob), blob.response)));
        for (id, blob) in (0..).zip(&blobs) {
            let found = gst::Structure::builder(BLOB)
                .field("x", f64::from(blob.x))
                .field("y", f64::from(blob.y))
                .field("scale", f64::from(blob.scale))
                .field("response", f64::from(blob.response))
                .field("dark", blob.dark)
                .build();
            if posts {
                let mut timed = found.clone();
                timed.set("timestamp", timestamp);
                let _ = element.post_message(gst::message::Element::builder(timed).src(&*element).build());
            }
            let Rect { x, y, width, height } = square(blob);
            let mut region = VideoRegionOfInterestMeta::add(buffer, BLOB, (x, y, width, height));
            region.set_id(id);
            region.add_param(found);
        }
        Ok(())
    }
}
