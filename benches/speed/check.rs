//! Checks what was timed against the tests' reference, in bands of rows.

use crate::jobs::{BAYER, HDR10, Job, Operation};
use crate::support::blobs::Blob;
use crate::support::colour::{self, Options};
use crate::support::filters;
use crate::support::frame::Frame;
use crate::support::light::{self, BT709, BT2020, Curve, Space};
use crate::support::mosaic::demosaiced;
use crate::support::picture::{Grid, Picture, assert_close, assert_equal};
use crate::support::scale::assert_scaled;
use crate::support::spec::Model;

const BAND: usize = 16;

/// The upper half, which the band's lower edge does not reach.
fn upper(picture: &[Grid]) -> Picture {
    picture.iter().map(|grid| grid.part(0..grid.width, 0..grid.height.div_ceil(2))).collect()
}

fn lower(picture: &[Grid]) -> Picture {
    picture.iter().map(|grid| grid.part(0..grid.width, grid.height / 2..grid.height)).collect()
}

fn floats_of(width: usize, height: usize) -> Frame {
    Frame::blank(&crate::support::frame::caps("RGB_F32LE", width, height))
}

/// From HDR10 as float RGB to the output's format.
fn tone_mapped(hdr: &Picture, output: &Frame) -> Picture {
    let floats = floats_of(hdr[0].width, hdr[0].height);
    let curve = if output.spec.model == Model::Rgb { Curve::Srgb } else { Curve::Video };
    let (from, to) = (Space(Curve::Pq, BT2020), Space(curve, BT709));
    let shown = |x, y| light::convert([0, 1, 2].map(|c| hdr[c].at(x, y)), from, to, 1000.0, 0.0);
    let sdr = (0..3).map(|c| Grid::from_fn(floats.width, floats.height, |x, y| shown(x, y)[c])).collect();
    colour::convert(&sdr, &floats, output, Options::default())
}

/// Roughly what the job makes of some rows, or `None` where the reference has no such shortcut.
fn expected(job: &Job, source: &Picture, input: &Frame, output: &Frame) -> Option<Picture> {
    let each = |filter: &dyn Fn(&Grid) -> Grid| Some(source.iter().map(filter).collect());
    match job.operation {
        Operation::Convert if job.from == BAYER => {
            Some(demosaiced(BAYER, &source[0], true).iter().map(|grid| grid.map(|v| v.clamp(0.0, 255.0))).collect())
        }
        Operation::Convert if job.from == HDR10 => {
            let floats = floats_of(input.width, source[0].height);
            Some(tone_mapped(&colour::convert(source, input, &floats, Options::default()), output))
        }
        Operation::Convert if colour::is_direct(&input.spec, &output.spec) => {
            Some(colour::convert(source, input, output, Options::default()))
        }
        Operation::Up => each(&|grid| filters::up(grid, (2 * grid.width, 2 * grid.height))),
        Operation::Down => each(&filters::down),
        _ => None,
    }
}

/// Of a scaled picture, and of the reference's. A band of rows says nothing about chroma that is filtered down.
fn middle_rows(job: &Job, input: &Frame, output: &Frame) -> (Picture, Picture) {
    let rows = output.height / 4 * 2..output.height.min(output.height / 4 * 2 + 2);
    let resized = |to: &Frame| job.scaled.as_ref().expect("the job scales").settings().apply(input, to, rows.clone());
    let exact = match &*job.from {
        HDR10 => tone_mapped(&resized(&floats_of(output.width, output.height)), output),
        _ => resized(output),
    };
    let channels = if output.spec.subsampling == (1, 1) { exact.len() } else { 1 };
    (output.band(rows)[..channels].into(), exact[..channels].into())
}

/// Panics unless the plugin's output is right.
pub fn assert_right(job: &Job, input: &Frame, sample: &gst::Sample) {
    let (output, what) = (Frame::from_sample(sample), job.to_string());
    let tolerance = if output.spec.float { 1e-5 } else { 0.5 };
    let (top, last_start) = (input.band(0..BAND), (input.height - BAND) / 8 * 8);
    match job.operation {
        Operation::Convert if [HDR10, BAYER].contains(&&*job.from) => {
            let exact = expected(job, &top, input, &output).unwrap();
            assert_close(&upper(&output.band(0..BAND)), &upper(&exact), &what, |_, _| 1.0);
        }
        Operation::Convert => {
            for (rows, half) in [(0..BAND, upper as fn(&[Grid]) -> Picture), (last_start..input.height, lower)] {
                let exact =
                    expected(job, &input.band(rows.clone()), input, &output).expect("timed conversions are direct");
                colour::assert_near(
                    &half(&input.band(rows.clone())),
                    input,
                    &half(&exact),
                    &half(&output.band(rows)),
                    &output,
                );
            }
        }
        Operation::Scale => {
            let (actual, exact) = middle_rows(job, input, &output);
            assert_scaled(&actual, &exact, &output, &what);
        }
        Operation::Up | Operation::Down => {
            for (rows, half) in [(0..BAND, upper as fn(&[Grid]) -> Picture), (last_start..input.height, lower)] {
                let scaled = |row: usize| if job.operation == Operation::Up { 2 * row } else { row.div_ceil(2) };
                let exact = expected(job, &input.band(rows.clone()), input, &output).unwrap();
                assert_close(
                    &half(&output.band(scaled(rows.start)..scaled(rows.end))),
                    &half(&exact),
                    &what,
                    |_, _| tolerance,
                );
            }
        }
        Operation::Integral => {
            let mut totals = vec![0.0; output.spec.channels()];
            for first in (0..input.height).step_by(BAND) {
                let band = input.band(first..(first + BAND).min(input.height));
                totals.iter_mut().zip(band).for_each(|(total, grid)| *total += grid.values.iter().sum::<f64>());
            }
            for (grid, total) in output.band(output.height - 1..output.height).iter().zip(totals) {
                assert!((grid.values[grid.width - 1] - total).abs() <= 1e-12 * total, "{what}");
            }
            let exact: Picture =
                top.iter().take(output.spec.channels()).map(|grid| filters::integral(grid, false, false)).collect();
            assert_close(&output.band(0..BAND), &exact, &what, |_, _| 1e-7);
        }
        Operation::Pyramid | Operation::Orb => {
            let level = gstgpuvision::PyramidInfo::from_caps(&output.caps).unwrap().levels()[1];
            let (columns, size) =
                (level.x as usize..(level.x + level.width) as usize, (level.width as usize, level.height as usize));
            let first = &input.picture()[0];
            let exact =
                if job.operation == Operation::Pyramid { filters::down(first) } else { filters::shrink(first, size) };
            let actual = output.band(0..BAND)[0].part(columns, 0..BAND);
            assert_close(&[actual], &[exact.part(0..size.0, 0..BAND)], &what, |_, _| tolerance);
        }
        Operation::Laplacian => assert_close(&output.band(0..BAND), &top, &what, |_, _| 1e-5),
        Operation::Blobs => {
            assert_equal(&output.band(0..BAND), &top, &what);
            let blobs = Blob::all_on(sample.buffer().unwrap());
            let shade_at = |blob: &Blob| input.row(0, blob.y.round() as usize)[blob.x.round() as usize];
            assert!(!blobs.is_empty() && blobs[..20].iter().all(|blob| blob.dark == (shade_at(blob) < 128)), "{what}");
        }
        Operation::Chain => {
            let like = |size: &Frame| Frame::blank(&crate::support::frame::caps("RGBA", size.width, BAND));
            let rgba = colour::convert(&top, input, &like(input), Options::default());
            let halved: Picture =
                rgba.iter().map(|grid| filters::down(&grid.map(|value| value.round().clamp(0.0, 255.0)))).collect();
            let exact = colour::convert(&halved, &like(&output), &output, Options::default());
            assert_close(&upper(&output.band(0..BAND / 2)), &upper(&exact), &what, |_, _| 1.5);
        }
    }
}

/// Peers filter differently, so their first channel only has to follow the reference's.
pub fn resembles(job: &Job, input: &Frame, sample: &gst::Sample) -> bool {
    let output = Frame::from_sample(sample);
    let (actual, exact) = match expected(job, &input.band(0..BAND), input, &output) {
        Some(exact) => (output.band(0..exact[0].height), exact),
        None if job.operation == Operation::Scale => middle_rows(job, input, &output),
        None => return true,
    };
    let (exact, actual) = (&exact[0].values, &actual[0].values);
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let covariance =
        |a: &[f64], b: &[f64]| mean(&a.iter().zip(b).map(|(a, b)| a * b).collect::<Vec<_>>()) - mean(a) * mean(b);
    covariance(exact, actual) > 0.15 * (covariance(exact, exact) * covariance(actual, actual)).sqrt()
}
