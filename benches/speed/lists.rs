//! Times `Converter`, which makes many pictures in one launch. It is the linked copy, with the test hooks.

use std::collections::VecDeque;
use std::time::Instant;

use fastrand::Rng;
use gstgpuvision::{Converter, ConverterSettings, Crop, Fit, Method};

use crate::Session;
use crate::drive::{median, rotation};
use crate::jobs::{HD, Size, UHD};
use crate::report::Row;
use crate::support::frame::{Frame, caps};
use crate::support::regions::random_within;
use crate::support::scale::{Scaling, assert_scaled};

struct List {
    size: Size,
    frames: usize,
    /// With 0, each frame is letterboxed whole.
    regions: usize,
    method: (Method, &'static str),
}

/// A region of 40 to 400 pixels a side.
fn random_region(size: Size, rng: &mut Rng) -> Crop {
    let (left, top, width, height) = random_within(size, 40..=400, rng);
    Crop { left, right: size.0 as u32 - left - width, top, bottom: size.1 as u32 - top - height }
}

/// Copies of the frame that lie on the device.
fn resident_copies(frame: &Frame, count: usize) -> Vec<gst::Sample> {
    let sample = |buffer: &gst::Buffer| gst::Sample::builder().buffer(buffer).caps(&frame.caps).build();
    let (on_host, mut copier) = (sample(&frame.buffer()), Converter::new(&frame.caps, &Default::default()).unwrap());
    let whole = [gstgpuvision::Frame { sample: &on_host, crops: &[Crop::default()] }];
    (0..count).map(|_| sample(&copier.convert(&whole).unwrap())).collect()
}

/// The µs that a frame takes.
fn time(list: &List, calls: usize) -> f64 {
    let (mut rng, is_whole) = (Rng::with_seed(1), list.regions == 0);
    let frame = Frame::random(&caps("NV12", list.size.0, list.size.1), &mut rng);
    let inputs = resident_copies(&frame, rotation(frame.bytes.len()).max(2 * list.frames));
    let (side, fit, fit_name) = if is_whole { (640, Fit::Contain, "contain") } else { (224, Fit::Stretch, "stretch") };
    let output = caps("RGBP_F32LE", side, side);
    let mut converter =
        Converter::new(&output, &ConverterSettings { method: list.method.0, fit, ..Default::default() }).unwrap();

    let (mut samples, mut held, mut crops) = (inputs.iter().cycle(), VecDeque::new(), vec![Crop::default()]);
    let round = |_| {
        let start = Instant::now();
        for _ in 0..calls {
            if !is_whole {
                crops = (0..list.regions).map(|_| random_region(list.size, &mut rng)).collect();
            }
            let frames = samples.by_ref().take(list.frames).map(|sample| gstgpuvision::Frame { sample, crops: &crops });
            held.push_front(converter.convert(&frames.collect::<Vec<_>>()).unwrap());
            held.truncate(4);
        }
        start.elapsed().as_secs_f64() * 1e6 / (calls * list.frames) as f64
    };
    // The first round fills the device's queue, after which calls keep the device's pace.
    let time = median((0..6).map(round).collect::<Vec<_>>().split_off(1));

    let mut made = Frame::blank(&output);
    held[0].copy_to_slice(0, &mut made.bytes).unwrap();
    let crop = [crops[0].left, crops[0].right, crops[0].top, crops[0].bottom].map(|side| side as usize);
    let scaling = Scaling { method: list.method.1, fit: fit_name, crop, ..Scaling::default() };
    assert_scaled(&made.picture(), &scaling.apply(&frame, &made, 0..side), &made, "the first output");
    time
}

pub fn resident(session: &mut Session) {
    let mut rows = Vec::new();
    for (size, frames, regions) in [(HD, 1, 32), (HD, 8, 32), (HD, 14, 0), (UHD, 14, 0)] {
        let what = if regions > 0 {
            format!("{regions} new regions to 224x224, {frames} a call")
        } else {
            format!("{frames} frames to 640x640")
        };
        let job = format!("NV12 {}x{}, {what}", size.0, size.1);
        if session.wants(&job) {
            let times = [(Method::Bilinear, "bilinear"), (Method::Bilinear2, "bilinear2")].map(|method| {
                Some(time(&List { size, frames, regions, method }, if session.is_cpu() { 8 } else { 96 }))
            });
            rows.push(Row { job, cells: times.into(), ratio: None });
        }
    }
    session.report.table("Lists to planar floats, resident", &["bilinear", "bilinear2", ""], rows);
}
