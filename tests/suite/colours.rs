//! The colour models: every 8-bit colour, and the extremes of 16-bit and float.

use crate::conversions::{check, converter};
use crate::rig::{init, seeded, share_of};
use crate::support::colour::{Options, decode, encode};
use crate::support::frame::{Frame, caps};
use crate::support::spec::{Model, Spec};

/// Calls `is_right(input, output)` for each of the 2^24 triples.
fn check_all_triples(from: &str, to: &str, is_right: impl Fn([f64; 3], &[u8]) -> bool) {
    init();
    // The arithmetic is the same on every memory path, so a run that takes a share of the tests takes one of the rows.
    let rows: Vec<usize> = share_of(0..4096).collect();
    let frame = Frame::from_rows(&caps(from, 4096, rows.len()), |_, y| {
        (0..4096).flat_map(|x: usize| <[u8; 3]>::try_from(&(rows[y] * 4096 + x).to_le_bytes()[..3]).unwrap()).collect()
    });
    let result = converter("", to).run(&frame);
    for (input, output) in frame.bytes.chunks(3).zip(result.bytes.chunks(result.spec.channels())) {
        assert!(is_right([0, 1, 2].map(|c| input[c].into()), output), "{from} {input:?} became {to} {output:?}");
    }
}

fn equals(exact: [f64; 3], output: &[u8]) -> bool {
    output.iter().zip(exact).all(|(&got, exact)| got == exact as u8)
}

#[test]
fn integer_models_are_exact_for_every_colour() {
    for name in ["GRAY8", "YCrCb", "XYZ", "HSV", "HSV_FULL"] {
        init();
        let Spec { model, hue_range, .. } = Spec::of(name);
        check_all_triples("RGB", name, |rgb, output| equals(encode(model, rgb, 255.0, hue_range), output));
        if matches!(model, Model::YCrCb | Model::Xyz) {
            check_all_triples(name, "RGB", |pixel, output| equals(decode(model, pixel, 255.0), output));
        }
    }
}

#[test]
fn hue_models_round_to_nearest_for_every_colour() {
    const NEAR: f64 = 0.501;
    for name in ["HSV", "HSV_FULL", "HLS", "HLS_FULL"] {
        init();
        let Spec { model, hue_range, .. } = Spec::of(name);
        check_all_triples(name, "RGB", |[hue, b, c], output| {
            let exact = decode(model, [hue * 360.0 / hue_range, b / 255.0, c / 255.0], 1.0);
            output.iter().zip(exact).all(|(&got, exact)| (f64::from(got) - 255.0 * exact).abs() < NEAR)
        });
        if model == Model::Hls {
            check_all_triples("RGB", name, |rgb, output| {
                let [hue, lightness, saturation] = encode(model, rgb.map(|value| value / 255.0), 1.0, 360.0);
                let [h, l, s] = [0, 1, 2].map(|c| f64::from(output[c]));
                let distance = (h - hue * hue_range / 360.0).abs();
                h < hue_range
                    && distance.min(hue_range - distance) < NEAR
                    && (l - 255.0 * lightness).abs() < NEAR
                    && (s - 255.0 * saturation).abs() < NEAR + 0.01
            });
        }
    }
}

#[test]
fn sixteen_bit_models_hold_at_their_extremes() {
    init();
    let levels = [0u16, 1, 32767, 32768, 65534, 65535];
    let row: Vec<u8> =
        (0..216).flat_map(|i| [i % 6, i / 6 % 6, i / 36]).flat_map(|level| levels[level].to_le_bytes()).collect();
    let pairs = [
        ("RGB48_LE", "GRAY16_LE"),
        ("RGB48_LE", "YCrCb_16LE"),
        ("YCrCb_16LE", "RGB48_LE"),
        ("RGB48_LE", "XYZ_16LE"),
        ("XYZ_16LE", "BGR48_LE"),
        ("RGB48_LE", "HSV"),
        ("RGB48_LE", "RGB16"),
    ];
    for (from, to) in pairs {
        let frame = Frame::from_rows(&caps(from, 216, 1), |_, _| row.clone());
        check(&frame, &converter("", to).run(&frame), Options::default());
    }
}

#[test]
fn float_models_are_within_their_tolerances() {
    let mut rng = seeded(9);
    for name in ["GRAY_F32LE", "YCrCb_F32LE", "XYZ_F32LE", "HSV_F32LE", "HLS_F32LE"] {
        for (from, to) in [("RGB_F32LE", name), (name, "RGB_F32LE")] {
            let frame = Frame::random(&caps(from, 256, 128), &mut rng);
            check(&frame, &converter("", to).run(&frame), Options::default());
        }
    }
}

/// Converts one row of float pixels, and returns each channel of the result.
fn convert_floats(from: &str, to: &str, pixels: &[[f32; 3]]) -> Vec<Vec<f64>> {
    init();
    let frame = Frame::from_rows(&caps(from, pixels.len(), 1), |_, _| {
        pixels.as_flattened().iter().flat_map(|v| v.to_le_bytes()).collect()
    });
    converter("", to).run(&frame).picture().into_iter().map(|grid| grid.values).collect()
}

#[test]
fn floats_are_clamped_only_on_the_way_to_integers() {
    let odd = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -0.25, 1.5, 1e30, 1.0, 0.5].map(|value| [value; 3]);
    assert_eq!(convert_floats("RGB_F32LE", "RGB", &odd)[1], [0.0, 255.0, 0.0, 0.0, 255.0, 255.0, 255.0, 128.0]);
    assert_eq!(
        convert_floats("RGB_F32LE", "GRAY16_LE", &odd)[0][..7],
        [0.0, 65535.0, 0.0, 0.0, 65535.0, 65535.0, 65535.0]
    );
    let yuv = convert_floats("RGB_F32LE", "Y444", &odd);
    assert_eq!((&yuv[0][..5], &yuv[1][..]), (&[16.0, 235.0, 16.0, 16.0, 235.0][..], &[128.0; 8][..]));
    let kept = &convert_floats("RGB_F32LE", "BGR_F32LE", &odd)[0];
    assert!(kept[0].is_nan() && kept[1..].iter().zip(&odd[1..]).all(|(got, pixel)| *got == f64::from(pixel[0])));
    let hsv = convert_floats(
        "RGB_F32LE",
        "HSV_F32LE",
        &[[2.0, 1.0, 0.0], [-1.0, -2.0, -2.0], [f32::NAN; 3], [1.0, 0.0, 1e-9]],
    );
    assert!((hsv[0][0] - 30.0).abs() < 1e-4 && hsv[0][1..] == [0.0; 3]);
    assert_eq!((&hsv[1][..2], &hsv[2][..2]), (&[1.0, 1.0][..], &[2.0, -1.0][..]));
}

#[test]
fn any_hue_wraps() {
    let hues =
        [-30.0, 360.0, 1e10, -1e10, 3e38, -1e-20, 16_777_217.0, 725.5, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
    for (name, model, rest) in [("HSV_F32LE", Model::Hsv, [1.0, 1.0]), ("HLS_F32LE", Model::Hls, [0.5, 1.0])] {
        let pixels = hues.map(|hue| [hue, rest[0], rest[1]]);
        let rgb = convert_floats(name, "RGB_F32LE", &pixels);
        for (index, pixel) in pixels.iter().enumerate() {
            let exact = decode(model, pixel.map(f64::from), 1.0);
            assert!((0..3).all(|c| (rgb[c][index] - exact[c]).abs() < 1e-5), "hue {}", pixel[0]);
        }
    }
    let pixel = |from, to, bytes: [u8; 3]| {
        converter("", to).run(&Frame::from_rows(&caps(from, 1, 1), |_, _| bytes.into())).bytes
    };
    assert_eq!(pixel("RGB", "HLS", [255, 0, 1])[0], 0);
    assert_eq!(pixel("HSV", "RGB", [200, 255, 255]), pixel("HSV", "RGB", [20, 255, 255]));
}

#[test]
fn white_565_stays_white_unless_low_bits_are_zero() {
    init();
    let all = Frame::from_rows(&caps("RGB16", 256, 256), |_, y| (0..=255).flat_map(|x| [x, y as u8]).collect());
    for (zero_low_bits, property, white) in [(false, "", [255, 255, 255]), (true, "low-bits=zero", [248, 252, 248])] {
        let rgb = converter(property, "RGB").run(&all);
        check(&all, &rgb, Options { zero_low_bits, ..Options::default() });
        assert!(rgb.bytes.ends_with(&white));
    }
    let faint = Frame::from_rows(&caps("RGBA", 2, 1), |_, _| vec![255, 255, 255, 1, 255, 255, 255, 0]);
    assert_eq!(converter("", "ARGB1555").run(&faint).bytes, [0xff, 0xff, 0xff, 0x7f]);
    assert_eq!(converter("", "RGB15").run(&faint).bytes, [0xff, 0x7f, 0xff, 0x7f]);
}

#[test]
fn rgb_decoded_from_integers_stays_in_range() {
    let mut rng = seeded(10);
    for (from, to) in [("NV12", "HSV_F32LE"), ("NV12", "RGBP_F32LE"), ("XYZ", "RGB_F32LE"), ("P010_10LE", "GRAY_F32LE")]
    {
        let result = converter("", to).run(&Frame::random(&caps(from, 64, 48), &mut rng));
        let shares = result.picture().into_iter().skip(result.spec.has_hue().into()).flat_map(|grid| grid.values);
        assert_eq!(shares.fold((1.0, 0.0), |(low, high), share| (share.min(low), share.max(high))), (0.0, 1.0), "{to}");
    }
}
