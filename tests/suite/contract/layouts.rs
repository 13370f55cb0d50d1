//! However a frame lies in memory, the result is the same.

use gst_video::{VideoCropMeta, VideoMeta};

use super::Subject;
use crate::rig::{Rig, seeded};
use crate::support::frame::{Frame, caps};

pub fn strides_do_not_matter(subject: Subject) {
    let (mut rng, mut rig) = (seeded(40), subject.rig());
    for (format, height) in [("GRAY8", 5), ("BGR", 5), ("BGR", 45)] {
        let frame = Frame::random(&caps(format, 321, height), &mut rng);
        let plane = frame.planes[0];
        let mut bottom_up =
            gst::Buffer::from_mut_slice(frame.bytes.rchunks(plane.stride).flatten().copied().collect::<Vec<_>>());
        frame.describe(bottom_up.make_mut(), &[(height - 1) * plane.stride], &[-(plane.stride as i32)]);
        let mut in_pieces = gst::Buffer::new();
        frame
            .bytes
            .chunks(frame.bytes.len() / 3 + 1)
            .for_each(|piece| in_pieces.make_mut().append_memory(gst::Memory::from_slice(piece.to_vec())));
        let expected = subject.expected(&frame);
        for (index, buffer) in
            [frame.restrided(0, 0, false), frame.restrided(3, 7, false), bottom_up, in_pieces, rig.pooled(&frame)]
                .into_iter()
                .enumerate()
        {
            assert!(subject.product(&rig.pass(&frame.caps, buffer)) == expected, "{format}, layout {index}");
        }
    }
}

pub fn planes_may_lie_in_separate_memories(subject: Subject) {
    let frame = Frame::random(&caps(subject.planar, 1920, 1080), &mut seeded(41));
    let (mut rig, expected) = (subject.rig(), subject.expected(&frame));
    // Stride 2048, with 8 rows of junk between the planes. The repeats let stripes and pinning set in.
    let padded = frame.restrided(8 * 2048, 128, true);
    for _ in 0..4 {
        assert!(subject.product(&rig.pass(&frame.caps, padded.clone())) == expected);
    }
    let pooled = rig.pooled(&frame);
    assert!(subject.product(&rig.pass(&frame.caps, pooled)) == expected);
}

/// Planes are cut at the chroma sample that covers the corner.
fn cropped(frame: &Frame, left: usize, top: usize) -> Frame {
    let (width, height) = (frame.width - left, frame.height - top);
    Frame::from_rows(&caps(&frame.spec.name, width, height), |plane, y| {
        let (across, down) = frame.spec.subsampling_of(plane.min(1));
        let pixel_bytes = frame.planes[plane].row_bytes / frame.width.div_ceil(across);
        frame.row(plane, y + top / down)[left / across * pixel_bytes..].to_vec()
    })
}

pub fn crops_apply(subject: Subject) {
    let mut rng = seeded(42);
    for format in [subject.planar, "BGR"] {
        let mut whole = Frame::random(&caps(format, 96, 64), &mut rng);
        // No frame holds chroma that lies between samples. `scaling` checks where that goes.
        if format == "NV12" {
            whole.bytes[96 * 64..].chunks_mut(2).for_each(|pair| pair.copy_from_slice(&[90, 200]));
        }
        let part = cropped(&whole, 17, 3);
        let mut buffer = whole.restrided(0, 0, false);
        VideoCropMeta::add(buffer.make_mut(), (17, 3, 79, 61));
        let output = subject.rig().pass(&part.caps, buffer);
        assert!(subject.product(&output) == subject.expected(&part), "{format}");
        let metas = (output.meta::<VideoCropMeta>().is_some(), output.meta::<VideoMeta>().is_some());
        assert_eq!(metas, (subject.passes_frames_through(), subject.passes_frames_through()));
    }
    let whole = Frame::random(&caps("BGR", 96, 64), &mut rng);
    let output = Rig::new(&format!("videocrop left=17 top=3 ! {}", subject.elements)).pass(&whole.caps, whole.buffer());
    assert!(subject.product(&output) == subject.expected(&cropped(&whole, 17, 3)));
}

pub fn arbitrary_layouts_are_right_or_refused(subject: Subject) {
    let (mut rng, mut outcomes) = (seeded(43), [0; 2]);
    for _ in 0..60 {
        let format = [subject.planar, "GRAY8", "BGR"][rng.usize(..3)];
        let blank = Frame::blank(&caps(format, rng.usize(9..50), rng.usize(1..40)));
        let bytes: Vec<u8> = (0..rng.usize(1..blank.bytes.len() * 5)).map(|_| rng.u8(..)).collect();
        let (mut offsets, mut strides) = (Vec::new(), Vec::new());
        for plane in &blank.planes {
            let stride = (plane.row_bytes + rng.usize(..9)) as i32;
            strides.push(
                *rng.choice(&[stride, stride, stride, stride, stride, stride, stride, -stride, 0, i32::MAX, i32::MIN])
                    .unwrap(),
            );
            offsets.push(if rng.u8(..20) == 0 { usize::MAX - rng.usize(..99) } else { rng.usize(..=bytes.len() / 2) });
        }
        let row = |plane: usize, y: usize| {
            let (start, length) =
                (offsets[plane] as i128 + y as i128 * i128::from(strides[plane]), blank.planes[plane].row_bytes);
            let rows_overlap = blank.planes[plane].rows > 1 && (strides[plane].unsigned_abs() as usize) < length;
            bytes.get(usize::try_from(start).ok()?..)?.get(..length).filter(|_| !rows_overlap)
        };
        let is_valid =
            blank.planes.iter().enumerate().all(|(index, plane)| (0..plane.rows).all(|y| row(index, y).is_some()));
        let mut buffer = gst::Buffer::from_mut_slice(bytes.clone());
        blank.describe(buffer.make_mut(), &offsets, &strides);
        if is_valid {
            let tight = Frame::from_rows(&blank.caps, |plane, y| row(plane, y).unwrap().to_vec());
            assert!(
                subject.product(&subject.rig().pass(&blank.caps, buffer)) == subject.expected(&tight),
                "{offsets:?} {strides:?}"
            );
        } else {
            crate::rig::assert_mentions(&subject.rig().refusal(&blank.caps, buffer), &["stride"]);
        }
        outcomes[usize::from(is_valid)] += 1;
    }
    assert!(outcomes.iter().all(|&count| count >= 8), "{outcomes:?}");
}
