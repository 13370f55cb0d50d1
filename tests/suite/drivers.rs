//! Drivers that are faulty. `scripts/test` and `scripts/check-drivers` set the scene for the ignored tests.

use gst::prelude::*;
use gstgpuvision::hooks::Hooks;
use gstgpuvision::list_devices;

use crate::conversions::{check, converter};
use crate::rig::{Rig, Running, assert_mentions, errors_on, own_context, seeded};
use crate::support::colour::Options;
use crate::support::frame::{Frame, caps};

fn pipeline_on(device: &str) -> Running {
    let pipeline = Running::prepare("videotestsrc num-buffers=1 ! gpupyrdown name=it ! fakesink");
    pipeline.element::<gst::Element>("it").set_property("device", device);
    pipeline
}

#[track_caller]
fn refusal_of(device: &str) -> String {
    let pipeline = pipeline_on(device);
    assert!(pipeline.0.set_state(gst::State::Playing).is_err(), "{device} was not refused");
    errors_on(&pipeline.0.bus().unwrap()).remove(0)
}

#[test]
fn a_broken_kernel_is_caught_before_the_first_frame() {
    let probe = Rig::new("gpupyrdown name=it");
    let name = probe.element("it").property::<String>("device-name");
    let info = list_devices().unwrap().into_iter().find(|device| device.name == name).unwrap();
    info.check().unwrap();
    let faults = [
        ("IN_OFFSET(c) + sample * IN_STEP(c)", "sample * IN_STEP(c)", "moving pixels"),
        ("(i + by + LANES) % LANES", "i", "moving lanes"),
        ("(vfloat)factor, (vfloat)ROUNDER)", "(vfloat)(factor * 1.001f), (vfloat)ROUNDER)", "rounding floats"),
        ("_rte)", "_rtz)", "half floats"),
        ("atomic_inc(&items)", "", "barriers and atomics"),
        ("KERNEL self_test", "KERNEL KERNEL", "compiler refused"),
    ];
    for (index, (right, wrong, reason)) in faults.into_iter().enumerate() {
        let device = format!("{}@{}", own_context(&format!("broken-{index}")).split('@').next().unwrap(), info.index);
        Hooks::of(&device).miscompile(right, wrong);
        assert_mentions(&refusal_of(&device), &[&info.name, &info.driver_version, reason]);
    }
}

#[test]
#[ignore = "needs two devices"]
fn a_broken_device_is_passed_over_with_a_warning() {
    Hooks::of("first-broken@").miscompile("_rte)", "_rtz)");
    let pipeline = pipeline_on("first-broken@");
    pipeline.play();
    let message = pipeline.0.bus().unwrap().pop_filtered(&[gst::MessageType::Warning]).unwrap();
    let gst::MessageView::Warning(warning) = message.view() else { unreachable!() };
    let mut devices = list_devices().unwrap();
    devices.sort_by_key(|device| device.kind);
    assert_mentions(&warning.error().to_string(), &[&devices[0].name, &devices[0].driver_version, "half floats"]);
    assert_eq!(pipeline.element::<gst::Element>("it").property::<String>("device-name"), devices[1].name);
    pipeline.finish().unwrap();
}

#[test]
#[ignore = "needs Mesa 22"]
fn a_driver_that_would_crash_is_refused() {
    assert_mentions(&refusal_of(""), &["llvmpipe", "rusticl 22.", "known to crash"]);
}

/// Mesa 25 has miscompiled forced inlining, which the plugin asks of any driver that it does not know.
#[test]
#[ignore = "needs Mesa 25"]
fn a_faulty_compiler_is_refused_or_gives_right_pixels() {
    let pipeline = pipeline_on("other-driver@");
    if pipeline.0.set_state(gst::State::Paused).is_err() {
        let refusal = errors_on(&pipeline.0.bus().unwrap()).remove(0);
        return assert_mentions(&refusal, &["llvmpipe", "rusticl 25.", "fails the known-answer check"]);
    }
    let frame = Frame::random(&caps("NV12", 45, 6), &mut seeded(250));
    check(&frame, &converter("device=other-driver@", "BGR").run(&frame), Options::default());
}

/// Their programs must not spill registers on any GPU.
#[test]
#[ignore = "only writes programs"]
fn common_jobs() {
    let to = |format: &str| format!("gpucolorconvert ! capsfilter caps=video/x-raw,format={format}");
    let scaled =
        |format: &str| format!("gpuconvertscale ! capsfilter caps=video/x-raw,format={format},width=64,height=64");
    let mut jobs = Vec::new();
    for (from, formats) in [
        ("NV12", &["BGR", "RGBA", "I420", "RGBP_F32LE", "GRAY8"][..]),
        ("I420", &["RGB", "NV12"]),
        ("YUY2", &["BGRx", "NV12"]),
        ("P010_10LE", &["NV12"]),
        ("P010_10LE,colorimetry=bt2100-pq", &["NV12", "RGB"]),
        ("BGRA", &["NV12", "YUY2", "RGB"]),
        ("RGB", &["I420", "BGRA", "HSV"]),
    ] {
        jobs.extend(formats.iter().map(|format| (from, to(format))));
    }
    for (from, format) in
        [("NV12", "RGB"), ("NV12", "NV12"), ("I420", "RGBP_F32LE"), ("BGRx", "NV12"), ("RGBA", "RGBA")]
    {
        jobs.push((from, scaled(format)));
    }
    for from in ["NV12", "RGB", "RGBA", "GRAY16_LE", "GRAY_F32LE"] {
        jobs.extend(["gpupyrup", "gpupyrdown"].map(|element| (from, element.into())));
    }
    jobs.extend(["GRAY8", "RGB"].map(|from| (from, "gpupyramid kind=laplacian ! gpupyrcollapse".into())));
    jobs.extend(["BGR", "NV12"].map(|format| ("NV12", to(format).replace("gpucolorconvert", "gpuwarp"))));
    jobs.push(("GRAY8", "gpupyramid scale=0.8".into()));
    for (from, elements) in jobs {
        let mut rig = Rig::new(&elements);
        rig.set_caps(&caps(from, 1280, 720));
        assert!(rig.output_caps().is_fixed() && rig.errors().is_empty(), "{from}: {elements}");
    }
}
