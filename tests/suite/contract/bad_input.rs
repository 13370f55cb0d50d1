//! Bad input gets one error that gives the numbers.

use gstgpuvision::hooks::{Counter, Hooks};

use super::Subject;
use crate::rig::{Rig, assert_mentions, own_context, seeded};
use crate::support::frame::{Frame, caps};

pub fn short_buffers_are_refused(subject: Subject) {
    let frame = Frame::blank(&caps("GRAY8", 64, 48));
    for size in [0, 1, 3071] {
        let refusal = subject.rig().refusal(&frame.caps, gst::Buffer::with_size(size).unwrap());
        assert_mentions(&refusal, &[&format!("has {size} bytes"), "3072"]);
    }
    let mut lying = frame.buffer();
    frame.describe(lying.make_mut(), &[0], &[128]);
    assert_mentions(&subject.rig().refusal(&frame.caps, lying), &["3072 bytes", "stride 128", "6080"]);
    let smaller = Frame::blank(&caps("GRAY8", 32, 48)).restrided(0, 32, false);
    assert_mentions(&subject.rig().refusal(&frame.caps, smaller), &["32x48", "64x48"]);
    let other_format = Frame::blank(&caps("BGR", 64, 48)).restrided(0, 0, false);
    assert_mentions(&subject.rig().refusal(&frame.caps, other_format), &["BGR", "GRAY8"]);
}

pub fn frames_over_the_limits_are_refused(subject: Subject) {
    for (width, height) in [(32_769, 8), (8, 100_000), (i32::MAX as usize, i32::MAX as usize)] {
        let refusal = subject.rig().refusal(&caps("GRAY8", width, height), gst::Buffer::new());
        assert_mentions(&refusal, &[&format!("{width}x{height}"), "32768"]);
    }
    let selector = own_context(&format!("small+{}", subject.elements.len()));
    let refusal = Rig::new(&subject.on(&selector)).refusal(&caps("GRAY8", 8192, 4320), gst::Buffer::new());
    assert_mentions(&refusal, &["8192x4320", "35389440 bytes", "16776960"]);
    assert_eq!(Hooks::of(&selector).read(Counter::LiveBytes), 0);

    // Within those limits, small work-groups and little local memory change nothing.
    let frame = Frame::random(&caps("BGR", 150, 40), &mut seeded(70));
    assert!(
        subject.product(&Rig::new(&subject.on(&selector)).pass(&frame.caps, frame.buffer()))
            == subject.expected(&frame)
    );
}
