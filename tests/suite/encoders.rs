//! `gpucolorconvert` beside `videoconvert`, in front of whatever takes raw video.
//!
//! Both feed the same neighbour, and what comes out is decoded and held against the source picture.
//! `scripts/check-neighbours` runs every installed neighbour.

use std::process::Command;

use gst::prelude::*;

use crate::rig::{Running, init};
use crate::support::frame::{Frame, caps};
use crate::support::spec::Model;

/// The one size that every codec takes.
const SIZE: (usize, usize) = (352, 288);
/// In 8-bit levels, as the root of the mean square. A wrong range or matrix costs 6 or more.
const VISIBLE: f64 = 1.5;

const INPUTS: [&str; 12] = [
    "BGRx,colorimetry=sRGB",
    "I420,colorimetry=bt709",
    "GRAY8",
    "P010_10LE,colorimetry=bt709",
    "NV12,colorimetry=bt601,interlace-mode=interleaved",
    "YUY2,colorimetry=1:4:7:1",
    "RGBA",
    "ARGB64",
    "GRAY16_LE",
    "Y444,colorimetry=1:3:5:1",
    "I422_10LE,colorimetry=2:6:5:1",
    "NV21,colorimetry=smpte240m",
];

/// What V4L2 devices and hardware encoders answer to a caps query.
const DEVICE_CAPS: [&str; 6] = [
    "video/x-raw,format=YUY2,colorimetry={2:0:0:0,2:4:7:1,bt601,bt709,1:4:7:1}; video/x-raw,format=RGB,colorimetry=sRGB",
    "video/x-raw,format=NV12,colorimetry={bt709,bt601,smpte240m,2:4:5:2,2:4:5:3,1:4:7:1,2:4:7:1,2:4:12:8,bt2020,2:0:0:0}",
    "video/x-raw,format=BGRx,colorimetry={bt709,bt601,2:4:7:1,sRGB}",
    "video/x-raw,format={NV12,YV12,I420,BGRA,RGBA,Y444,VUYA,Y444_16LE},interlace-mode={progressive,interleaved,mixed}",
    "video/x-raw,format={NV12,P010_10LE,YUY2,Y210,VUYA,Y410},width=[32,8192],height=[32,8192]",
    "video/x-raw,format=UYVY,colorimetry={bt601,bt709},chroma-site=mpeg2; video/x-raw,format={ARGB,BGRA}",
];

/// Neighbours and inputs where `videoconvert` comes out ahead for a reason that is not its choice of caps.
const EXCEPTIONS: [(&[&str], &str); 2] = [
    // These read any YUV as full range. videoconvert leaves grey full range under a limited label, and the errors cancel.
    (&["avenc_amv", "avenc_mjpeg", "avenc_speedhq"], "GRAY"),
    // GStreamer's own decoder and converter mishandle the interlaced 4:2:0 that these write.
    (&["avenc_jpeg2000", "openjpegenc"], "interleaved"),
];

enum Neighbour {
    Encoder(String),
    /// A sink or a device, which stands in by its caps.
    Taking(gst::Caps),
}

/// Smooth, saturated colours that reach black and white.
fn source_picture(is_grey: bool) -> Frame {
    Frame::from_rows(&caps("RGB", SIZE.0, SIZE.1), |_, y| {
        let channel = |i: usize| {
            let wave = (i / 3) as f64 / 30.0 + if is_grey { 0.0 } else { (i % 3) as f64 * 2.1 };
            (150.0 * wave.sin() + 2.4 * y as f64 - 220.0).clamp(0.0, 255.0) as u8
        };
        (0..3 * SIZE.0).map(channel).collect()
    })
}

/// The first frame out of `elements` and the caps that the `converter` in them made, or `None` if they fail.
fn through(frame: &Frame, elements: &str, prepare: impl FnOnce(&Running)) -> Option<(Frame, gst::Caps)> {
    let pipeline =
        Running::prepare(&format!("appsrc name=source format=time ! {elements} ! appsink name=sink sync=false"));
    prepare(&pipeline);
    let source = pipeline.element::<gst_app::AppSrc>("source");
    source.set_caps(Some(&frame.caps));
    pipeline.0.set_state(gst::State::Playing).ok()?;
    for index in 0..2 {
        let mut buffer = frame.buffer();
        buffer.make_mut().set_pts(33.mseconds() * index);
        buffer.make_mut().set_duration(33.mseconds());
        source.push_buffer(buffer).ok()?;
    }
    source.end_of_stream().ok()?;
    let sink = pipeline.element::<gst_app::AppSink>("sink");
    // Some neighbours neither end nor fail.
    let has_failed = || pipeline.0.bus().unwrap().pop_filtered(&[gst::MessageType::Error]).is_some();
    let pulls = (0..3000).take_while(|_| !has_failed() && !sink.is_eos());
    let sample = pulls.into_iter().find_map(|_| sink.try_pull_sample(10.mseconds()))?;
    let made = pipeline.element::<gst::Element>("converter").static_pad("src")?.current_caps()?;
    Some((Frame::from_sample(&sample), made))
}

/// What a viewer would see behind the neighbour.
fn seen(input: &Frame, converter: &str, neighbour: &Neighbour) -> Option<(Frame, gst::Caps)> {
    let view = "videoconvert dither=none ! video/x-raw,format=RGB,colorimetry=sRGB";
    let middle = match neighbour {
        Neighbour::Encoder(name) => format!("{name} ! identity name=tap ! decodebin"),
        Neighbour::Taking(_) => "identity name=tap".into(),
    };
    through(input, &format!("{converter} name=converter ! {middle} ! {view}"), |pipeline| {
        let pad = pipeline.element::<gst::Element>("tap").static_pad("sink").unwrap();
        match neighbour {
            // A file has only the colorimetry that its bits hold.
            Neighbour::Encoder(_) => pad.add_probe(gst::PadProbeType::EVENT_DOWNSTREAM, |_, probe| {
                if let Some(gst::EventView::Caps(event)) = probe.event().map(|event| event.view()) {
                    let mut caps = event.caps_owned();
                    caps.make_mut().structure_mut(0).unwrap().remove_fields(["colorimetry", "chroma-site"]);
                    *probe.event_mut().unwrap() = gst::event::Caps::new(&caps);
                }
                gst::PadProbeReturn::Ok
            }),
            Neighbour::Taking(caps) => {
                let caps = caps.clone();
                pad.add_probe(gst::PadProbeType::QUERY_DOWNSTREAM | gst::PadProbeType::PUSH, move |_, probe| {
                    let gst::QueryViewMut::Caps(query) = probe.query_mut().unwrap().view_mut() else {
                        return gst::PadProbeReturn::Ok;
                    };
                    let filter = query.filter_owned().unwrap_or_else(gst::Caps::new_any);
                    query.set_result(&caps.intersect_with_mode(&filter, gst::CapsIntersectMode::First));
                    gst::PadProbeReturn::Handled
                })
            }
        };
    })
}

fn distance(a: &Frame, b: &Frame) -> f64 {
    let squares = a.bytes.iter().zip(&b.bytes).map(|(a, b)| f64::from(a.abs_diff(*b)).powi(2));
    (squares.sum::<f64>() / a.bytes.len() as f64).sqrt()
}

const THEIRS_ENDED: &str = "videoconvert has had its turn";

/// Prints where the two choose differently. Returns how many inputs `videoconvert` got through.
fn compare(name: &str, neighbour: &Neighbour, inputs: &[&str]) -> usize {
    let is_excepted =
        |format: &str| EXCEPTIONS.iter().any(|(names, input)| names.contains(&name) && format.contains(input));
    let theirs = inputs.iter().filter(|format| !is_excepted(format)).filter_map(|format| {
        let source = source_picture(format.starts_with("GRAY"));
        let plain = format.replace(",interlace-mode=interleaved", "");
        let (input, _) =
            through(&source, &format!("videoconvert name=converter ! video/x-raw,format={plain}"), |_| ())?;
        let input = Frame { bytes: input.bytes, ..Frame::blank(&caps(format, SIZE.0, SIZE.1)) };
        Some((format, seen(&input, "videoconvert dither=none", neighbour)?, source, input))
    });
    let theirs: Vec<_> = theirs.collect();
    println!("{THEIRS_ENDED}");
    for (format, (their_view, their_caps), source, input) in &theirs {
        let (our_view, our_caps) = seen(input, "gpucolorconvert", neighbour)
            .unwrap_or_else(|| panic!("{format} reaches {name} only through videoconvert, as {their_caps}"));
        let (ours, theirs) = (distance(source, &our_view), distance(source, their_view));
        assert!(
            ours < 1.05 * theirs + VISIBLE,
            "{format} to {name}: {ours:.1} as {our_caps}, {theirs:.1} as {their_caps}"
        );
        let [our_spec, their_spec] = [&our_caps, their_caps]
            .map(|caps| crate::support::spec::Spec::of(caps.structure(0).unwrap().get("format").unwrap()));
        let is_444_yuv = |spec: &crate::support::spec::Spec| spec.model == Model::Yuv && spec.subsampling == (1, 1);
        let is_encoder = matches!(neighbour, Neighbour::Encoder(_));
        assert!(
            !(is_encoder && their_spec.subsampling == (2, 2) && is_444_yuv(&our_spec)) || is_444_yuv(&input.spec),
            "{format} to {name} is {}, not {}",
            our_spec.name,
            their_spec.name
        );
        if our_spec.name != their_spec.name {
            println!("{name}: {format} becomes {} ({ours:.1}), not {} ({theirs:.1})", our_spec.name, their_spec.name);
        }
    }
    theirs.len()
}

#[test]
fn common_encoders_get_as_good_a_picture() {
    init();
    for name in
        ["pngenc", "jpegenc", "vp9enc deadline=1 cpu-used=8", "x265enc speed-preset=1 log-level=none", "openh264enc"]
    {
        assert!(compare(name, &Neighbour::Encoder(name.into()), &INPUTS[..5]) >= 4, "{name}");
    }
}

#[test]
fn devices_get_as_good_a_picture() {
    init();
    for caps in DEVICE_CAPS {
        assert!(compare(caps, &Neighbour::Taking(caps.parse().unwrap()), &INPUTS[..2]) == 2, "{caps}");
    }
}

/// Some encoders abort whatever feeds them, so each neighbour gets a process.
#[test]
#[ignore = "long"]
fn every_neighbour_gets_as_good_a_picture() {
    const VARIABLE: &str = "GPUVISION_TEST_NEIGHBOUR";
    init();
    let raw = gst::Caps::new_empty_simple("video/x-raw");
    let factories = gst::ElementFactory::factories_with_type(
        gst::ElementFactoryType::ENCODER | gst::ElementFactoryType::SINK,
        gst::Rank::NONE,
    );
    let installed = factories.iter().filter_map(|factory| {
        let pads = factory.static_pad_templates();
        let taken = pads.iter().find(|pad| pad.direction() == gst::PadDirection::Sink)?.caps();
        let neighbour = match factory.has_type(gst::ElementFactoryType::SINK) {
            true => Neighbour::Taking(taken.intersect(&raw)),
            false => Neighbour::Encoder(factory.name().into()),
        };
        (!taken.is_any() && taken.can_intersect(&raw)).then(|| (factory.name().to_string(), neighbour))
    });
    let devices = DEVICE_CAPS.map(|caps| (caps.to_owned(), Neighbour::Taking(caps.parse().unwrap())));
    let (chosen, mut failures) = (std::env::var(VARIABLE), Vec::new());
    for (name, neighbour) in installed.chain(devices) {
        if chosen.as_ref() == Ok(&name) {
            println!("{name}: {} inputs compared", compare(&name, &neighbour, &INPUTS));
        } else if chosen.is_err() {
            let mut child = Command::new(std::env::current_exe().unwrap());
            child.args(["--ignored", "--nocapture", "every_neighbour"]).env(VARIABLE, &name);
            let output = child.output().unwrap();
            let printed = String::from_utf8_lossy(&output.stdout);
            printed.lines().filter(|line| line.starts_with(&name)).for_each(|line| println!("{line}"));
            if !printed.contains(THEIRS_ENDED) {
                println!("{name}: aborts behind videoconvert");
            } else if !output.status.success() {
                failures.push(format!("{name}: {}", String::from_utf8_lossy(&output.stderr)));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
