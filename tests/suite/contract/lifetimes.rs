//! Frames stay as they are for as long as anyone has them.

use std::time::Duration;

use gst::prelude::*;

use super::{Product, Subject};
use crate::rig::{Running, seeded};
use crate::support::frame::{Frame, caps};

/// Each frame differs from every other.
fn source(frames: usize) -> String {
    format!(
        "videotestsrc num-buffers={frames} pattern=zone-plate kx2=20 ky2=20 kt=1 ! video/x-raw,format=BGR,width=96,height=64"
    )
}

fn expected_stream(subject: Subject, frames: usize) -> Vec<Product> {
    let mut rig = subject.rig();
    let inputs = Running::start(&format!("{} ! appsink name=sink sync=false", source(frames))).frames("sink");
    assert_eq!(inputs.len(), frames);
    inputs.iter().map(|frame| subject.product(&rig.pass(&frame.caps, frame.buffer()))).collect()
}

pub fn an_app_may_hold_many_samples(subject: Subject) {
    let pipeline =
        Running::start(&format!("{} ! {} ! appsink name=sink sync=false max-buffers=1", source(150), subject.elements));
    let held: Vec<_> = (0..100).map(|_| pipeline.pull("sink").unwrap()).collect();
    let expected = expected_stream(subject, 150);
    assert!(subject.product(held[50].buffer().unwrap()) == expected[50]);
    assert!(
        expected[100..]
            .iter()
            .all(|expected| subject.product(pipeline.pull("sink").unwrap().buffer().unwrap()) == *expected)
    );
    drop(pipeline);
    assert!(
        held.iter().zip(&expected).all(|(sample, expected)| subject.product(sample.buffer().unwrap()) == *expected)
    );
}

pub fn a_mapped_frame_outlives_its_pipeline(subject: Subject) {
    let pipeline = Running::start(&format!("{} ! {} ! appsink name=sink sync=false", source(20), subject.elements));
    let mapped = pipeline.pull("sink").unwrap().buffer_owned().unwrap().into_mapped_buffer_readable().unwrap();
    let before = mapped.to_vec();
    while pipeline.pull("sink").is_some() {}
    drop(pipeline);
    std::thread::spawn(move || assert!(*mapped == before)).join().unwrap();
}

pub fn branches_do_not_disturb_each_other(subject: Subject) {
    let branch = |name| format!("t. ! queue name={name}_queue ! appsink name={name} sync=false max-buffers=2");
    let branches = ["drawing", "fast", "slow"].map(branch).join(" ");
    let pipeline = Running::prepare(&format!("{} ! {} ! tee name=t {branches}", source(40), subject.elements));
    let drawing = pipeline.element::<gst::Element>("drawing_queue").static_pad("src").unwrap();
    drawing.add_probe(gst::PadProbeType::BUFFER, |_, probe| {
        probe.buffer_mut().unwrap().make_mut().map_writable().unwrap().fill(0x55);
        gst::PadProbeReturn::Ok
    });
    pipeline.play();
    let (expected, pipeline) = (&expected_stream(subject, 40), &pipeline);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            assert!(pipeline.frames("drawing").iter().all(|frame| frame.bytes.iter().all(|&byte| byte == 0x55)))
        });
        for (name, pause) in [("fast", 0), ("slow", 3)] {
            scope.spawn(move || {
                for expected in expected {
                    let sample = pipeline.pull(name).unwrap();
                    std::thread::sleep(Duration::from_millis(pause));
                    assert!(subject.product(sample.buffer().unwrap()) == *expected, "the {name} branch");
                }
            });
        }
    });
}

pub fn outputs_can_be_shared_and_copied(subject: Subject) {
    let (mut rig, frame) = (subject.rig(), Frame::random(&caps("BGR", 33, 31), &mut seeded(60)));
    let whole = rig.pass(&frame.caps, frame.buffer()).map_readable().unwrap().to_vec();
    let mut next = || {
        let input = rig.pooled(&frame);
        rig.pass(&frame.caps, input)
    };
    let part = next().copy_region(gst::BufferCopyFlags::MEMORY, 5..105).unwrap();
    let (deep, output) = (next().copy_deep().unwrap(), next());
    let mut halves = output.copy_region(gst::BufferCopyFlags::MEMORY, 1..50).unwrap();
    halves.append(output.copy_region(gst::BufferCopyFlags::MEMORY, 50..).unwrap());

    // Scribbling on a frame, padding and all, must not show in the later frames that reuse its memory.
    for _ in 0..4 {
        let mut output = next();
        let mut bytes = output.make_mut().map_writable().unwrap();
        assert!(*bytes == whole);
        bytes.fill(0x77);
    }
    let of_part = part.copy_region(gst::BufferCopyFlags::MEMORY, 10..20).unwrap();
    for (buffer, range) in [(part, 5..105), (of_part, 15..25), (deep, 0..whole.len()), (halves, 1..whole.len())] {
        assert!(*buffer.map_readable().unwrap() == whole[range]);
    }
}

/// As a decoder does with its reference frames.
pub fn a_producer_may_keep_its_frame_mapped(subject: Subject) {
    let (mut rig, frame) = (subject.rig(), Frame::random(&caps(subject.planar, 96, 64), &mut seeded(61)));
    let (buffer, mut map) = (rig.pooled(&frame), std::mem::MaybeUninit::uninit());
    // SAFETY: the buffer outlives the map, which is only written while nothing else runs.
    let output = unsafe {
        assert_ne!(gst::ffi::gst_buffer_map(buffer.as_mut_ptr(), map.as_mut_ptr(), gst::ffi::GST_MAP_READWRITE), 0);
        let output = rig.pass(&frame.caps, buffer.clone());
        map.assume_init_ref().data.write_bytes(0, frame.bytes.len());
        gst::ffi::gst_buffer_unmap(buffer.as_mut_ptr(), map.as_mut_ptr());
        output
    };
    assert!(subject.product(&output) == subject.expected(&frame));
    assert!(subject.product(&rig.pass(&frame.caps, buffer)) == subject.expected(&Frame::blank(&frame.caps)));
}
