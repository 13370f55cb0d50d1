//! The converters in the place of `videoconvert` and `videoconvertscale`.

use gst::prelude::*;
use gst_video::prelude::*;

use crate::conversions::{check, converter};
use crate::rig::{Rig, assert_mentions, init, seeded, share_of, template_formats};
use crate::scaling::resizer;
use crate::support::frame::{Frame, caps};
use crate::support::picture::{Grid, assert_close, assert_equal};
use crate::support::spec::Spec;

/// Our result and videoconvert's.
fn both(properties: &str, to: &str, frame: &Frame) -> [Frame; 2] {
    ["gpucolorconvert", "videoconvert"].map(|name| {
        let mut rig =
            Rig::new(&format!("{name} dither=none {properties} ! capsfilter caps=\"video/x-raw,format={to}\""));
        let output = rig.pass(&frame.caps, frame.buffer());
        Frame::from_buffer(&rig.output_caps(), &output)
    })
}

#[test]
fn no_format_property_or_nick_is_missing() {
    init();
    for (ours, theirs) in [("gpucolorconvert", "videoconvert"), ("gpuconvertscale", "videoconvertscale")] {
        for pad in ["sink", "src"] {
            let known = template_formats(ours, pad);
            template_formats(theirs, pad).iter().for_each(|format| assert!(known.contains(format), "{format}"));
        }
        let [ours, theirs] = [ours, theirs].map(|name| gst::ElementFactory::make(name).build().unwrap());
        for wanted in theirs.list_properties() {
            let found = ours.find_property(wanted.name()).unwrap_or_else(|| panic!("{} is missing", wanted.name()));
            let classes = [&wanted, &found].map(|property| glib::EnumClass::with_type(property.value_type()));
            let [Some(wanted), Some(found)] = classes else {
                assert_eq!(found.value_type(), wanted.value_type());
                continue;
            };
            for value in wanted.values() {
                assert_eq!(
                    found.value_by_nick(value.nick()).map(|ours| ours.value()),
                    Some(value.value()),
                    "{}",
                    value.nick()
                );
            }
        }
    }
}

#[test]
fn packed_formats_agree_with_gstreamers_pack_and_unpack() {
    let mut rng = seeded(50);
    let packed: Vec<_> =
        template_formats("gpucolorconvert", "sink").iter().map(|name| Spec::of(name)).filter(Spec::is_packed).collect();
    assert!(packed.len() >= 14);
    for spec in share_of(packed) {
        let plain = match (spec.channels(), spec.subsampling, spec.depth()) {
            (1, ..) => "GRAY16_LE",
            (4, ..) => "BGRA",
            (_, (4, 1), _) => "Y41B",
            (_, (2, 1), _) => "I422_10LE",
            (.., 8) => "I420",
            _ => "I420_10LE",
        };
        let (mut reader, mut writer) = (converter("", plain), converter("", &spec.name));
        for (width, height) in [(50, 6), (134, 70), (1280, 4), (1920, 2), (214, 134)] {
            // GStreamer unpacks only whole tiles of these.
            let width = if spec.name.starts_with("MT2110") { width / 16 * 16 } else { width };
            let frame = Frame::random(&caps(&spec.name, width, height), &mut rng);
            let unpacked = reader.run_somehow(&frame, &mut rng);
            check(&frame, &unpacked, Default::default());
            // A palette is made anew.
            if spec.name != "RGB8P" {
                assert_equal(&writer.run(&unpacked).picture(), &frame.picture(), &format!("{} at {width}", spec.name));
            }
        }
    }
}

#[test]
fn packed_formats_are_converted_and_scaled_as_their_plain_relatives() {
    let mut rng = seeded(51);
    for (packed, plain) in
        share_of([("v210", "I422_10LE"), ("NV12_64Z32", "NV12"), ("NV12_10LE40", "P010_10LE"), ("RGB8P", "BGRA")])
    {
        for (width, height) in [(51, 7), (1922, 1082)] {
            let frame = Frame::random(&caps(packed, width, height), &mut rng);
            let unpacked = converter("", plain).run(&frame);
            for mut rig in [converter("", "RGB"), resizer("crop-left=5 crop-top=3", "RGB,width=33,height=21")] {
                assert_close(&rig.run(&frame).picture(), &rig.run(&unpacked).picture(), packed, |_, _| 1.0);
            }
        }
    }
    let frame = Frame::random(&caps("BGRx", 1922, 1082), &mut rng);
    assert_equal(
        &converter("", "v210").run(&frame).picture(),
        &converter("", "I422_10LE").run(&frame).picture(),
        "v210",
    );
}

#[test]
fn a_palette_is_written_by_gstreamer() {
    init();
    let frame = Frame::from_rows(&caps("RGB", 9, 3), |_, y| vec![51 * y as u8, 255, 102]);
    assert_equal(&converter("", "RGB8P").run(&frame).picture()[..3], &frame.picture(), "RGB8P");
}

#[test]
fn equal_caps_pass_under_any_feature() {
    for element in ["gpucolorconvert", "gpuconvertscale"] {
        for (feature, format) in [("DMABuf", "NV12"), ("DMABuf", "DMA_DRM"), ("GLMemory", "RGBA"), ("NVMM", "NV12")] {
            let (mut rig, buffer) = (Rig::new(element), gst::Buffer::with_size(4).unwrap());
            let caps = format!("video/x-raw(memory:{feature}),format={format},width=64,height=48,framerate=30/1")
                .parse()
                .unwrap();
            assert_eq!(rig.pass(&caps, buffer.clone()).as_ptr(), buffer.as_ptr());
            assert_eq!(rig.output_caps(), caps);
        }
    }
}

/// Converts `frame` with a feature on both sides, and returns the output and its caps.
fn under_feature(feature: &str, mut caps: gst::Caps, buffer: gst::Buffer) -> (gst::Buffer, gst::Caps) {
    caps.make_mut().set_features(0, Some(gst::CapsFeatures::new([feature])));
    let mut rig = Rig::new(&format!("gpucolorconvert ! capsfilter caps=\"video/x-raw({feature}),format=BGRx\""));
    (rig.pass(&caps, buffer), rig.output_caps())
}

#[test]
fn overlays_and_single_fields_are_converted_and_kept() {
    let frame = Frame::random(&caps("I420", 64, 24), &mut seeded(52));
    let wanted = converter("", "BGRx").run(&frame).bytes;

    let mut subtitle = gst::Buffer::with_size(64).unwrap();
    gst_video::VideoMeta::add(
        subtitle.make_mut(),
        gst_video::VideoFrameFlags::empty(),
        gst_video::VideoFormat::Bgra,
        4,
        4,
    )
    .unwrap();
    let rectangle =
        gst_video::VideoOverlayRectangle::new_raw(&subtitle, 1, 2, 4, 4, gst_video::VideoOverlayFormatFlags::empty());
    let mut buffer = frame.buffer();
    gst_video::VideoOverlayCompositionMeta::add(
        buffer.make_mut(),
        &gst_video::VideoOverlayComposition::new([&rectangle]).unwrap(),
    );
    let (output, _) = under_feature("meta:GstVideoOverlayComposition", frame.caps.clone(), buffer);
    assert!(
        output.meta::<gst_video::VideoOverlayCompositionMeta>().is_some() && *output.map_readable().unwrap() == wanted
    );

    let mut buffer = frame.buffer();
    buffer.make_mut().set_video_flags(gst_video::VideoBufferFlags::TOP_FIELD);
    let (output, caps) = under_feature("format:Interlaced", caps("I420,interlace-mode=alternate", 64, 48), buffer);
    assert_eq!(caps.structure(0).unwrap().get("interlace-mode"), Ok("alternate"));
    assert!(
        output.video_flags().contains(gst_video::VideoBufferFlags::TOP_FIELD)
            && *output.map_readable().unwrap() == wanted
    );
}

#[test]
fn downstreams_metas_are_offered_upstream() {
    let frame = Frame::random(&caps("I420", 64, 24), &mut seeded(53));
    let mut rig = converter("", "BGRx");
    rig.harness.add_propose_allocation_meta(gst_video::VideoOverlayCompositionMeta::meta_api(), None);
    rig.run(&frame);
    let mut query = gst::query::Allocation::new(Some(&frame.caps), true);
    assert!(rig.harness.srcpad().unwrap().peer_query(&mut query));
    assert!(query.find_allocation_meta::<gst_video::VideoOverlayCompositionMeta>().is_some());
}

#[test]
fn alpha_and_matrix_modes_do_what_videoconverts_do() {
    let mut rng = seeded(54);
    let cases = [
        ("alpha-mode=set alpha-value=0.25", "RGBA", "BGRA"),
        ("alpha-mode=mult alpha-value=0.5", "RGBA", "AYUV"),
        ("alpha-mode=copy alpha-value=0.5", "ARGB", "RGBA"),
        ("alpha-mode=set alpha-value=0.5 n-threads=4", "RGB", "ABGR"),
        ("matrix-mode=none", "Y444,colorimetry=bt709", "AYUV,colorimetry=bt601"),
        ("matrix-mode=input-only", "Y444,colorimetry=bt709", "AYUV,colorimetry=bt601"),
        ("matrix-mode=output-only", "RGB", "AYUV,colorimetry=bt709"),
        ("chroma-mode=none", "NV16", "AYUV"),
        ("chroma-mode=upsample-only", "VUYA", "NV16"),
    ];
    for (properties, from, to) in share_of(cases) {
        let [ours, theirs] = both(properties, to, &Frame::random(&caps(from, 38, 6), &mut rng));
        assert_close(&ours.picture(), &theirs.picture(), properties, |_, _| 3.0);
    }
}

#[test]
fn finer_chroma_resamplers_follow_a_wave_more_closely() {
    init();
    let wave = |x: f64| 128.0 + 100.0 * (0.7 * x).sin();
    let frame = Frame::from_rows(&caps("Y42B,chroma-site=mpeg2", 64, 1), |_, _| {
        (0..64).map(|x| wave(f64::from(2 * x)).round() as u8).collect()
    });
    let errors = ["nearest", "linear", "lanczos"].map(|resampler| {
        let chroma = &converter(&format!("chroma-resampler={resampler}"), "Y444").run(&frame).picture()[1];
        (8..56).map(|x| (chroma.at(x, 0) - wave(x as f64)).abs()).fold(0.0, f64::max)
    });
    assert!(errors[0] > 2.0 * errors[1] && errors[1] > 4.0 * errors[2], "{errors:?}");
}

#[test]
fn a_converter_config_overrides_properties_or_is_refused() {
    let frame = Frame::random(&caps("RGB", 8, 2), &mut seeded(55));
    let with =
        |option| converter(&format!("alpha-value=0.9 converter-config=\"config,GstVideoConverter.{option}\""), "RGBA");
    assert_eq!(with("alpha-value=(double)0.2").run(&frame).bytes[3], 51);
    assert_mentions(&with("dest-x=3").refusal(&frame.caps, frame.buffer()), &["dest-x"]);
}

fn mean(grid: &Grid) -> f64 {
    grid.values.iter().sum::<f64>() / grid.values.len() as f64
}

#[test]
fn a_dither_keeps_a_flat_areas_mean() {
    init();
    let flat = Frame::from_rows(&caps("GRAY16_LE", 128, 64), |_, _| 25_764u16.to_le_bytes().into());
    let cases = [
        ("bayer", [100.0, 101.0]),
        ("floyd-steinberg", [100.0, 101.0]),
        ("bayer dither-quantization=8", [96.0, 104.0]),
    ];
    for (dither, levels) in cases {
        let mut rig = converter(&format!("dither={dither}"), "GRAY8");
        let result = rig.run(&flat);
        let grey = &result.picture()[0];
        assert!(
            grey.values.iter().all(|value| levels.contains(value)) && (mean(grey) - 100.25).abs() < 0.02,
            "{dither}"
        );
        assert_eq!(rig.run(&flat).bytes, result.bytes);
    }
}

#[test]
fn a_dither_removes_the_bands_from_a_shallow_ramp() {
    init();
    let ramp = || (0..1024).flat_map(|x: u16| (400 + x / 64).to_le_bytes()).collect();
    let frame = Frame::from_rows(&caps("I420_10LE", 1024, 64), |plane, _| if plane == 0 { ramp() } else { vec![1, 2] });
    let worst = |dither| {
        let picture = converter(dither, "NV12").run(&frame).picture();
        let error =
            |step: usize| mean(&picture[0].part(64 * step..64 * step + 64, 0..64)) - (100.0 + step as f64 / 4.0);
        (0..16).map(error).chain([mean(&picture[1]) - 128.25]).fold(0.0, |most, error| error.abs().max(most))
    };
    assert!(worst("dither=none") == 0.5 && worst("dither=bayer") < 0.02 && worst("dither=sierra-lite") < 0.02);
}
