//! Times `gpuwarp` on NV12, and sensor levels on Bayer.

use std::time::Duration;

use gst::prelude::*;

use crate::drive::{Stream, Supply, Timing, measure, median};
use crate::jobs::{BAYER, HD, Job, Size, UHD};
use crate::limits::Hardware;
use crate::parts::{input_for, wall};
use crate::report::Row;
use crate::support::frame::Frame;
use crate::support::warp::Warping;
use crate::{Session, peers};

/// The same lens is in `peers.py`.
fn wide_angle((width, height): Size) -> Warping {
    let [width, height] = [width as f64, height as f64];
    let (matrix, distortion) =
        (vec![0.6 * width, 0.6 * width, width / 2.0, height / 2.0], vec![-0.3, 0.1, 1e-3, 1e-3, -0.01]);
    Warping { method: "bilinear2", matrix, distortion, ..Warping::default() }
}

fn elements(warping: &Warping, job: &Job) -> String {
    let properties: Vec<_> = warping.properties().iter().map(|(name, value)| format!("{name}=\"{value}\"")).collect();
    format!("gpuwarp {} ! capsfilter caps=video/x-raw,format={}", properties.join(" "), job.to)
}

fn time(warping: &Warping, job: &Job, frame: &Frame, supply: Supply) -> Timing {
    let queue = if supply == Supply::Resident { "" } else { " ! queue" };
    let outcome = measure(&(elements(warping, job) + queue), frame, supply).expect("the job should run");
    let (made, rows) = (Frame::from_sample(&outcome.sample), frame.height / 4 * 2..frame.height / 4 * 2 + 2);
    let (actual, exact) = (made.band(rows.clone()), warping.apply(frame, &made, rows));
    let errors =
        actual[0].values.iter().zip(&exact[0].values).map(|(got, wanted)| (got - wanted.clamp(0.0, 255.0)).abs());
    assert!(errors.fold(0.0, f64::max) <= 1.0, "{warping:?} gave the wrong picture");
    outcome.timing
}

fn time_of_a_pan(warping: &Warping, job: &Job, frame: &Frame) -> f64 {
    let mut stream = Stream::open(&elements(warping, job), frame, Supply::Resident, 1).expect("the job should run");
    stream.before_each_frame(|element, frame| element.set_property("pan", (frame % 8) as f64 / 100.0));
    median((0..4).filter_map(|_| Some(stream.run(Duration::from_millis(80))?.1)).collect())
}

pub fn all(session: &mut Session) {
    let (hardware, mut rows) = (Hardware::open(&session.device), Vec::new());
    for size in [HD, UHD] {
        let (lens, fisheye) =
            (wide_angle(size), Warping { method: "bilinear2", lens_fov: 180.0, ..Warping::default() });
        let cases = [
            ("A lens", "BGR", lens.clone()),
            ("A lens", "NV12", lens.clone()),
            ("A lens, catrom", "BGR", Warping { method: "catrom", ..lens.clone() }),
            ("A lens, shrunk", "BGR", Warping { fov: 90.0, ..lens }),
            ("A fisheye's pan", "BGR", Warping { angles: [0.0, 20.0, 0.0], fov: 70.0, ..fisheye.clone() }),
            ("A panorama", "BGR", Warping { is_equirectangular: true, fov: 180.0, ..fisheye }),
        ];
        for (index, (name, to, warping)) in cases.into_iter().enumerate() {
            let job = Job::convert("NV12", to, size);
            if !session.wants(&format!("{name}: {job}")) {
                continue;
            }
            let frame = input_for(&job);
            let [resident, host] = [Supply::Resident, Supply::Pool].map(|supply| time(&warping, &job, &frame, supply));
            let bytes = [frame.bytes.len(), size.0 * size.1 * 3 / if to == "BGR" { 1 } else { 2 }];
            let link = (!session.is_cpu()).then(|| hardware.link_time(bytes));
            let opencv =
                (index == 0).then(|| wall(peers::library(session, "remap", std::slice::from_ref(&job))[0])).flatten();
            let panning = time_of_a_pan(&warping, &job, &frame);
            let cells = vec![Some(resident.wall), Some(panning), Some(host.wall), Some(host.cpu), link, opencv];
            rows.push(Row {
                job: format!("{name}: {job}"),
                cells,
                ratio: link.or(opencv).map(|theirs| theirs / host.wall),
            });
        }
    }
    let ratio = if session.is_cpu() { "Speed-up" } else { "Share of the link's rate" };
    let columns =
        ["Resident", "With a new view each frame", "Host to host", "CPU time", "Bare transfers", "OpenCV CPU", ratio];
    session.report.table("Warps", &columns, rows);

    let rows = session.select([Job::convert(BAYER, "RGBx", UHD)]).into_iter().map(|job| {
        let levels = "black-level=16 gains=<1.9,1,1.6> linear-input=true";
        let cells = ["gpucolorconvert".into(), format!("gpucolorconvert {levels}"), format!("gpuwarp roll=1 {levels}")]
            .map(|element| {
                let elements = format!("{element} ! capsfilter caps=video/x-raw,format=RGBx");
                measure(&elements, &input_for(&job), Supply::Resident).map(|outcome| outcome.timing.wall)
            });
        Row { job: job.to_string(), cells: cells.into(), ratio: None }
    });
    let rows = rows.collect();
    session.report.table("Sensor levels, resident", &["Without", "With", "With a warp too", ""], rows);
}
