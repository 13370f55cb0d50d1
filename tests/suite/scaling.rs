//! `gpuconvertscale`'s pixels.

use fastrand::Rng;
use gst::prelude::*;
use gst_video::VideoCropMeta;
use gstgpuvision::SourceMap;
use gstgpuvision::hooks::{Counter, Hooks};

use crate::conversions::converter;
use crate::rig::{Rig, assert_mentions, init, own_context, seeded, share_of};
use crate::support::frame::{Frame, caps};
use crate::support::picture::{assert_close, assert_equal};
use crate::support::scale::{METHODS, ROTATIONS, Scaling, assert_scaled};

/// `to` is a format, and may go on with further fields.
pub fn resizer(properties: &str, to: &str) -> Rig {
    Rig::new(&format!(
        "gpuconvertscale name=resizer {properties} ! capsfilter name=filter caps=\"video/x-raw,format={to}\""
    ))
}

fn set(rig: &Rig, scaling: &Scaling) {
    scaling.properties().iter().for_each(|(name, value)| rig.element("resizer").set_property_from_str(name, value));
}

#[track_caller]
fn check(scaling: &Scaling, frame: &Frame, result: &Frame) {
    let what = format!("{scaling:?}\n{}\n{}\n", frame.caps, result.caps);
    assert_scaled(&result.picture(), &scaling.apply(frame, result, 0..result.height), result, &what);
}

/// Runs random sizes up to `largest`, crops, rotations, fits and methods between two formats.
pub fn check_random_scalings(from: &str, to: &str, rounds: usize, largest: usize, rng: &mut Rng) {
    let mut rig = resizer("", to);
    for _ in 0..rounds {
        let mut side = || if rng.u8(..4) == 0 { rng.usize(1..6) } else { rng.usize(1..largest) };
        let [width, height, to_width, to_height] = [side(), side().div_ceil(2), side(), side().div_ceil(2)];
        let crop =
            [width, width, height, height].map(|side| if rng.bool() { 0 } else { rng.usize(..side.div_ceil(2)) });
        let scaling = Scaling {
            method: METHODS[rng.usize(..METHODS.len())],
            fit: ["stretch", "contain", "cover"][rng.usize(..3)],
            rotation: ROTATIONS[rng.usize(..ROTATIONS.len())],
            crop,
            border: rng.u32(..),
            normalisation: to
                .starts_with("BGRP_F")
                .then(|| [[0.485, 0.456, rng.f64()], [0.229, 0.224, 0.2 + rng.f64()]]),
        };
        let filter = format!("video/x-raw,format={to},width={to_width},height={to_height},pixel-aspect-ratio=1/1");
        rig.element("filter").set_property_from_str("caps", &filter);
        set(&rig, &scaling);
        let frame = Frame::random(&caps(from, width, height), rng);
        let result = rig.run_somehow(&frame, rng);
        // With no change of geometry, the method has no say.
        if (width, height, crop, scaling.rotation) != (to_width, to_height, [0; 4], "identity") {
            check(&scaling, &frame, &result);
        }
    }
}

#[test]
fn random_scalings_match_the_reference() {
    let pairs = [
        ("NV12,chroma-site=mpeg2", "BGRP_F32LE"),
        ("RGBA", "BGRA"),
        ("NV12", "I420,chroma-site=mpeg2"),
        ("BGR", "NV12,chroma-site=cosited"),
        ("I420,colorimetry=bt709", "RGB"),
        ("YUY2,chroma-site=mpeg2,colorimetry=bt709", "UYVY,colorimetry=bt601"),
        ("GRAY8", "RGBx"),
        ("P010_10LE", "BGRP_F16LE"),
        ("A420", "AV12"),
        ("RGB_F32LE", "GRAY16_LE"),
        ("HSV", "RGB48_LE"),
        ("RGBA_F16LE", "A420"),
        ("Y444_16BE", "YUV9"),
        ("RGB16", "YCrCb"),
        ("XYZ", "RGBP"),
        ("Y41B", "GRAY_F32LE"),
    ];
    for (index, (from, to)) in share_of(pairs.into_iter().enumerate()) {
        check_random_scalings(from, to, 40, 150, &mut seeded(200 + index as u64));
    }
}

#[test]
fn extreme_ratios_and_wide_frames_are_right() {
    let mut rng = seeded(220);
    let sizes = [
        ((7680, 540), (1, 1)),
        ((3000, 700), (9, 5)),
        ((3, 2), (1301, 403)),
        ((5000, 3), (700, 40)),
        ((8, 4000), (300, 3)),
    ];
    for ((width, height), (to_width, to_height)) in sizes {
        let mut frame = Frame::random(&caps("NV12,chroma-site=mpeg2", width, height), &mut rng);
        // Noise alone averages out to grey.
        frame
            .bytes
            .iter_mut()
            .enumerate()
            .for_each(|(index, byte)| *byte = *byte / 4 + (index % width * 190 / width) as u8);
        for (method, rotation) in [("lanczos", "identity"), ("area", "90l"), ("bilinear2", "horiz")] {
            let scaling = Scaling { method, rotation, ..Scaling::default() };
            let mut rig = resizer("", &format!("BGRP_F32LE,width={to_width},height={to_height}"));
            set(&rig, &scaling);
            check(&scaling, &frame, &rig.run(&frame));
        }
    }
}

/// A table of weights for every output column would take gigabytes here.
#[test]
fn a_thin_picture_in_a_wide_border_takes_memory_in_proportion_to_its_frames() {
    let (mut rng, selector) = (seeded(226), own_context("thin"));
    for (from, size, to) in
        [("GRAY8", (4096, 2048), "20000,height=2"), ("GRAY8,pixel-aspect-ratio=1/1000", (32767, 64), "32767,height=1")]
    {
        let frame = Frame::random(&caps(from, size.0, size.1), &mut rng);
        let mut rig =
            resizer(&format!("device={selector} fit=contain"), &format!("GRAY8,width={to},pixel-aspect-ratio=1/1"));
        let made = rig.run(&frame);
        let shown: Vec<_> = made.row(0, 0).iter().filter(|&&grey| grey != 0).collect();
        assert!((1..=4).contains(&shown.len()) && shown.iter().all(|grey| (126..=129).contains(*grey)), "{shown:?}");
        assert!((Hooks::of(&selector).read(Counter::LiveBytes) as usize) < 4 * frame.bytes.len());
    }
}

/// Some drivers only compile a program at its first launch, so building it ahead is not enough.
#[test]
fn the_resize_kernel_has_already_run_when_a_zoom_ends_passthrough() {
    let (mut rng, selector) = (seeded(227), own_context("first-zoom"));
    let mut rig = resizer(&format!("device={selector}"), "NV12,width=96,height=64");
    let (frame, hooks) = (Frame::random(&caps("NV12", 96, 64), &mut rng), Hooks::of(&selector));
    assert_eq!(rig.run(&frame).bytes, frame.bytes);
    let builds = hooks.read(Counter::Builds);
    assert_eq!((hooks.read(Counter::Launches), hooks.read(Counter::UploadedBytes)), (1, 0));
    rig.element("resizer").set_property("crop-left", 10);
    assert_ne!(rig.run(&frame).bytes, frame.bytes);
    assert_eq!((hooks.read(Counter::Launches), hooks.read(Counter::Builds)), (2, builds));
}

#[test]
fn a_first_crop_builds_nothing_with_a_wide_chroma_filter_either() {
    let (mut rng, selector) = (seeded(228), own_context("wide-chroma-zoom"));
    let mut rig = resizer(&format!("device={selector} chroma-resampler=lanczos"), "NV12,width=48,height=32");
    let frame = Frame::random(&caps("RGBx", 48, 32), &mut rng);
    let (whole, builds) = (rig.run(&frame), Hooks::of(&selector).read(Counter::Builds));
    rig.element("resizer").set_property("crop-left", 10);
    assert_ne!(rig.run(&frame).bytes, whole.bytes);
    assert_eq!(Hooks::of(&selector).read(Counter::Builds), builds);
}

/// The second frame reuses the first one's memory, so rows that are not uploaded show.
#[test]
fn large_frames_are_right_in_stripes_and_a_crop_uploads_only_its_rows() {
    let (mut rng, selector) = (seeded(221), own_context("discrete+crop"));
    let caps = caps("NV12,chroma-site=mpeg2", 2048, 1400);
    for (rotation, fit, top) in [("identity", "contain", 0), ("vert", "cover", 301), ("90r", "stretch", 1000)] {
        let scaling = Scaling { method: "catrom", rotation, fit, crop: [3, 0, top, top / 4], ..Scaling::default() };
        let mut rig = resizer(&format!("device={selector}"), "RGBP_F32LE,width=400,height=900");
        set(&rig, &scaling);
        let blank = rig.pooled(&Frame::blank(&caps));
        rig.run_buffer(&caps, blank);
        let (frame, before) = (Frame::random(&caps, &mut rng), Hooks::of(&selector).read(Counter::UploadedBytes));
        let input = rig.pooled(&frame);
        check(&scaling, &frame, &rig.run_buffer(&caps, input));
        let uploaded = Hooks::of(&selector).read(Counter::UploadedBytes) - before;
        assert!(uploaded as usize <= (1400 - top - top / 4 + 2) * 3072, "{rotation}: {uploaded}");
    }
}

#[test]
fn known_rows() {
    init();
    let frame = Frame::from_rows(&caps("GRAY8", 8, 1), |_, _| vec![0, 0, 0, 240, 0, 0, 0, 120]);
    let cases = [
        ("bilinear2", [43, 47]),
        ("bilinear", [0, 0]),
        ("area", [60, 30]),
        ("catrom", [44, 48]),
        ("lanczos", [44, 52]),
    ];
    for (method, expected) in cases {
        assert_eq!(resizer(&format!("method={method}"), "GRAY8,width=2,height=1").run(&frame).row(0, 0), expected);
    }
}

#[test]
fn with_no_change_of_geometry_the_bytes_are_the_converters() {
    let mut rng = seeded(222);
    for (from, to) in [("NV12", "BGR"), ("RGBA", "BGRA")] {
        let frame = Frame::random(&caps(from, 39, 7), &mut rng);
        assert_eq!(resizer("method=spline fit=cover", to).run(&frame).bytes, converter("", to).run(&frame).bytes);
    }
}

#[test]
fn transparent_pixels_leave_no_fringe() {
    init();
    let frame = Frame::from_rows(&caps("RGBA", 64, 8), |_, _| {
        [[255, 0, 0, 255].repeat(29), [0, 255, 0, 0].repeat(35)].concat()
    });
    for method in METHODS {
        let result = resizer(&format!("method={method}"), "BGRA,width=9,height=2").run(&frame);
        assert!(result.bytes.chunks(4).all(|pixel| pixel[3] == 0 || pixel[..3] == [0, 0, 255]), "{method}");
        assert_eq!(result.row(0, 0)[32..], [0, 255, 0, 0], "{method}");
    }
}

#[test]
fn half_floats_round_to_nearest_even() {
    init();
    let values = [1.0 + 2f32.powi(-11), 1.0 + 3.0 * 2f32.powi(-11), -2.0, 65520.0, 3.0 * 2f32.powi(-25), 0.1];
    let frame = Frame::from_rows(&caps("GRAY_F32LE", 6, 1), |_, _| values.map(f32::to_le_bytes).concat());
    let halves = converter("", "GRAY_F16LE").run(&frame);
    assert_eq!(halves.bytes, [0x3c00, 0x3c02, 0xc000, 0x7c00, 0x0002, 0x2e66].map(u16::to_le_bytes).concat());
}

#[test]
fn interlaced_video_is_scaled_within_its_fields() {
    init();
    // One field is red and the other blue, and both brighten downwards along one line.
    let interlaced = caps("I420,colorimetry=bt601,interlace-mode=interleaved,field-order=top-field-first", 32, 96);
    let frame =
        Frame::from_rows(&interlaced, |plane, y| vec![[20 + 2 * y as u8, [90, 240][y % 2], [240, 110][y % 2]][plane]]);
    for (height, format) in [(32, "Y444"), (40, "NV12"), (152, "NV12")] {
        let result = resizer("fit=stretch method=bilinear", &format!("{format},width=16,height={height}")).run(&frame);
        assert_mentions(&result.caps.to_string(), &["interleaved", "top-field-first"]);
        let picture = result.picture();
        assert!(
            (0..picture[1].height)
                .all(|y| [picture[1].at(3, y), picture[2].at(3, y)] == [[90.0, 240.0], [240.0, 110.0]][y % 2])
        );
        assert!(
            (3..height - 3)
                .all(|y| (picture[0].at(3, y) - 19.0 - (y as f64 + 0.5) * 192.0 / height as f64).abs() < 0.51)
        );
    }
    let cropped = resizer("crop-top=3 crop-bottom=1", "Y444").run(&frame);
    assert_mentions(&cropped.caps.to_string(), &["bottom-field-first"]);
    assert_eq!([cropped.row(0, 0)[0], cropped.row(1, 0)[0], cropped.row(1, 1)[0]], [26, 240, 90]);

    let progressive = Frame { bytes: frame.bytes.clone(), ..Frame::blank(&caps("I420,colorimetry=bt601", 32, 96)) };
    for (properties, to) in [("video-direction=90r", "Y444"), ("", "Y444,height=20,interlace-mode=progressive")] {
        let [actual, expected] = [&frame, &progressive].map(|frame| resizer(properties, to).run(frame));
        assert!(
            !actual.interlaced && actual.bytes == expected.bytes && !actual.caps.to_string().contains("field-order")
        );
    }
}

/// A crop meta's window, from the frame that holds it.
pub fn with_crop_meta(whole: &Frame, [x, y, width, height]: [usize; 4]) -> (gst::Caps, gst::Buffer) {
    let (mut buffer, mut caps) = (whole.restrided(0, 0, false), whole.caps.clone());
    VideoCropMeta::add(buffer.make_mut(), (x as u32, y as u32, width as u32, height as u32));
    caps.make_mut().set("width", width as i32);
    caps.make_mut().set("height", height as i32);
    (caps, buffer)
}

#[test]
fn a_crop_meta_shows_that_window_of_the_whole_frames_conversion() {
    let mut rng = seeded(223);
    let pairs = [
        ("NV12", "RGBx"),
        ("UYVY,chroma-site=mpeg2", "Y444"),
        ("A420,interlace-mode=interleaved", "RGBA"),
        ("YUV9", "HSV"),
    ];
    for (from, to) in share_of(pairs) {
        let (whole, mut rig) = (Frame::random(&caps(from, 64, 48), &mut rng), converter("", to));
        let converted = rig.run(&whole).picture();
        let random = (0..12).map(|_| [rng.usize(..30), rng.usize(..20), rng.usize(1..35), rng.usize(2..29)]);
        for window @ [x, y, width, height] in random.chain([[5, 3, 40, 30], [0, 0, 63, 47]]) {
            let (caps, buffer) = with_crop_meta(&whole, window);
            let expected: Vec<_> = converted.iter().map(|grid| grid.part(x..x + width, y..y + height)).collect();
            assert_equal(&rig.run_buffer(&caps, buffer).picture(), &expected, &format!("{from} {window:?}"));
        }
    }
}

#[test]
fn subsampled_output_of_an_odd_crop_has_its_chroma_in_place() {
    init();
    // Chroma sample i lies at pixel 2 i + ½, and has the value of a ramp there.
    let ramps = |x: f64, y: f64| [4.0 * x + 2.0, 4.0 * y + 2.0];
    let whole = Frame::from_rows(&caps("I420,chroma-site=jpeg", 60, 48), |plane, y| {
        (0..60).map(|x| ramps(2.0 * f64::from(x) + 0.5, 2.0 * y as f64 + 0.5)[plane / 2] as u8).collect()
    });
    let elements = [
        ("gpucolorconvert ! capsfilter caps=video/x-raw,format=NV12", 2.0, 0.5),
        ("gpupyrdown", 4.0, 0.5),
        ("gpuconvertscale crop-left=2", 2.0, 0.5),
    ];
    for (elements, step, site) in elements {
        let (caps, buffer) = with_crop_meta(&whole, [5, 3, 40, 30]);
        let (picture, left) = (
            Rig::new(elements).run_buffer(&caps, buffer).picture(),
            if elements.contains("crop-left") { 7.0 } else { 5.0 },
        );
        let expected = [0, 1].map(|c| {
            crate::support::picture::Grid::from_fn(5, 5, |x, y| {
                ramps(left + step * (x + 1) as f64 + site, 3.0 + step * (y + 1) as f64 + site)[c]
            })
        });
        assert_close(&[1, 2].map(|c| picture[c].part(1..6, 1..6)), &expected, elements, |_, _| 0.0);
    }
}

#[test]
fn a_zoom_takes_effect_on_each_frame_and_builds_nothing() {
    let (mut rng, selector) = (seeded(224), own_context("zoom"));
    for to in ["NV12,width=96,height=64", "RGBP_F32LE,width=40,height=40"] {
        let mut rig = resizer(&format!("device={selector} fit=contain"), to);
        let frame = Frame::random(&caps("NV12", 96, 64), &mut rng);
        rig.run(&frame);
        let (builds, events) = (Hooks::of(&selector).read(Counter::Builds), rig.harness.events_received());
        for step in 1..24 {
            let scaling = Scaling { fit: "contain", crop: [step, 2 * step, step / 2, step], ..Scaling::default() };
            set(&rig, &scaling);
            let output = rig.pass(&frame.caps, frame.buffer());
            let result = Frame::from_buffer(&rig.output_caps(), &output);
            check(&scaling, &frame, &result);
            let ((x, y), exact) =
                (SourceMap::of(&output).unwrap().apply(7.0, 9.0), scaling.source(&frame, &result, [7.0, 9.0]));
            assert!((x - exact[0]).hypot(y - exact[1]) < 1e-9);
        }
        assert_eq!(Hooks::of(&selector).read(Counter::Builds), builds);
        // Leaving passthrough may spell the caps out once.
        assert!(rig.harness.events_received() <= events + 1);
    }
}

#[test]
fn bad_settings_get_one_error_with_the_numbers() {
    init();
    let frame = Frame::blank(&caps("GRAY8", 64, 48));
    let cases: [(_, _, &[&str]); 5] = [
        ("crop-left=40 crop-right=24", "GRAY8", &["40 left", "24 right", "64x48"]),
        ("crop-top=2147483647 crop-bottom=2147483647", "GRAY8,width=8,height=8", &["2147483647 top", "64x48"]),
        ("std=\"<1,0,1>\"", "RGB_F32LE", &["std cannot be 0", "[1.0, 0.0, 1.0]"]),
        ("mean=\"<1,2>\"", "RGB_F32LE", &["mean", "[1.0, 2.0]"]),
        ("", "GRAY8,width=32769,height=4", &["32769x4", "32768"]),
    ];
    for (properties, to, words) in cases {
        assert_mentions(&resizer(properties, to).refusal(&frame.caps, frame.buffer()), words);
    }
}
