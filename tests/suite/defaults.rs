//! What users get when they set nothing, from HDR clips, depth cameras and partly labelled video.

use gst::prelude::*;

use crate::conversions::converter;
use crate::light::{assert_within, greys, pixels};
use crate::rig::{Rig, Running, init, negotiated_by, seeded};
use crate::scaling::resizer;
use crate::support::frame::{Frame, caps};

/// The PQ codes of 100, 203, 300 and 500 nits, and what BT.2390 makes of them from a peak of 1,000.
const PQ_GREYS: [u16; 4] = [509, 573, 609, 657];
const SHOWN_GREYS: [f64; 4] = [186.0, 229.0, 243.0, 253.0];

#[track_caller]
fn assert_shown(frame: &Frame) {
    let scale = 255.0 / frame.spec.top(0);
    for (got, wanted) in pixels(frame).into_iter().zip(SHOWN_GREYS) {
        assert_within(got.map(|value| value * scale), [wanted; 3], 1.0);
    }
}

#[test]
fn tensors_and_lab_from_hdr_are_sdr() {
    let frame = greys("colorimetry=bt2100-pq", &PQ_GREYS);
    for format in ["RGBP_F32LE", "RGB_F16LE"] {
        assert_shown(&converter("", format).run(&frame));
        assert_shown(&resizer("crop-top=1", &format!("{format},width=4,height=1")).run(&frame));
    }
    let as_pq = converter("", "RGB_F32LE,colorimetry=1:1:14:7").run(&frame);
    assert_within(pixels(&as_pq)[1], [0.581; 3], 0.001);
    for source in [&frame, &as_pq] {
        assert_within(pixels(&converter("", "Lab_F32LE").run(source))[1], [91.0, 0.0, 0.0], 0.5);
    }
    let wide = negotiated_by("gpucolorconvert", &caps("NV12,colorimetry=bt2020", 8, 8), &caps("RGB_F32LE", 8, 8));
    assert_eq!(wide.get("colorimetry"), Ok("1:1:11:1"));
}

#[test]
fn an_8_bit_sink_behind_videoconvert_gets_sdr() {
    let frame = greys("colorimetry=bt2100-pq", &PQ_GREYS);
    for element in ["gpucolorconvert", "gpuconvertscale"] {
        assert_shown(
            &Rig::new(&format!("{element} ! videoconvert ! capsfilter caps=video/x-raw,format=BGRx")).run(&frame),
        );
        let deep =
            Rig::new(&format!("{element} ! capsfilter caps=\"video/x-raw,format={{I420,I420_10LE}}\"")).run(&frame);
        assert_eq!(deep.caps, frame.caps);
    }
}

#[test]
fn playbin_shows_an_hdr_clip_tone_mapped() {
    let frame = greys("colorimetry=bt2100-pq", &PQ_GREYS);
    let player = Running::prepare("playbin uri=appsrc:// flags=video");
    let sink = gst_app::AppSink::builder().sync(false).caps(&"video/x-raw,format=BGRx".parse().unwrap()).build();
    player.0.set_property("video-sink", &sink);
    player.0.set_property("video-filter", gst::ElementFactory::make("gpucolorconvert").build().unwrap());
    let sample = gst::Sample::builder().caps(&frame.caps).buffer(&frame.buffer()).build();
    player.0.connect("source-setup", false, move |arguments| {
        let source = arguments[1].get::<gst_app::AppSrc>().unwrap();
        source.set_format(gst::Format::Time);
        source.push_sample(&sample).unwrap();
        source.end_of_stream().unwrap();
        None
    });
    player.play();
    assert_shown(&Frame::from_sample(&sink.try_pull_sample(gst::ClockTime::from_seconds(240)).unwrap()));
}

#[test]
fn tone_mapped_yuv_has_the_bt709_matrix_at_any_size() {
    init();
    for height in [240, 2160] {
        let [from, to] = ["P010_10LE,colorimetry=bt2100-pq", "NV12"].map(|format| caps(format, 64, height));
        assert_eq!(negotiated_by("gpucolorconvert", &from, &to).get("colorimetry"), Ok("bt709"));
    }
}

#[test]
fn implausible_peaks_count_as_absent() {
    let dim_display = "mastering-display-info=(string)35400:14600:8500:39850:6550:2300:15635:16450:1000:1";
    for fields in [dim_display, "content-light-level=(string)65535:0", "content-light-level=(string)4:1"] {
        assert_shown(&converter("", "RGB").run(&greys(&format!("colorimetry=bt2100-pq,{fields}"), &PQ_GREYS)));
    }
}

#[test]
fn a_depth_cameras_values_do_not_move() {
    init();
    let depths = [500u16, 1000, 8000, 65535];
    let frame =
        Frame::from_rows(&caps("GRAY16_LE,colorimetry=2:4:7:1", 8, 8), |_, y| depths[y / 2].to_le_bytes().into());
    let elements = [
        ("gpuconvertscale method=area", "GRAY16_LE,width=4,height=4"),
        ("gpuconvertscale video-direction=horiz", "GRAY16_LE"),
        ("gpucolorconvert", "GRAY16_BE"),
        ("gpucolorconvert", "GRAY_F32LE"),
        ("gpuconvertscale method=area", "GRAY_F32LE,width=4,height=4"),
    ];
    for (element, to) in elements {
        let result = Rig::new(&format!("{element} ! capsfilter caps=video/x-raw,format={to}")).run(&frame);
        let column = (0..4).map(|i| result.picture()[0].at(1, i * result.height / 4) * 65535.0 / result.spec.top(0));
        assert!(column.zip(depths).all(|(got, depth)| (got - f64::from(depth)).abs() < 0.02), "{element} to {to}");
    }
    assert_eq!(converter("", "GRAY16_LE,colorimetry=1:4:7:1").run(&frame).picture()[0].at(0, 0), 0.0);
}

#[test]
fn each_field_of_a_colorimetry_counts_on_its_own() {
    init();
    let lumas = [8, 16, 64, 235];
    let frame = Frame::from_rows(&caps("I420,colorimetry=1:0:0:0", 16, 16), |plane, y| match plane {
        0 => vec![lumas[y / 4]],
        _ => vec![128],
    });
    for elements in ["gpucolorconvert", "gpuconvertscale video-direction=horiz", "gpupyrup ! gpucolorconvert"] {
        let result = Rig::new(&format!("{elements} ! capsfilter caps=video/x-raw,format=RGB")).run(&frame);
        assert_eq!([0, 1, 2, 3].map(|i| result.row(0, (8 * i + 3) * result.height / 32)[0]), lumas, "{elements}");
    }
    assert_shown(&converter("", "RGB").run(&greys("colorimetry=2:0:14:7", &PQ_GREYS)));
}

#[test]
fn colour_is_weighted_by_alpha_only_if_the_output_keeps_it() {
    init();
    let frame =
        Frame::from_rows(&caps("RGBA", 64, 8), |_, _| [vec![0, 0, 0, 255], [255, 255, 255, 0].repeat(7)].concat());
    let red = |properties, to| {
        resizer(&format!("method=area {properties}"), &format!("{to},width=8,height=1")).run(&frame).bytes[0]
    };
    assert_eq!([red("", "RGB"), red("alpha-mode=set alpha-value=0.9", "RGBA"), red("", "RGBA")], [223, 223, 0]);
}

#[test]
fn alpha_and_quantization_apply_between_equal_caps() {
    let mut rng = seeded(400);
    let (frame, opaque) =
        (Frame::random(&caps("RGBA", 16, 4), &mut rng), Frame::random(&caps("I420", 16, 4), &mut rng));
    for element in ["gpucolorconvert", "gpuconvertscale"] {
        let half = format!("{element} alpha-mode=set alpha-value=0.5");
        assert!(Rig::new(&half).run(&frame).picture()[3].values.iter().all(|&alpha| alpha == 128.0));
        let coarse = Rig::new(&format!("{element} dither-quantization=16")).run(&frame);
        assert!(coarse.picture()[0].values.iter().all(|&red| red % 16.0 == 0.0 || red == 255.0));
        let buffer = opaque.buffer();
        assert_eq!(Rig::new(&half).pass(&opaque.caps, buffer.clone()).as_ptr(), buffer.as_ptr());
    }
}

#[test]
fn a_coarse_dither_keeps_the_brightest_greys() {
    init();
    for level in [255, 250, 241] {
        let frame = Frame::from_rows(&caps("GRAY8", 64, 64), |_, _| vec![level]);
        let values = converter("dither=bayer dither-quantization=16", "GRAY8").run(&frame).picture().remove(0).values;
        assert!((values.iter().sum::<f64>() / 4096.0 - f64::from(level)).abs() < 0.1, "{level}");
    }
}

#[test]
fn a_border_matches_the_same_grey_in_the_picture() {
    init();
    for (colorimetry, properties) in [("sRGB", ""), ("1:1:5:1", ""), ("sRGB", "gamma-mode=remap")] {
        let frame = Frame::from_rows(&caps(&format!("RGB,colorimetry={colorimetry}"), 8, 4), |_, _| vec![114]);
        let properties = format!("fit=contain border-color=0xff727272 {properties}");
        let linear = pixels(&resizer(&properties, "RGB_F32LE,colorimetry=1:1:1:1,width=8,height=8").run(&frame));
        assert!(linear[0][0] < 0.2);
        assert_within(linear[0], linear[4 * 8], 1e-5);
    }
}

#[test]
fn sharpening_is_as_strong_as_videoconvertscales_and_stays_sane() {
    let mut rng = seeded(401);
    let mut frame = Frame::blank(&caps("GRAY8", 64, 64));
    frame.bytes.fill_with(|| rng.u8(100..=155));
    let spread = |element: &str, sharpen: f64, width: u32| {
        let description =
            format!("{element} method=lanczos sharpen={sharpen} ! capsfilter caps=video/x-raw,width={width},height=64");
        let bytes = Rig::new(&description).run(&frame).bytes;
        f64::from(bytes.iter().max().unwrap() - bytes.iter().min().unwrap())
    };
    let (ours, theirs) = (spread("gpuconvertscale", 0.25, 20), spread("videoconvertscale", 0.25, 20));
    assert!((ours / theirs - 1.0).abs() < 0.2, "{ours} against {theirs}");
    for width in [20, 96] {
        let spreads = [0.0, 0.25, 0.4, 0.6, 1.0].map(|sharpen| spread("gpuconvertscale", sharpen, width));
        assert!(spreads.is_sorted() && spreads[4] < 3.0 * spreads[0], "{spreads:?}");
    }
}

#[test]
fn an_open_side_suits_the_subsampling() {
    init();
    let cases = [
        ("fit=contain", (1280, 720), "I420,width=720", (720, 406)),
        ("fit=cover", (1920, 1080), "NV12,height=100", (178, 100)),
        ("fit=stretch", (1000, 562), "Y41B,height=100", (176, 100)),
        ("fit=contain", (1280, 720), "I420,width=720,height=[1,405]", (720, 404)),
        ("fit=contain", (1280, 720), "I420,width=721,height=405", (721, 405)),
        ("fit=contain", (1280, 720), "RGB,width=720", (720, 405)),
    ];
    for (fit, (width, height), offer, size) in cases {
        let offer = format!("video/x-raw,format={offer}").parse().unwrap();
        let chosen = negotiated_by(&format!("gpuconvertscale {fit}"), &caps("I420", width, height), &offer);
        assert_eq!((chosen.get("width"), chosen.get("height")), (Ok(size.0), Ok(size.1)), "{offer}");
    }
}
