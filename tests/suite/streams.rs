//! Streams in one process leave each other alone, and a failure has an end.

use gst::prelude::*;
use gstgpuvision::hooks::{Counter, Fault, Hooks};

use crate::pyramids::check_up;
use crate::rig::{Rig, assert_mentions, own_context, seeded};
use crate::support::frame::{Frame, caps};

fn doubler(selector: &str) -> Rig {
    Rig::new(&format!("gpupyrup device={selector}"))
}

#[test]
fn a_lost_device_is_opened_again_by_a_restart() {
    let (frame, selector) = (Frame::random(&caps("GRAY8", 64, 48), &mut seeded(300)), own_context("lost"));
    let (mut rig, hooks) = (doubler(&selector), Hooks::of(&selector));
    for (fault, contexts) in [(Fault::Enqueue, 1), (Fault::Loss, 2), (Fault::Loss, 3)] {
        rig.run(&frame);
        hooks.inject(fault, 1);
        assert_mentions(&rig.refusal(&frame.caps, frame.buffer()), &["OpenCL failed to"]);
        rig.restart();
        check_up(&frame, &rig.run(&frame));
        assert_eq!(hooks.read(Counter::Contexts), contexts, "{fault:?}");
    }
    drop(rig);
    assert_eq!(hooks.read(Counter::LiveBytes), 0);
}

/// The first stream's download is held up for as long as the second runs.
#[test]
fn a_stream_that_stands_still_holds_up_no_other() {
    let (frame, selector) = (Frame::random(&caps("GRAY8", 64, 48), &mut seeded(301)), own_context("discrete+apart"));
    let (mut held, mut other, hooks) = (doubler(&selector), doubler(&selector), Hooks::of(&selector));
    for rig in [&mut held, &mut other] {
        (0..3).for_each(|_| drop(rig.run(&frame)));
    }
    hooks.inject(Fault::Blockage, 3);
    let waiting = held.pass(&frame.caps, frame.buffer());
    assert!(!hooks.is_pending(Fault::Blockage));
    std::thread::scope(|scope| {
        let mapper = scope.spawn(|| Frame::from_buffer(&caps("GRAY8", 128, 96), &waiting));
        (0..40).for_each(|_| check_up(&frame, &other.run(&frame)));
        assert!(!mapper.is_finished());
        hooks.unblock(false);
        check_up(&frame, &mapper.join().unwrap());
    });
}

/// Here the driver itself fails a command that others stand behind.
#[test]
fn no_wait_outlives_a_failed_command() {
    let (frame, selector) = (Frame::random(&caps("GRAY8", 64, 48), &mut seeded(302)), own_context("discrete+failing"));
    let (mut rig, hooks) = (doubler(&selector), Hooks::of(&selector));
    let mut send = || {
        let input = rig.pooled(&frame);
        rig.pass(&frame.caps, input)
    };
    // Mapping these has their memory allocated, so that the next ones need no wait.
    [(); 3].map(|()| send()).iter().for_each(|output| drop(output.map_readable().unwrap()));
    hooks.inject(Fault::Blockage, 3);
    let behind = send();
    hooks.unblock(true);
    assert!(behind.map_readable().is_err());
    drop(behind);
    assert_eq!(rig.errors().len(), 1);
    rig.restart();
    check_up(&frame, &rig.run(&frame));
}

/// A wait gives up on a command that stands on a failed stream, but the driver may still run that command.
#[test]
fn host_memory_outlives_a_command_that_a_wait_gave_up_on() {
    let (frame, selector) = (Frame::random(&caps("GRAY8", 64, 48), &mut seeded(304)), own_context("discrete+stuck"));
    let (mut rig, hooks) = (doubler(&selector), Hooks::of(&selector));
    [(); 3]
        .map(|()| rig.pass(&frame.caps, frame.buffer()))
        .iter()
        .for_each(|output| drop(output.map_readable().unwrap()));
    hooks.inject(Fault::Blockage, 3);
    let failed = rig.pass(&frame.caps, frame.buffer());
    hooks.unblock(true);
    hooks.inject(Fault::Blockage, 3);
    let stuck = rig.pass(&frame.caps, frame.buffer());
    assert!(!hooks.is_pending(Fault::Blockage) && stuck.map_readable().is_err());
    drop((failed, stuck, rig));
    assert!(hooks.read(Counter::LiveBytes) >= 128 * 96, "the download's target has been freed");
    hooks.unblock(false);
    let start = std::time::Instant::now();
    while hooks.read(Counter::LiveBytes) > 0 {
        assert!(start.elapsed() < crate::rig::PATIENCE, "it is never freed");
        drop(doubler(&selector));
    }
}

#[test]
fn frames_that_a_build_made_late_are_not_dropped() {
    let (frame, mut rig) = (Frame::random(&caps("GRAY8", 64, 48), &mut seeded(303)), Rig::new("gpupyrup"));
    let at = |milliseconds: u64| {
        let mut buffer = frame.buffer();
        buffer.make_mut().set_pts(milliseconds.mseconds());
        buffer
    };
    // The first frame comes out a second late, and the sink says so.
    rig.harness.set_time(1.seconds()).unwrap();
    rig.pass(&frame.caps, at(0));
    let late = gst::event::Qos::builder(gst::QOSType::Underflow, 2.0, 1_000_000_000).timestamp(0.seconds());
    rig.harness.push_upstream_event(late.build());
    rig.harness.push(at(40)).unwrap();
    assert_eq!(rig.harness.buffers_received(), 2);
}

#[test]
fn recycled_input_over_a_read_only_mapping_is_converted() {
    let (frame, selector) =
        (Frame::random(&caps("GRAY8", 640, 480), &mut seeded(304)), own_context("discrete+read-only"));
    let size = frame.bytes.len() + 1;
    // SAFETY: the mapping is new, long enough, and never unmapped.
    let bytes: &'static [u8] = unsafe {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let start =
            libc::mmap(std::ptr::null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0).cast::<u8>();
        // An odd address makes a driver keep a copy.
        start.add(1).copy_from(frame.bytes.as_ptr(), frame.bytes.len());
        assert_eq!(libc::mprotect(start.cast(), size, libc::PROT_READ), 0);
        std::slice::from_raw_parts(start.add(1), frame.bytes.len())
    };
    let (mut rig, buffer) = (doubler(&selector), gst::Buffer::from_slice(bytes));
    (0..5).for_each(|_| check_up(&frame, &rig.run_buffer(&frame.caps, buffer.clone())));
}
