//! Sensor levels: black, white, white balance and linear input.

use gst::prelude::*;
use gstgpuvision::hooks::{Counter, Hooks};

use crate::conversions::converter;
use crate::mosaics::mosaic;
use crate::rig::{Rig, assert_mentions, init, own_context, seeded, share_of, warnings_on};
use crate::support::frame::{Frame, caps};
use crate::support::mosaic::demosaiced;
use crate::support::picture::{Grid, Picture, assert_close};
use crate::warps::floats;

const GAINS: [f64; 3] = [1.9, 1.1, 1.6];
const BALANCE: &str = "gains=<1.9,1.1,1.6>";

fn levelled(code: f64, [black, white]: [f64; 2], gain: f64) -> f64 {
    ((code - black) / (white - black) * gain).clamp(0.0, 1.0)
}

fn srgb(light: f64) -> f64 {
    if light < 0.003_130_8 { 12.92 * light } else { 1.055 * light.powf(1.0 / 2.4) - 0.055 }
}

/// A raw frame of 12 bits, and the RGB from 0 to 1 that its levels and sRGB's curve make of it.
fn raw_frame(pattern: &str, width: usize, height: usize) -> ((gst::Caps, gst::Buffer), Picture) {
    let mut rng = seeded(300);
    let codes = Grid::from_fn(width, height, |_, _| rng.u32(200..2600).into());
    let gain_at = |x: usize, y: usize| GAINS["rgb".find(pattern.as_bytes()[y % 2 * 2 + x % 2] as char).unwrap()];
    let balanced = Grid::from_fn(width, height, |x, y| levelled(codes.at(x, y), [256.0, 4095.0], gain_at(x, y)));
    let rgb =
        demosaiced(pattern, &balanced, true).iter().map(|grid| grid.map(|light| srgb(light.clamp(0.0, 1.0)))).collect();
    (mosaic(&format!("{pattern}12le"), 12, &codes), rgb)
}

#[test]
fn bayer_is_balanced_before_it_is_demosaiced_and_gets_its_curve_after() {
    for (pattern, width, height) in share_of([("rggb", 67, 9), ("gbrg", 63, 10)]) {
        let ((caps, buffer), rgb) = raw_frame(pattern, width, height);
        let made = converter(&format!("black-level=256 {BALANCE} linear-input=true"), "RGB").run_buffer(&caps, buffer);
        let wanted: Picture = rgb.iter().map(|grid| grid.map(|value| 255.0 * value)).collect();
        assert_close(&made.picture(), &wanted, pattern, |_, _| 0.55);
    }
}

#[test]
fn grey_and_rgb_follow_the_formula_in_their_own_codes() {
    let mut rng = seeded(301);
    let cases = [
        ("GRAY16_LE,colorimetry=2:4:7:1", "GRAY8", [7000.0, 50000.0]),
        ("RGBA", "BGRA", [16.0, 0.0]),
        ("GRAY_F32LE", "GRAY_F32LE", [-0.25, 1.5]),
    ];
    for (from, to, [black, white]) in share_of(cases) {
        let frame = Frame::random(&caps(from, 37, 9), &mut rng);
        let made = converter(&format!("black-level={black} white-level={white} {BALANCE}"), to).run(&frame);
        let (mut wanted, white) = (frame.picture(), if white == 0.0 { 255.0 } else { white });
        let gains = if wanted.len() == 1 { &GAINS[1..2] } else { &GAINS };
        for (grid, &gain) in wanted.iter_mut().zip(gains) {
            *grid = grid.map(|code| made.spec.top(0) * levelled(code, [black, white], gain));
        }
        assert_close(&made.picture(), &wanted, from, |_, _| if made.spec.float { 1e-6 } else { 0.51 });
    }
}

#[test]
fn levels_come_before_any_resizing_or_warp() {
    let (bayer, demosaiced) = raw_frame("grbg", 48, 40);
    let grey = Frame::random(&caps("GRAY16_LE", 48, 40), &mut seeded(302));
    let stretched = grey.picture()[0].map(|code| srgb(levelled(code, [256.0, 65535.0], GAINS[1])));
    let (bayer, grey) = (
        (bayer, floats("RGBP_F32LE", &demosaiced)),
        ((grey.caps.clone(), grey.buffer()), floats("GRAY_F32LE", &[stretched])),
    );
    let cases = [
        ("gpuwarp roll=20", &bayer),
        ("gpuconvertscale", &grey),
        ("gpuwarp roll=20", &grey),
        ("gpuregioncrop regions=tiles", &grey),
    ];
    for (element, ((caps, buffer), after_levels)) in share_of(cases) {
        let rig = |levels| {
            Rig::new(&format!("{element} {levels} ! capsfilter caps=video/x-raw,format=RGB,width=20,height=16"))
        };
        let made = rig(format!("black-level=256 {BALANCE} linear-input=true")).run_buffer(caps, buffer.clone());
        assert_close(&made.picture(), &rig(String::new()).run(after_levels).picture(), element, |_, _| 1.0);
    }
}

#[test]
fn levels_change_on_every_frame_and_build_no_program() {
    let (device, frame) = (own_context("own-levels"), Frame::random(&caps("RGBA", 37, 9), &mut seeded(303)));
    let mut rig = Rig::new(&format!(
        "gpucolorconvert name=it device=\"{device}\" black-level=0 ! capsfilter caps=video/x-raw,format=BGRA"
    ));
    assert_eq!(rig.run(&frame).picture(), frame.picture());
    let builds = Hooks::of(&device).read(Counter::Builds);
    for step in 0..20 {
        rig.element("it").set_properties(&[("black-level", &f64::from(step)), ("linear-input", &(step % 2 == 1))]);
        let curve = if step % 2 == 1 { srgb } else { |value| value };
        let wanted = frame.picture()[1].map(|code| 255.0 * curve(levelled(code, [step.into(), 255.0], 1.0)));
        assert_close(&rig.run(&frame).picture()[1..2], &[wanted], "green", |_, _| 0.51);
    }
    assert_eq!(Hooks::of(&device).read(Counter::Builds), builds);

    let last_valid = rig.run(&frame).bytes;
    rig.element("it").set_property("white-level", 10.0);
    assert_eq!(rig.run(&frame).bytes, last_valid);
    assert_mentions(&warnings_on(&rig.bus).concat(), &["19", "10", "last valid"]);
}

#[test]
fn linear_bayer_stays_linear_in_a_linear_output_whatever_its_label() {
    init();
    let (mut caps, buffer) = mosaic("rggb", 8, &Grid::from_fn(16, 8, |_, _| 51.0));
    caps.make_mut().set("colorimetry", "1:1:5:1");
    let mut rig = crate::warps::warper("linear-input=true", "RGB_F32LE,colorimetry=1:1:1:1");
    let wanted = vec![Grid::from_fn(16, 8, |_, _| 0.2); 3];
    assert_close(&rig.run_buffer(&caps, buffer).picture(), &wanted, "light", |_, _| 1e-3);
}

#[test]
fn levels_that_cannot_apply_are_reported() {
    init();
    let [rgba, yuv] = ["RGBA", "I420"].map(|format| Frame::blank(&caps(format, 16, 8)));
    let cases =
        [("black-level=255", "white level of 255"), ("gains=<1,2>", "one value or three"), ("gains=<1,nan,1>", "NaN")];
    for (properties, words) in cases {
        assert_mentions(&converter(properties, "BGRA").refusal(&rgba.caps, rgba.buffer()), &[words]);
    }
    let mut rig = converter("black-level=16", "I420");
    assert_eq!(rig.run(&yuv).bytes, yuv.bytes);
    assert_mentions(&warnings_on(&rig.bus).concat(), &["Sensor levels", "I420"]);
}
