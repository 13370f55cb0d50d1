//! Times `gpuregioncrop`: NV12 with new regions on each frame, to 224 × 224 planar floats.

use std::time::Duration;

use fastrand::Rng;

use crate::drive::{Stream, Supply, Timing};
use crate::jobs::{HD, Job, Size};
use crate::limits::Hardware;
use crate::parts::{input_for, wall};
use crate::report::Row;
use crate::support::frame::Frame;
use crate::support::regions::{Rectangle, crop_for, mark, random_within};
use crate::support::scale::{Scaling, assert_scaled};
use crate::{Session, peers};

const SIDE: usize = 224;

/// The regions of the frame with this number. The first `large` of them cover most of the frame.
fn regions_of(number: usize, size: Size, (count, large): (usize, usize)) -> Vec<Rectangle> {
    let rng = &mut Rng::with_seed(number as u64);
    (0..count).map(|index| random_within(size, if index < large { 900..=1080 } else { 40..=400 }, rng)).collect()
}

fn time(frame: &Frame, method: &'static str, counts: (usize, usize), side: usize, supply: Supply) -> Timing {
    let queue = if supply == Supply::Resident { "" } else { " ! queue" };
    // A caps filter would hand the sink each buffer on its own.
    let sink = format!("buffer-list=true caps=video/x-raw,format=RGBP_F32LE,width={side},height={side}");
    let size = (frame.width, frame.height);
    let marker = move |buffer: &mut gst::BufferRef, number| mark(buffer, "thing", &regions_of(number, size, counts));
    let elements = format!("gpuregioncrop method={method}{queue}");
    let mut stream = Stream::marked([&elements, &sink], frame, supply, 1, marker).expect("the job should run");
    let timing = stream.time(Duration::from_millis(160)).expect("the job should go on");

    let sample = stream.result().expect("there should be a result");
    let (made, map) = (Frame::from_sample(&sample), gstgpuvision::SourceMap::of(sample.buffer().unwrap()).unwrap());
    let region = [map.x0, map.y0, map.xx * side as f64, map.yy * side as f64].map(|pixels| pixels.round() as u32);
    let scaling = Scaling { method, crop: crop_for(region.into(), 1.0, size).unwrap(), ..Scaling::default() };
    assert_scaled(&made.picture(), &scaling.apply(frame, &made, 0..side), &made, "the first region");
    timing
}

/// The mean bytes of NV12 in the rows that a frame's regions cover.
fn covered_bytes(size: Size, counts: (usize, usize)) -> usize {
    let rows_of = |number| {
        let regions = regions_of(number, size, counts);
        (0..size.1 as u32).filter(|row| regions.iter().any(|(_, y, _, height)| (*y..y + height).contains(row))).count()
    };
    (0..32).map(rows_of).sum::<usize>() / 32 * size.0 * 3 / 2
}

pub fn all(session: &mut Session) {
    let job = Job::scale("NV12", HD, "RGBP_F32LE", (SIDE, SIDE));
    let (frame, hardware) = (input_for(&job), Hardware::open(&session.device));
    let [opencv, torch] =
        ["opencv-regions", "roi_align"].map(|peer| wall(peers::library(session, peer, std::slice::from_ref(&job))[0]));
    let mut rows = Vec::new();
    for (method, counts) in
        [("bilinear", (32, 0)), ("bilinear2", (32, 0)), ("bilinear2", (32, 2)), ("bilinear2", (2, 0))]
    {
        let name = format!("{} regions, {} of them large, {method}", counts.0, counts.1);
        if session.wants(&name) {
            let [resident, host] =
                [Supply::Resident, Supply::Pool].map(|supply| time(&frame, method, counts, SIDE, supply));
            let bytes = [covered_bytes(HD, counts), counts.0 * 3 * SIDE * SIDE * 4];
            let link = (!session.is_cpu()).then(|| hardware.link_time(bytes));
            let [opencv, torch] = [opencv, torch].map(|peer| peer.filter(|_| method == "bilinear"));
            let cells = vec![Some(resident.wall), torch, Some(host.wall), Some(host.cpu), link, opencv];
            rows.push(Row { job: name, cells, ratio: link.or(opencv).map(|theirs| theirs / host.wall) });
        }
    }
    let ratio = if session.is_cpu() { "Speed-up" } else { "Share of the link's rate" };
    let columns = ["Resident", "roi_align from RGB", "Host to host", "CPU time", "Bare transfers", "OpenCV CPU", ratio];
    session.report.table("Regions of 1080p NV12 to 224x224 planar floats", &columns, rows);

    // With such small outputs, the host sets the pace.
    let [few, many] = [1, 129].map(|count| time(&frame, "bilinear", (count, 0), 8, Supply::Resident).wall);
    let row = Row { job: "To 8x8".into(), cells: vec![Some(few), Some(many)], ratio: Some((many - few) / 128.0) };
    session.report.table("The host's time for regions", &["1 region", "129 regions", "Each further region"], vec![row]);
}
