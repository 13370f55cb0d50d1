//! Interlaced video through crops and flips: which field is which, in the caps and in the flags.

use gst_video::VideoBufferFlags as Flags;
use gst_video::prelude::*;

use crate::rig::{Rig, seeded};
use crate::support::frame::{Frame, caps};
use crate::support::picture::Grid;

fn field_order(rig: &Rig) -> String {
    rig.output_caps().structure(0).unwrap().get("field-order").unwrap()
}

#[test]
fn the_flag_agrees_with_the_field_order_in_the_caps() {
    let mut rng = seeded(420);
    let orders = ["top-field-first", "bottom-field-first"];
    for (order, properties) in [(0, "video-direction=vert"), (1, "video-direction=180"), (0, "crop-top=1")] {
        let fields = format!("GRAY8,interlace-mode=interleaved,field-order={}", orders[order]);
        let (frame, mut rig) =
            (Frame::random(&caps(&fields, 8, 8), &mut rng), Rig::new(&format!("gpuconvertscale {properties}")));
        let output = rig.pass(&frame.caps, frame.buffer());
        assert_eq!((&*field_order(&rig), output.video_flags().contains(Flags::TFF)), (orders[1 - order], order == 1));
    }
}

/// Each buffer holds one field. The two that come out must weave to what the woven frame would have become.
#[test]
fn single_fields_weave_to_the_cropped_or_flipped_frame() {
    let mut rng = seeded(421);
    let source = Frame::random(&caps("GRAY8", 8, 16), &mut rng).picture().remove(0);
    let mut stream = caps("GRAY8,interlace-mode=alternate,field-order=top-field-first", 8, 16);
    stream.make_mut().set_features(0, Some(gst::CapsFeatures::new(["format:Interlaced"])));
    type SourceRow = fn(usize) -> usize;
    let cases: [(&str, usize, SourceRow); 5] = [
        ("crop-top=2", 14, |y| y + 2),
        ("crop-top=3 crop-bottom=1", 12, |y| y + 3),
        ("video-direction=vert", 16, |y| 15 - y),
        ("video-direction=vert crop-top=1 crop-bottom=3", 12, |y| 12 - y),
        ("crop-top=1", 15, |y| y + 1),
    ];
    for (properties, height, source_row) in cases {
        let mut rig = Rig::new(&format!("gpuconvertscale {properties}"));
        let mut woven = Grid::from_fn(8, height, |_, _| -1.0);
        for (field, flag) in [Flags::TOP_FIELD, Flags::BOTTOM_FIELD].into_iter().enumerate() {
            let rows = (0..8 * 8).map(|index| source.at(index % 8, index / 8 * 2 + field) as u8);
            let mut buffer = gst::Buffer::from_mut_slice(Vec::from_iter(rows));
            buffer.make_mut().set_video_flags(flag);
            let output = rig.pass(&stream, buffer);
            let first_row = usize::from(!output.video_flags().contains(Flags::TOP_FIELD));
            assert!(output.video_flags().contains(Flags::ONEFIELD));
            for (y, row) in (first_row..height).step_by(2).zip(output.map_readable().unwrap().chunks(8)) {
                (0..8).for_each(|x| woven.values[8 * y + x] = row[x].into());
            }
        }
        assert_eq!(woven, Grid::from_fn(8, height, |x, y| source.at(x, source_row(y))), "{properties}");
        assert_eq!(field_order(&rig), ["top-field-first", "bottom-field-first"][source_row(0) % 2], "{properties}");
    }
}
