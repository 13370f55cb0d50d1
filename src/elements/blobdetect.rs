//! `gpublobdetect` passes video through, and attaches the light and dark blobs that it finds.
//!
//! ```text
//! gst-launch-1.0 -m videotestsrc pattern=ball ! gpublobdetect post-messages=true ! fakesink
//! ```

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32};

use gst::prelude::*;
use gst_base::subclass::BaseTransformMode;
use gst_base::subclass::prelude::*;
use gst_video::VideoRegionOfInterestMeta;

use crate::caps;
use crate::error::Result;
use crate::filter::metas::BLOB;
use crate::filter::{FilterImpl, Setup};
use crate::format::Model;
use crate::ops::{Blob, BlobDetector, BlobSettings, Job, MAX_OCTAVES};

#[derive(Default, glib::Properties)]
#[properties(wrapper_type = GpuBlobDetect)]
pub struct BlobDetect {
    #[property(
        get,
        set,
        construct,
        mutable_playing,
        minimum = 0.0,
        maximum = 1.0,
        default = 0.001,
        nick = "Threshold",
        blurb = "The response that a blob must exceed. A black disc on white has about 0.08, \
            and half the contrast gives a quarter"
    )]
    threshold: Mutex<f64>,
    #[property(get, set, construct, mutable_playing, minimum = 1, maximum = MAX_OCTAVES, default = 4, nick = "Octaves",
        blurb = "How many ranges of size to search. The first finds radii of 4 to 6 pixels, \
            and each next one doubles that")]
    octaves: AtomicU32,
    #[property(
        get,
        set,
        construct,
        mutable_playing,
        minimum = 1,
        maximum = 1_000_000,
        default = 256,
        nick = "Most blobs",
        blurb = "How many of a frame's strongest blobs to keep"
    )]
    max_blobs: AtomicU32,
    #[property(
        get,
        set,
        mutable_playing,
        nick = "Post messages",
        blurb = "Also post each blob on the bus, as an element message"
    )]
    post_messages: AtomicBool,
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

#[glib::derived_properties]
impl ObjectImpl for BlobDetect {}

impl BaseTransformImpl for BlobDetect {
    const MODE: BaseTransformMode = BaseTransformMode::AlwaysInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;
}

/// The square around the blob, within the frame.
fn region_of(blob: &Blob, (width, height): (u32, u32)) -> (u32, u32, u32, u32) {
    let span = |centre: f32, side: u32| {
        let radius = blob.radius();
        let (first, last) = ((centre - radius).round() as u32, ((centre + radius).round() as u32).min(side - 1));
        (first, last + 1 - first)
    };
    let ((x, across), (y, down)) = (span(blob.x, width), span(blob.y, height));
    (x, y, across, down)
}

impl FilterImpl for BlobDetect {
    type Plan = BlobDetector;

    fn caps_rule(&self, _: gst::PadDirection, structure: &gst::StructureRef) -> Vec<gst::Structure> {
        vec![structure.to_owned()]
    }

    fn plan(&self, setup: &Setup) -> Result<BlobDetector> {
        BlobDetector::new(setup.device, setup.input)
    }

    fn transform_frame(&self, detector: &mut BlobDetector, job: Job) -> Result<()> {
        let element = self.obj();
        let settings =
            BlobSettings { threshold: element.threshold(), octaves: element.octaves(), max_blobs: element.max_blobs() };
        detector.enqueue(job.launches, job.input, settings)
    }

    fn annotate(&self, detector: &BlobDetector, buffer: &mut gst::BufferRef) -> Result<()> {
        let (element, timestamp) = (self.obj(), buffer.pts());
        let posts = element.post_messages();
        for (id, blob) in (0..).zip(detector.results()?) {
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
            let mut region = VideoRegionOfInterestMeta::add(buffer, BLOB, region_of(&blob, detector.frame_size()));
            region.set_id(id);
            region.add_param(found);
        }
        Ok(())
    }
}
