//! Transfer functions, primaries, tone mapping, Lab and Luv.

use gst::prelude::*;

use crate::conversions::converter;
use crate::rig::{Rig, Running, init, negotiated_by, seeded, share_of};
use crate::scaling::resizer;
use crate::support::frame::{Frame, caps};
use crate::support::light::{BT709, BT2020, Curve, DISPLAY_P3, Rgb, Space, convert, lab_and_luv, pq_code};

fn floats(format: &str, pixels: &[Rgb]) -> Frame {
    let row = || pixels.as_flattened().iter().flat_map(|&value| (value as f32).to_le_bytes()).collect();
    Frame::from_rows(&caps(format, pixels.len(), 1), |_, _| row())
}

pub fn pixels(frame: &Frame) -> Vec<Rgb> {
    let picture = frame.picture();
    (0..picture[0].values.len()).map(|index| [0, 1, 2].map(|channel| picture[channel].values[index])).collect()
}

#[track_caller]
pub fn assert_within(got: Rgb, wanted: Rgb, tolerance: f64) {
    assert!((0..3).all(|c| (got[c] - wanted[c]).abs() <= tolerance), "{got:?} is not {wanted:?}");
}

/// Ten-bit greys, a column each.
pub fn greys(fields: &str, codes: &[u16]) -> Frame {
    let luma: Vec<u8> = codes.iter().flat_map(|code| code.to_le_bytes()).collect();
    Frame::from_rows(&caps(&format!("I420_10LE,{fields}"), codes.len(), 2), |plane, _| {
        if plane == 0 { luma.clone() } else { vec![0, 2] }
    })
}

#[track_caller]
fn assert_greys(rig: &mut Rig, frame: &Frame, wanted: [u8; 4]) {
    pixels(&rig.run(frame))
        .into_iter()
        .zip(wanted)
        .for_each(|(got, wanted)| assert_within(got, [wanted.into(); 3], 1.0));
}

#[test]
fn hdr_greys_come_out_right_and_follow_the_peak() {
    let pq = |fields| greys(&format!("colorimetry=bt2100-pq{fields}"), &[377, 509, 573, 723]);
    let display = ",mastering-display-info=(string)35400:14600:8500:39850:6550:2300:15635:16450:40000000:50";
    let (usual, bright) = ([89, 186, 229, 255], [89, 174, 208, 250]);
    for mut rig in [converter("", "RGB"), resizer("crop-top=1", "RGB,width=4,height=1")] {
        assert_greys(&mut rig, &pq(""), usual);
        assert_greys(&mut rig, &pq(",content-light-level=(string)4000:400"), bright);
        assert_eq!(rig.output_caps().structure(0).unwrap().get("colorimetry"), Ok("sRGB"));
        assert!(!rig.output_caps().to_string().contains("light-level"));
        assert_greys(&mut rig, &pq(",content-light-level=(string)0:0"), usual);
        assert_greys(&mut rig, &pq(display), bright);
        assert_greys(&mut rig, &greys("colorimetry=bt2100-hlg", &[283, 502, 721, 940]), [61, 137, 229, 255]);
    }
    let mut rig = converter("name=it", "RGB");
    assert_greys(&mut rig, &pq(""), usual);
    rig.element("it").set_property("source-peak", 4000.0);
    assert_greys(&mut rig, &pq(""), bright);
    assert_greys(&mut converter("tone-map=clip", "RGB"), &pq(""), [89, 186, 255, 255]);
    assert_greys(&mut converter("gamma-mode=none primaries-mode=none", "RGB"), &pq(""), [91, 130, 148, 192]);
}

#[test]
fn wide_colours_keep_their_hue() {
    let frame = floats(
        "RGB_F32LE,colorimetry=1:1:14:7",
        &[[60.0, 30.0, 10.0], [100.0, 0.0, 0.0]].map(|nits| nits.map(pq_code)),
    );
    let got = pixels(&converter("", "RGB").run(&frame));
    assert_within(got[0], [170.0, 101.0, 52.0], 1.0);
    assert_within(got[1], [199.0, 0.0, 52.0], 1.0);
}

#[test]
fn every_direction_matches_the_reference() {
    let mut rng = seeded(60);
    let mut codes: Vec<Rgb> = (0..2000).map(|_| [0; 3].map(|_| rng.f32().into())).collect();
    codes.extend((0..=100).map(|step| [f64::from(step as f32 / 100.0); 3]));
    for odd in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.5, 3.0, 1e-40, 0.0, 1.0] {
        codes.extend([[odd; 3], [odd, 0.25, 0.5], [0.0, odd, 0.0]]);
    }
    let spaces = [
        Space(Curve::Pq, BT2020),
        Space(Curve::Hlg, BT2020),
        Space(Curve::Linear, BT709),
        Space(Curve::Video, BT2020),
        Space(Curve::Srgb, DISPLAY_P3),
    ];
    let pairs = spaces.into_iter().flat_map(|from| spaces.map(|to| (from, to))).filter(|(from, to)| from != to);
    for (from, to) in share_of(pairs.chain([(spaces[0], Space(Curve::Video, BT709))])) {
        let frame = floats(&format!("RGB_F32LE,colorimetry={}", from.colorimetry()), &codes);
        let result = converter("", &format!("RGB_F32LE,colorimetry={}", to.colorimetry())).run(&frame);
        for (&code, got) in codes.iter().zip(pixels(&result)) {
            // Curves are so steep at black that a matrix's last digit shows in a channel that cancels out.
            let [low, high] = [-3e-6, 3e-6].map(|nudge| convert(code, from, to, 1000.0, nudge));
            let slack = 1e-3 * high.into_iter().fold(1.0, f64::max);
            let is_right =
                (0..3).all(|c| (low[c].min(high[c]) - slack..=high[c].max(low[c]) + slack).contains(&got[c]));
            assert!(is_right, "{code:?} gives {got:?}, not {high:?}\n{}\n{}", frame.caps, result.caps);
        }
    }
}

#[test]
fn hdr_yuv_is_right_in_one_pass_whatever_its_codes() {
    let mut rng = seeded(61);
    for (name, curve) in [("bt2100-pq", Curve::Pq), ("bt2100-hlg", Curve::Hlg)] {
        let frame = Frame::random(&caps(&format!("P010_10LE,colorimetry={name}"), 70, 22), &mut rng);
        let as_coded = format!("RGB_F32LE,colorimetry={}", Space(curve, BT2020).colorimetry());
        let decoded = pixels(&converter("", &as_coded).run(&frame));
        let shown = |&code| convert(code, Space(curve, BT2020), Space(Curve::Video, BT709), 1000.0, 0.0);
        let mut sdr = floats("RGB_F32LE,colorimetry=1:1:5:1", &decoded.iter().map(shown).collect::<Vec<_>>());
        sdr = Frame { bytes: sdr.bytes, ..Frame::blank(&caps("RGB_F32LE,colorimetry=1:1:5:1", 70, 22)) };
        let result = converter("", "NV12,colorimetry=bt709").run(&frame);
        let wanted = crate::support::colour::convert(&sdr.picture(), &sdr, &result, Default::default());
        crate::support::picture::assert_close(&result.picture(), &wanted, name, |_, _| 1.0);
    }
}

#[test]
fn open_colorimetry_keeps_hdr_only_where_it_fits() {
    init();
    let cases = [
        ("P010_10LE,colorimetry=bt2100-pq", "I420_10LE", "bt2100-pq"),
        ("P010_10LE,colorimetry=bt2100-pq", "RGB48_LE", "1:1:14:7"),
        ("P010_10LE,colorimetry=bt2100-hlg", "NV12", "bt709"),
        ("NV12,colorimetry=bt2100-hlg", "I420", "bt709"),
        ("NV12,colorimetry=bt2100-hlg", "{I420,I420_10LE}", "bt2100-hlg"),
        ("NV12,colorimetry=bt2100-hlg", "BGRx", "sRGB"),
        ("NV12,colorimetry=bt2020", "RGB", "1:1:11:1"),
        ("NV12,colorimetry=bt601", "RGB", "1:1:16:4"),
    ];
    for (from, to, wanted) in cases {
        let chosen = negotiated_by(
            "gpucolorconvert",
            &caps(from, 1920, 1080),
            &format!("video/x-raw,format={to}").parse().unwrap(),
        );
        assert_eq!(chosen.get("colorimetry"), Ok(wanted), "{from} to {to}");
    }
}

#[test]
fn an_encoder_of_eight_bits_gets_sdr() {
    let pipeline = Running::start(
        "videotestsrc num-buffers=1 pattern=white ! video/x-raw,format=P010_10LE,colorimetry=bt2100-hlg,width=64,height=48 \
         ! gpucolorconvert ! openh264enc ! h264parse ! openh264dec ! appsink name=sink",
    );
    let frame = &pipeline.frames("sink")[0];
    assert!(!frame.caps.to_string().contains("2100") && frame.bytes[0].abs_diff(235) <= 1, "{}", frame.caps);
}

#[test]
fn remapping_is_videoconverts() {
    let mut rng = seeded(62);
    let mut frame = Frame::random(&caps("RGBA64_LE,colorimetry=1:1:5:7", 40, 8), &mut rng);
    // GStreamer works out light in 16 bits, which is coarse near black.
    frame.bytes.iter_mut().skip(1).step_by(2).for_each(|high| *high = 128 + *high % 32);
    for modes in [
        "gamma-mode=remap primaries-mode=none",
        "gamma-mode=remap primaries-mode=fast",
        "gamma-mode=none primaries-mode=fast",
    ] {
        let run = |name| {
            Rig::new(&format!(
                "{name} {modes} dither=none ! capsfilter caps=\"video/x-raw,format=RGBA64_LE,colorimetry=1:1:4:1\""
            ))
            .run(&frame)
        };
        crate::support::picture::assert_close(
            &run("gpucolorconvert").picture(),
            &run("videoconvert").picture(),
            modes,
            |_, _| 600.0,
        );
    }
}

#[test]
fn lab_and_luv_match_the_reference_and_come_back() {
    let mut frame = Frame::random(&caps("RGBA", 203, 9), &mut seeded(63));
    frame.bytes[..12].copy_from_slice(&[255, 0, 0, 9, 0, 0, 0, 9, 255, 255, 255, 9]);
    let as_bytes: [fn(Rgb) -> Rgb; 2] = [
        |[l, a, b]| [l * 2.55, a + 128.0, b + 128.0],
        |[l, u, v]| [l * 2.55, (u + 134.0) * 255.0 / 354.0, (v + 140.0) * 255.0 / 262.0],
    ];
    let red = [[136.0, 208.0, 195.0], [135.0, 222.0, 173.0]];
    let names = ["Lab", "LabA", "Lab_F32LE", "LabA_F32LE", "Luv", "LuvA", "Luv_F32LE", "LuvA_F32LE"];
    for name in share_of(names) {
        let (model, result) = (usize::from(name.starts_with("Luv")), converter("", name).run(&frame));
        for (rgb, got) in pixels(&frame).into_iter().zip(pixels(&result)) {
            let exact = lab_and_luv(rgb.map(|value| value / 255.0))[model];
            if result.spec.float {
                assert_within(got, exact, 0.01)
            } else {
                assert_within(got, as_bytes[model](exact), 0.52)
            }
        }
        let back = converter("", "RGBA").run(&result);
        assert_eq!(back.picture()[3] == frame.picture()[3], name.contains('A'));
        if result.spec.float {
            assert_eq!(pixels(&back), pixels(&frame));
            continue;
        }
        assert_within(pixels(&result)[0], red[model], 1.0);
        // Rounding can leave the gamut, but elsewhere the way back leads to the colour that the bytes name.
        let inside = pixels(&back)
            .into_iter()
            .zip(pixels(&result))
            .filter(|(rgb, _)| rgb.iter().all(|v| (30.0..255.0).contains(v)));
        inside.for_each(|(rgb, bytes)| {
            assert_within(as_bytes[model](lab_and_luv(rgb.map(|v| v / 255.0))[model]), bytes, 1.0)
        });
    }
}
