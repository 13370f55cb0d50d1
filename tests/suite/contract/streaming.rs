//! Caps, metas, events and properties while frames flow.

use gst::prelude::*;
use gst_video::VideoRegionOfInterestMeta;

use super::Subject;
use crate::rig::{Running, seeded};
use crate::support::frame::{Frame, caps};

pub fn caps_may_change_with_frames_in_flight(subject: Subject) {
    let (mut rng, mut rig, planar) = (seeded(50), subject.rig(), subject.planar);
    let with = |colorimetry| if planar == "NV12" { format!("NV12,colorimetry={colorimetry}") } else { planar.into() };
    let changes = [
        caps(&with("bt601"), 64, 48),
        caps(&with("bt709"), 64, 48),
        caps(planar, 96, 64),
        caps("BGR", 96, 64),
        caps("GRAY8", 64, 48),
    ];
    let frames: Vec<_> = changes.iter().flat_map(|caps| [caps; 3]).map(|caps| Frame::random(caps, &mut rng)).collect();
    let mut outputs = Vec::new();
    for (index, frame) in frames.iter().enumerate() {
        let buffer = if index % 3 == 1 { rig.pooled(frame) } else { frame.buffer() };
        outputs.push(rig.pass(&frame.caps, buffer));
    }
    assert_eq!(rig.harness.buffers_received() as usize, frames.len());
    for (frame, output) in frames.iter().zip(&outputs).rev() {
        assert!(subject.product(output) == subject.expected(frame), "{}", frame.caps);
    }
}

pub fn metas_times_and_flags_are_kept(subject: Subject) {
    static REGISTER: std::sync::Once = std::sync::Once::new();
    REGISTER.call_once(|| gst::meta::CustomMeta::register("TestNoteMeta", &[]));
    let frame = Frame::blank(&caps("BGR", 96, 64));
    let (mut input, clock) = (frame.buffer(), gst::Caps::new_empty_simple("timestamp/x-ntp"));
    let buffer = input.make_mut();
    buffer.set_pts(5.seconds());
    buffer.set_dts(4.seconds());
    buffer.set_duration(40.mseconds());
    buffer.set_offset(7);
    buffer.set_flags(gst::BufferFlags::DISCONT | gst::BufferFlags::MARKER | gst::BufferFlags::GAP);
    gst::ReferenceTimestampMeta::add(buffer, &clock, 9.seconds(), None);
    gst::meta::CustomMeta::add(buffer, "TestNoteMeta").unwrap().mut_structure().set("note", 3);
    let mut region = VideoRegionOfInterestMeta::add(buffer, "face", (10, 10, 20, 20));
    region.set_id(42);
    region.add_param(gst::Structure::builder("person").field("age", 30).build());

    let output = subject.rig_for_a_region().pass(&frame.caps, input.clone());
    let summary =
        |b: &gst::Buffer| (b.pts(), b.dts(), b.duration(), b.offset(), b.flags() - gst::BufferFlags::TAG_MEMORY);
    assert_eq!(summary(&output), summary(&input));
    assert_eq!(output.meta::<gst::ReferenceTimestampMeta>().unwrap().timestamp(), 9.seconds());
    assert_eq!(gst::meta::CustomMeta::from_buffer(&output, "TestNoteMeta").unwrap().structure().get("note"), Ok(3));
    let mut regions = output.iter_meta::<VideoRegionOfInterestMeta>();
    let face = regions.find(|region| region.roi_type() == "face").unwrap();
    assert_eq!(
        (face.rect(), face.id(), face.param("person").map(|p| p.get("age"))),
        (subject.region, 42, Some(Ok(30)))
    );
    let levels = output.iter_meta::<VideoRegionOfInterestMeta>().filter(|region| region.roi_type() == "pyramid-level");
    assert_eq!(levels.count() > 0, subject.elements.starts_with("gpupyramid name"));
}

pub fn one_frame_arrives_alone(subject: Subject) {
    let frame = Frame::random(&caps("BGR", 96, 64), &mut seeded(51));
    let pipeline =
        Running::start(&format!("appsrc name=source format=time ! {} ! queue ! appsink name=sink", subject.elements));
    let sample = gst::Sample::builder().caps(&frame.caps).buffer(&frame.buffer()).build();
    pipeline.element::<gst_app::AppSrc>("source").push_sample(&sample).unwrap();
    assert!(subject.product(pipeline.pull("sink").unwrap().buffer().unwrap()) == subject.expected(&frame));
}

pub fn seeks_gaps_and_state_cycles(subject: Subject) {
    let source = "videotestsrc pattern=ball ! video/x-raw,format=BGR,width=96,height=64,framerate=10/1";
    let sink = "appsink name=sink sync=false max-buffers=2";
    let (plain, pipeline) = (
        Running::start(&format!("{source} ! {sink}")),
        Running::prepare(&format!("{source} ! {} ! queue ! {sink}", subject.elements)),
    );
    let frames: Vec<Frame> = (0..16).map(|_| Frame::from_sample(&plain.pull("sink").unwrap())).collect();
    let expect = |number: u64| {
        let sample = pipeline.pull("sink").unwrap();
        assert_eq!(sample.buffer().unwrap().pts(), Some(100.mseconds() * number));
        assert!(
            subject.product(sample.buffer().unwrap()) == subject.expected(&frames[number as usize]),
            "frame {number}"
        );
    };
    for rest in [gst::State::Ready, gst::State::Null, gst::State::Ready] {
        pipeline.play();
        (0..3).for_each(expect);
        for first in [10, 4] {
            let (set, start) = (gst::SeekType::Set, 100.mseconds() * first);
            pipeline.0.seek(1.0, gst::SeekFlags::FLUSH, set, start, set, start + 250.mseconds()).unwrap();
            (first..first + 3).for_each(expect);
        }
        assert!(pipeline.pull("sink").is_none(), "the stream should end");
        pipeline.0.set_state(rest).unwrap();
        // An appsink remembers the end of the stream through READY.
        pipeline.element::<gst::Element>("sink").set_state(gst::State::Null).unwrap();
    }

    let mut rig = subject.rig();
    rig.pass(&frames[0].caps, frames[0].buffer());
    assert!(rig.harness.push_event(gst::event::Gap::builder(1.seconds()).build()));
    assert_eq!(std::iter::from_fn(|| rig.harness.try_pull_event()).last().unwrap().type_(), gst::EventType::Gap);
    assert!(subject.product(&rig.pass(&frames[1].caps, frames[1].buffer())) == subject.expected(&frames[1]));
}

pub fn late_frames_are_dropped(subject: Subject) {
    let (mut rig, frame) = (subject.rig(), Frame::blank(&caps("BGR", 96, 64)));
    let at = |seconds: u64| {
        let mut buffer = frame.buffer();
        buffer.make_mut().set_pts(seconds.seconds());
        buffer
    };
    rig.pass(&frame.caps, at(0));
    rig.harness.push_upstream_event(
        gst::event::Qos::builder(gst::QOSType::Underflow, 2.0, 1_000_000_000).timestamp(2.seconds()).build(),
    );
    rig.harness.push(at(1)).unwrap();
    assert_eq!(rig.pass(&frame.caps, at(9)).pts(), Some(9.seconds()));
    assert!(rig.bus.iter().any(|message| message.type_() == gst::MessageType::Qos));
}

pub fn properties_may_change_while_playing(subject: Subject) {
    let (mut rig, frame) = (subject.rig(), Frame::random(&caps(subject.planar, 96, 64), &mut seeded(52)));
    let mut before = subject.product(&rig.pass(&frame.caps, frame.buffer()));
    assert!(rig.element("subject").property::<Option<String>>("device-name").is_some_and(|name| !name.is_empty()));
    for (index, (name, value)) in subject.properties.iter().enumerate() {
        rig.element("subject").set_property_from_str(name, value);
        let after = subject.product(&rig.pass(&frame.caps, frame.buffer()));
        let mut fresh = subject.rig();
        subject.properties[..=index]
            .iter()
            .for_each(|(name, value)| fresh.element("subject").set_property_from_str(name, value));
        assert!(
            after != before && after == subject.product(&fresh.pass(&frame.caps, frame.buffer())),
            "{name}={value}"
        );
        before = after;
    }
}
