//! `gpublobdetect`.

use fastrand::Rng;
use gst_video::VideoRegionOfInterestMeta;

use crate::conversions::converter;
use crate::rig::{Rig, init, seeded};
use crate::support::blobs::{Blob, detect};
use crate::support::frame::{Frame, caps};

fn blobs_in(frame: &Frame, properties: &str) -> Vec<Blob> {
    Blob::all_on(&Rig::new(&format!("gpublobdetect {properties}")).pass(&frame.caps, frame.buffer()))
}

/// A disc's centre, radius and shade.
type Disc = (f64, f64, f64, u8);

fn discs_on_grey(width: usize, height: usize, discs: &[Disc]) -> Frame {
    init();
    Frame::from_rows(&caps("GRAY8", width, height), |_, y| {
        let shade = |x: usize| {
            discs.iter().fold(128.0, |below, &(cx, cy, radius, shade)| {
                below
                    + (radius + 0.5 - (x as f64 - cx).hypot(y as f64 - cy)).clamp(0.0, 1.0) * (f64::from(shade) - below)
            })
        };
        (0..width).map(|x| shade(x).round() as u8).collect()
    })
}

fn scattered_discs(width: usize, height: usize, rng: &mut Rng) -> Frame {
    let discs: Vec<Disc> = (0..80)
        .map(|_| (rng.f64() * width as f64, rng.f64() * height as f64, 3.0 + 30.0 * rng.f64().powi(3), rng.u8(..)))
        .collect();
    let mut frame = discs_on_grey(width, height, &discs);
    frame.bytes.iter_mut().for_each(|byte| *byte = byte.saturating_add(rng.u8(..8)));
    frame
}

#[test]
fn blobs_match_the_reference() {
    let mut rng = seeded(110);
    for (width, height, threshold, octaves) in [(301, 263, 0.0002, 4), (97, 64, 0.0, 2), (330, 200, 0.001, 1)] {
        let frame = scattered_discs(width, height, &mut rng);
        let found = blobs_in(&frame, &format!("threshold={threshold} octaves={octaves} max-blobs=100000"));
        let expected = detect(&frame.picture()[0], threshold, octaves);
        assert!(found.len() == expected.len() && found.len() >= 8, "{} blobs, not {}", found.len(), expected.len());
        for blob in &expected {
            let is_same = |other: &Blob| {
                let distance = (other.x - blob.x).abs() + (other.y - blob.y).abs() + (other.scale - blob.scale).abs();
                distance < 0.02 && (other.response / blob.response - 1.0).abs() < 1e-4 && other.dark == blob.dark
            };
            assert!(found.iter().any(is_same), "{blob:?} was not found");
        }
        assert!(found.is_sorted_by(|a, b| (-a.response, a.y, a.x) <= (-b.response, b.y, b.x)));
    }
}

#[test]
fn discs_are_found_with_their_place_shade_and_size() {
    let mut smaller_scale = 0.0;
    for (index, radius) in [4.0, 6.0, 9.0, 13.0, 19.0, 27.0, 40.0].into_iter().enumerate() {
        let (x, y, dark) = (150.5, 141.0 + 0.25 * index as f64, index % 2 == 0);
        let blob = blobs_in(&discs_on_grey(320, 300, &[(x, y, radius, if dark { 20 } else { 235 })]), "")[0];
        assert!((blob.x - x).hypot(blob.y - y) < 1.0 && blob.dark == dark, "radius {radius}: {blob:?}");
        assert!(blob.scale > smaller_scale && (1.5..2.5).contains(&(radius / blob.scale)), "radius {radius}: {blob:?}");
        smaller_scale = blob.scale;
    }
}

#[test]
fn flat_and_tiny_frames_have_no_blobs() {
    let mut rng = seeded(111);
    assert_eq!(blobs_in(&discs_on_grey(200, 150, &[]), "threshold=0"), []);
    for (width, height) in [(1, 1), (8, 8), (300, 2)] {
        assert_eq!(blobs_in(&Frame::random(&caps("GRAY8", width, height), &mut rng), "threshold=0"), []);
    }
}

#[test]
fn the_strongest_are_kept_and_ties_go_by_place() {
    let noise = Frame::random(&caps("GRAY8", 640, 480), &mut seeded(112));
    let grid: Vec<Disc> =
        (0..300).map(|i| (f64::from(i % 20 * 30 + 30), f64::from(i / 20 * 30 + 30), 4.0, 0)).collect();
    for frame in [noise, discs_on_grey(640, 480, &grid)] {
        let all = blobs_in(&frame, "threshold=0 max-blobs=1000000");
        assert!(all.len() >= 300);
        for most in [1, 50, 50, 299] {
            assert_eq!(blobs_in(&frame, &format!("threshold=0 max-blobs={most}")), all[..most]);
        }
    }
}

#[test]
fn colour_frames_pass_through_with_their_greys_blobs() {
    let grey = scattered_discs(160, 120, &mut seeded(113));
    for format in ["BGR", "NV12"] {
        let frame = converter("", format).run(&grey);
        let (mut rig, input) = (Rig::new("gpublobdetect post-messages=true"), frame.buffer());
        let output = rig.pass(&frame.caps, input.clone());
        assert_eq!(output.peek_memory(0).as_ptr(), input.peek_memory(0).as_ptr());
        let found = Blob::all_on(&output);
        assert!(!found.is_empty() && found == blobs_in(&converter("", "GRAY8").run(&frame), ""));
        let posted = rig
            .bus
            .iter()
            .filter_map(|message| message.structure().filter(|s| s.name() == "blob").map(Blob::from_structure));
        assert_eq!(posted.collect::<Vec<_>>(), found);
        for region in output.iter_meta::<VideoRegionOfInterestMeta>() {
            let (blob, (x, y, width, height)) = (found[region.id() as usize], region.rect());
            assert!(
                (x..x + width).contains(&(blob.x as u32))
                    && (y..y + height).contains(&(blob.y as u32))
                    && x + width <= 160
                    && y + height <= 120
            );
        }
    }
}

#[test]
fn blobs_scale_with_the_picture() {
    let frame = discs_on_grey(96, 96, &[(40.0, 44.0, 6.0, 0)]);
    let [plain, doubled] = ["max-blobs=1", "max-blobs=1 ! gpupyrup"].map(|rest| blobs_in(&frame, rest).remove(0));
    assert_eq!([doubled.x, doubled.y, doubled.scale], [plain.x, plain.y, plain.scale].map(|length| 2.0 * length));
}

#[test]
fn discs_at_every_edge_and_corner_are_found_once() {
    let mut rig = Rig::new("gpublobdetect");
    for (radius, inset) in
        [5.0, 10.0, 18.0].into_iter().flat_map(|r| [0.0, 0.3, 0.6, 1.0, 1.3, 2.0].map(|by| (r, by * r)))
    {
        for (index, shade) in (0..9).zip([20, 235].into_iter().cycle()) {
            let (x, y) = ([inset, 80.0, 160.0 - inset][index % 3], [inset, 66.0, 132.0 - inset][index / 3]);
            let frame = discs_on_grey(161, 133, &[(x, y, radius, shade)]);
            let found = Blob::all_on(&rig.pass(&frame.caps, frame.buffer()));
            let [blob] = found[..] else { panic!("radius {radius} at {x},{y}: {found:?}") };
            assert!((blob.x - x).hypot(blob.y - y) < 0.55 * radius && blob.dark == (shade < 128), "{x},{y}: {blob:?}");
        }
    }
}

#[test]
fn shading_makes_no_blobs_along_the_edges() {
    init();
    let shadings: [fn(f64, f64) -> f64; 5] = [
        |x, _| x,
        |x, y| (x + y) / 2.0,
        |x, y| x * y,
        |x, y| (1.0 - x).powf(2.2) * (1.0 + y) / 2.0,
        // A lens's vignetting.
        |x, y| (1.4 * (x - 0.5).hypot(y - 0.5)).cos().powi(4),
    ];
    for (width, height) in [(40, 40), (160, 120), (641, 359)] {
        for (index, shading) in shadings.iter().enumerate() {
            let frame = Frame::from_rows(&caps("GRAY8", width, height), |_, y| {
                (0..width).map(|x| (255.0 * shading(x as f64 / width as f64, y as f64 / height as f64)) as u8).collect()
            });
            assert_eq!(blobs_in(&frame, ""), [], "shading {index} at {width}x{height}");
        }
    }
}
