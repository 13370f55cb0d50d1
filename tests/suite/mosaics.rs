//! Bayer mosaics.

use crate::conversions::converter;
use crate::rig::{Running, seeded, share_of};
use crate::scaling::scaler;
use crate::support::picture::{Grid, Picture, assert_close};

/// The caps and buffer of a mosaic whose format has this many bits.
fn mosaic(format: &str, bits: u32, samples: &Grid) -> (gst::Caps, gst::Buffer) {
    let (width, height) = (samples.width, samples.height);
    let mut bytes = Vec::new();
    for (x, y) in (0..height).flat_map(|y| (0..width.next_multiple_of(4)).map(move |x| (x, y))) {
        let sample = if x < width { samples.at(x, y) as u16 } else { 0xff };
        let pair = if format.ends_with("be") { sample.to_be_bytes() } else { sample.to_le_bytes() };
        bytes.extend(&pair[..bits.div_ceil(8) as usize]);
    }
    let caps = format!("video/x-bayer,format={format},width={width},height={height},framerate=30/1");
    (caps.parse().unwrap(), gst::Buffer::from_mut_slice(bytes))
}

/// By the filters of Malvar, He and Cutler, "High-quality linear interpolation for demosaicing" (2004).
fn demosaiced(format: &str, samples: &Grid, malvar: bool) -> Picture {
    let colour_at = |x: usize, y: usize| "rgb".find(format.as_bytes()[y % 2 * 2 + x % 2] as char).unwrap();
    let mirrored = |at: i32, size: usize| {
        let period = (2 * size as i32 - 2).max(1);
        at.rem_euclid(period).min((-at).rem_euclid(period)) as usize
    };
    let value = |channel, x: usize, y: usize| {
        let at = |dx, dy| samples.at(mirrored(x as i32 + dx, samples.width), mirrored(y as i32 + dy, samples.height));
        let (own, corners) = (at(0, 0), at(1, 1) + at(1, -1) + at(-1, 1) + at(-1, -1));
        let [across, down, far_across, far_down] =
            [(1, 0), (0, 1), (2, 0), (0, 2)].map(|(dx, dy)| at(dx, dy) + at(-dx, -dy));
        let (mean, correction) = match colour_at(x, y) {
            here if here == channel => (own, 0.0),
            1 if colour_at(x + 1, y) == channel => (across / 2.0, 5.0 * own - corners - far_across + far_down / 2.0),
            1 => (down / 2.0, 5.0 * own - corners - far_down + far_across / 2.0),
            _ if channel == 1 => ((across + down) / 4.0, 4.0 * own - far_across - far_down),
            _ => (corners / 4.0, 6.0 * own - 1.5 * (far_across + far_down)),
        };
        if malvar { mean + correction / 8.0 } else { mean }
    };
    (0..3).map(|channel| Grid::from_fn(samples.width, samples.height, |x, y| value(channel, x, y))).collect()
}

#[test]
fn every_pattern_and_depth_matches_the_reference() {
    let mut rng = seeded(70);
    let cases = [
        ("bggr", 8, "malvar"),
        ("gbrg10le", 10, "malvar"),
        ("grbg12be", 12, "bilinear"),
        ("rggb16le", 16, "malvar"),
        ("rggb", 8, "bilinear"),
        ("grbg14be", 14, "malvar"),
    ];
    for (format, bits, method) in share_of(cases) {
        let mut rig = converter(&format!("demosaic={method}"), if bits == 8 { "BGRx" } else { "RGB48_LE" });
        for (width, height) in [(2, 2), (3, 5), (67, 9), (64, 10), (1301, 703)] {
            let samples = Grid::from_fn(width, height, |_, _| rng.u32(..1 << bits).into());
            let (caps, buffer) = mosaic(format, bits, &samples);
            let (result, top) = (rig.run_buffer(&caps, buffer), f64::from((1 << bits) - 1));
            let coded = |grid: &Grid| grid.map(|value| value.clamp(0.0, top) / top * result.spec.top(0));
            let wanted: Picture = demosaiced(format, &samples, method == "malvar").iter().map(coded).collect();
            assert_close(&result.picture(), &wanted, format, |_, _| 0.52);
        }
    }
}

#[test]
fn a_mosaic_is_decoded_before_it_is_cropped_and_scaled() {
    let mut rng = seeded(71);
    let (caps, buffer) = mosaic("gbrg", 8, &Grid::from_fn(101, 63, |_, _| rng.u8(100..150).into()));
    let rgb = converter("", "RGB_F32LE").run_buffer(&caps, buffer.clone());
    let mut rig = scaler("crop-left=3 crop-top=5 fit=stretch", "RGB,width=40,height=31");
    assert_close(&rig.run_buffer(&caps, buffer).picture(), &rig.run(&rgb).picture(), "scaled", |_, _| 1.0);
}

#[test]
fn a_camera_that_can_give_pictures_is_not_asked_for_a_mosaic() {
    for (offer, given) in [("identity", "video/x-raw"), ("video/x-bayer,format=grbg", "video/x-bayer")] {
        let pipeline = Running::start(&format!(
            "videotestsrc num-buffers=1 pattern=red ! {offer} ! gpucolorconvert name=it ! video/x-raw,format=HSV ! appsink name=sink"
        ));
        assert_eq!(pipeline.frames("sink")[0].bytes[..3], [0, 255, 255]);
        let caps = gst::prelude::PadExt::current_caps(
            &gst::prelude::ElementExt::static_pad(&pipeline.element::<gst::Element>("it"), "sink").unwrap(),
        );
        assert_eq!(caps.unwrap().structure(0).unwrap().name(), given);
    }
}
