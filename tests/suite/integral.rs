//! `gpuintegral`.

use gstgpuvision::FrameView;

use crate::pyramids::{DEPTHS_AND_CHANNELS, sizes};
use crate::rig::{Rig, assert_mentions, init, own_context, seeded, share_of};
use crate::support::filters::integral;
use crate::support::frame::{Frame, caps};
use crate::support::picture::{Picture, assert_close};
use crate::support::spec::Model;

fn exact_tables(frame: &Frame, squared: bool, pad: bool) -> Picture {
    let channels = if frame.spec.model == Model::Yuv { 1 } else { frame.spec.channels() };
    frame.picture()[..channels].iter().map(|grid| integral(grid, squared, pad)).collect()
}

#[track_caller]
pub fn check_table(frame: &Frame, table: &Frame, squared: bool, pad: bool) {
    let mut exact = exact_tables(frame, squared, pad);
    let share = match (table.spec.float, table.spec.bits[0]) {
        (true, 32) => 1e-6,
        (true, _) => 1e-12,
        (false, bits) => {
            exact = exact.iter().map(|grid| grid.map(|sum| sum % 2f64.powi(bits as i32))).collect();
            0.0
        }
    };
    assert_eq!(table.spec.model, Model::Table);
    assert_close(&table.picture(), &exact, &format!("{} to {}", frame.caps, table.spec.name), |c, index| {
        share * exact[c].values[index]
    });
}

#[test]
fn tables_match_the_reference() {
    let (mut rng, mut rig) = (seeded(30), Rig::new("gpuintegral"));
    for format in share_of(DEPTHS_AND_CHANNELS) {
        for (width, height) in sizes(&mut rng) {
            let frame = Frame::random(&caps(format, width, height), &mut rng);
            check_table(&frame, &rig.run_somehow(&frame, &mut rng), false, false);
        }
    }
}

#[test]
fn squares_padding_and_named_types_match_the_reference() {
    let mut rng = seeded(31);
    let cases = [
        ("NV12", false, true, "GRAY_SUM_U32LE"),
        ("YUY2", true, false, "GRAY_SUM_U64LE"),
        ("P010_10LE", true, true, "GRAY_SUM_F64LE"),
        ("GRAY16_LE", true, false, "GRAY_SUM_U32LE"),
        ("RGB48_LE", true, true, "RGB_SUM_U64LE"),
        ("BGRx", false, true, "BGR_SUM_F32LE"),
        ("RGBP_F32LE", true, true, "RGB_SUM_F32LE"),
    ];
    for (format, squared, pad, table) in share_of(cases) {
        let mode = if squared { "squared" } else { "sum" };
        let mut rig =
            Rig::new(&format!("gpuintegral mode={mode} pad={pad} ! capsfilter caps=video/x-raw,format={table}"));
        for (width, height) in [(1, 1), (16, 8), (1040, 16), (336, 307)] {
            let frame = Frame::random(&caps(format, width, height), &mut rng);
            check_table(&frame, &rig.run(&frame), squared, pad);
        }
    }
}

#[test]
fn the_default_type_cannot_overflow() {
    let mut rig = Rig::new("gpuintegral");
    let white = |width, height| Frame::from_rows(&caps("GRAY8", width, height), |_, _| vec![255]);
    let (small, large) = (white(4096, 2160), white(7680, 4320));
    let table = rig.pass(&small.caps, small.buffer());
    assert_eq!(FrameView::<u32>::new(&table, &rig.output_caps()).unwrap().pixel(4095, 2159), [2_256_076_800]);
    let table = rig.pass(&large.caps, large.buffer());
    assert_eq!(FrameView::<u64>::new(&table, &rig.output_caps()).unwrap().pixel(7679, 4319), [8_460_288_000]);

    // 65535 * 65537 is the largest 32-bit number.
    for (height, name) in [(256, "GRAY_SUM_U32LE"), (257, "GRAY_SUM_U64LE")] {
        assert_eq!(rig.run(&Frame::blank(&caps("GRAY16_LE", 256, height))).spec.name, name);
    }
    assert_eq!(rig.run(&Frame::blank(&caps("GRAY_F32LE", 2, 2))).spec.name, "GRAY_SUM_F64LE");
}

#[test]
fn a_sink_that_takes_only_pictures_gets_one() {
    let mut rng = seeded(32);
    let cases = [
        ("I420", true, "GRAY8"),
        ("BGR", false, "BGR"),
        ("RGBA64_LE", true, "RGBA64_LE"),
        ("GRAY_F32LE", false, "GRAY16_LE"),
    ];
    for (format, pad, shown) in cases {
        let frame = Frame::random(&caps(format, 75, 41), &mut rng);
        let picture = Rig::new(&format!("gpuintegral pad={pad} ! videoconvert")).run(&frame);
        assert_eq!(picture.spec.name, shown);
        let scale = picture.spec.top(0) / (frame.spec.top(0) * 75.0 * 41.0);
        let exact: Picture = exact_tables(&frame, false, pad).iter().map(|grid| grid.map(|sum| sum * scale)).collect();
        assert_close(&picture.picture(), &exact, format, |_, _| 0.52);
    }
}

#[test]
fn a_device_without_doubles_gives_the_same_tables() {
    let mut rng = seeded(33);
    let mut wild = |format, rare: [f32; 3]| {
        let values: Vec<f32> = (0..90 * 70)
            .map(|index| match index {
                4000 | 5000 | 6000 => rare[index / 1000 - 4],
                ..200 => f32::from_bits(rng.u32(..1 << 24)),
                _ => (rng.f32() - 0.5) * 2f32.powi(rng.i32(-20..20) * (1 + index as i32 / 1200)),
            })
            .collect();
        Frame::from_rows(&caps(format, 90, 70), |_, y| bytemuck::cast_slice(&values[90 * y..][..90]).to_vec())
    };
    let floats =
        [[0.0, f32::MAX, -f32::MAX], [f32::INFINITY, f32::NEG_INFINITY, f32::NAN]].map(|rare| wild("GRAY_F32LE", rare));
    let others = [("RGB_F32LE", 300, 41), ("GRAY16_LE", 3000, 2500)];
    let others = others.map(|(format, width, height)| Frame::random(&caps(format, width, height), &mut rng));
    let without = own_context("no-doubles");
    for (frame, mode) in floats.iter().chain(&others).flat_map(|frame| [(frame, "sum"), (frame, "squared")]) {
        let wanted = if frame.spec.float { "" } else { "! capsfilter caps=video/x-raw,format=GRAY_SUM_F64LE" };
        let [soft, usual] = [format!("device={without}"), String::new()]
            .map(|device| Rig::new(&format!("gpuintegral mode={mode} {device} {wanted}")).run(frame));
        assert!(soft.spec.name.ends_with("_SUM_F64LE"));
        for (soft, usual) in soft.picture().iter().zip(&usual.picture()) {
            let is_same = |(a, b): (&f64, &f64)| a == b || a.is_nan() && b.is_nan();
            assert!(soft.values.iter().zip(&usual.values).all(is_same), "{mode} of {}", frame.caps);
        }
    }
    let table = Rig::new(&format!("gpuintegral device={without}")).run(&others[0]);
    check_table(&others[0], &table, false, false);
}

#[test]
fn a_frame_view_refuses_the_wrong_type_and_a_short_buffer() {
    init();
    let frame = Frame::blank(&caps("GRAY_SUM_U32LE", 4, 4));
    let refusal = FrameView::<f32>::new(&frame.buffer(), &frame.caps).err().unwrap();
    assert_mentions(&refusal.to_string(), &["GRAY_SUM_U32LE", "f32"]);
    let refusal = FrameView::<u32>::new(&gst::Buffer::with_size(63).unwrap(), &frame.caps).err().unwrap();
    assert_mentions(&refusal.to_string(), &["63 bytes"]);
}
