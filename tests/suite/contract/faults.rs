//! Each step of the device layer fails in turn.

use gst::prelude::*;
use gstgpuvision::hooks::{Counter, Fault, Hooks};

use super::{Product, Subject};
use crate::rig::{Rig, assert_mentions, own_context, seeded};
use crate::support::frame::{Frame, caps};

/// Sends the frames, from the pool and from foreign memory in turn, and maps all but the last.
/// Returns whether all went well. Any frame that maps must be right.
fn stream(rig: &mut Rig, subject: Subject, frames: &[(Frame, Product)]) -> bool {
    rig.set_caps(&frames[0].0.caps);
    let mut send = |(index, (frame, expected)): (usize, &(Frame, Product))| {
        let mut input = if index % 2 == 0 { rig.acquire(&frame.caps)? } else { frame.buffer() };
        input.get_mut()?.map_writable().ok()?.copy_from_slice(&frame.bytes);
        rig.harness.push(input).ok()?;
        let output = rig.harness.pull().unwrap();
        if index + 1 < frames.len() {
            assert!(subject.try_product(&output)? == *expected, "frame {index} is wrong");
        }
        Some(())
    };
    let went_well = frames.iter().enumerate().try_for_each(&mut send).is_some();
    rig.harness.push_event(gst::event::Eos::new());
    went_well
}

pub fn each_fault_gives_one_error_and_no_wrong_frame(subject: Subject) {
    let (mut rng, selector) =
        (seeded(80), own_context(&format!("faults+{}", subject.elements.replace(|c: char| !c.is_alphabetic(), ""))));
    let frames = (0..4).map(|_| Frame::random(&caps("GRAY8", 64, 48), &mut rng));
    let frames: Vec<_> = frames.map(|frame| (frame.clone(), subject.expected(&frame))).collect();
    let hooks = Hooks::of(&selector);
    for fault in [Fault::Build, Fault::Allocation, Fault::Enqueue, Fault::Flush, Fault::Event] {
        let mut reported = 0;
        for nth in 1.. {
            let mut rig = Rig::new(&subject.on(&selector));
            // A program that was built stays built, so each round gets one further.
            hooks.inject(fault, if fault == Fault::Build { nth.min(2) } else { nth });
            let went_well = stream(&mut rig, subject, &frames);
            let has_struck = !hooks.is_pending(fault);
            hooks.inject(fault, 0);
            let errors = rig.errors();
            assert!(errors.len() == 1 && has_struck || errors.is_empty() && went_well, "{fault:?} {nth}: {errors:?}");
            if let [error] = &errors[..] {
                assert_mentions(
                    error,
                    &["OpenCL failed to", if fault == Fault::Build { "injected fault" } else { "out of" }],
                );
                reported += 1;
            }
            if fault != Fault::Build {
                rig.restart();
                assert!(stream(&mut rig, subject, &frames) && rig.errors().is_empty(), "after {fault:?} {nth}");
            }
            rig.bin.set_state(gst::State::Null).unwrap();
            if !has_struck {
                break;
            }
        }
        // A flush that no one waits for is tried again, and then nothing is lost.
        assert!(reported > 0 || fault == Fault::Flush, "{fault:?}");
    }
    assert_eq!(hooks.read(Counter::LiveBytes), 0, "device memory leaked");
}
