//! The parts of the benchmark that time `gpuconvertscale`.

use std::time::Duration;

use crate::drive::{Stream, Supply, median};
use crate::jobs::{HD, HDR10, Job, Size, UHD};
use crate::limits::Hardware;
use crate::parts::{element_peers, input_for, lowest, plugin, row, wall};
use crate::{Session, peers};

const SMALL: Size = (640, 360);

/// From host memory to host memory, beside the link and GStreamer's own elements.
pub fn host(session: &mut Session) {
    let jobs = [HD, UHD].into_iter().flat_map(|size| {
        let rotated = Job::scale("NV12", size, "NV12", (size.1, size.0)).with(|job| job.rotation = "90r");
        [
            Job::scale("NV12", size, "RGB", SMALL),
            Job::scale("NV12", size, "NV12", (1280, 720)),
            Job::scale("NV12", size, "BGRA", (2560, 1440)).with(|job| job.method = "lanczos"),
            Job::scale("BGRA", size, "NV12", (1280, 720)),
            Job::scale("NV12", size, "RGB", SMALL)
                .with(|job| job.crop = [size.0 / 4, size.0 / 4, size.1 / 4, size.1 / 4]),
            rotated,
            Job::tensor(size, "bilinear2"),
            Job { to: "RGBP_F16LE".into(), ..Job::tensor(size, "bilinear2") },
        ]
    });
    against_link_and_elements(session, "Scaling from the pool, with a queue", jobs.collect());
}

pub fn against_link_and_elements(session: &mut Session, title: &str, jobs: Vec<Job>) {
    let hardware = Hardware::open(&session.device);
    let rows = session.select(jobs).into_iter().map(|job| {
        let frame = input_for(&job);
        let ours = plugin(&job, &frame, Supply::Pool, true);
        let cropped_rows = job.scaled.as_ref().map_or(0, |scaled| scaled.crop[2] + scaled.crop[3]);
        let uploaded = ours.bytes[0] / job.size.1 * (job.size.1 - cropped_rows);
        let link = (!session.is_cpu()).then(|| hardware.link_time([uploaded, ours.bytes[1]]));
        let theirs = element_peers(session, &job, &frame, Supply::Pool).map(wall);
        let cells = [Some(ours.timing.wall), Some(ours.timing.cpu), link].into_iter().chain(theirs);
        row(&job, cells, lowest(theirs), ours.timing.wall)
    });
    let columns =
        ["gpuvision", "CPU time", "Bare transfers", "videoconvertscale", "cudaconvertscale", "GL", "Speed-up"];
    let rows = rows.collect();
    session.report.table(title, &columns, rows);
}

/// NV12 to a letterboxed, normalised tensor, beside the libraries.
pub fn tensor(session: &mut Session) {
    let jobs = session.select([HD, UHD].map(|size| Job::tensor(size, "bilinear")));
    let [usual, in_place] = ["usual-tensor", "opencv-cpu"].map(|peer| peers::library(session, peer, &jobs));
    let rows = jobs.iter().enumerate().map(|(index, job)| {
        let frame = input_for(job);
        let [ours, alone] = [true, false].map(|queued| plugin(job, &frame, Supply::Pool, queued).timing);
        let timings = [Some(ours), Some(alone), usual[index], in_place[index]];
        row(
            job,
            timings.into_iter().flat_map(|timing| [wall(timing), timing.map(|timing| timing.cpu)]),
            wall(usual[index]),
            ours.wall,
        )
    });
    let columns = [
        "gpuvision",
        "CPU",
        "With no queue",
        "CPU",
        "OpenCV and NumPy",
        "CPU",
        "The same, in place",
        "CPU",
        "Speed-up",
    ];
    let rows = rows.collect();
    session.report.table("The tensor job, host to host", &columns, rows);

    let methods = ["bilinear", "area", "lanczos", "bilinear2"];
    let jobs = session.select([HD, UHD].into_iter().flat_map(|size| methods.map(|method| Job::tensor(size, method))));
    let [npp, torch] = ["npp", "torch"].map(|peer| peers::library(session, peer, &jobs));
    let rows = jobs.iter().enumerate().map(|(index, job)| {
        let (ours, theirs) =
            (plugin(job, &input_for(job), Supply::Resident, false).timing.wall, [npp[index], torch[index]].map(wall));
        row(job, [Some(ours), theirs[0], theirs[1]], lowest(theirs), ours)
    });
    let rows = rows.collect();
    session.report.table("The tensor job, resident", &["gpuvision", "NPP", "PyTorch", "Speed-up"], rows);
}

/// With input and output on the device, where the kernel alone sets the pace.
pub fn resident(session: &mut Session) {
    let jobs = [HD, UHD].into_iter().flat_map(|size| {
        [
            Job::scale("NV12", size, "RGB", SMALL),
            Job::scale("NV12", size, "RGB", SMALL).with(|job| job.method = "bilinear"),
            Job::scale("NV12", size, "NV12", (1280, 720)),
            Job::scale("NV12", size, "BGRx", (2560, 1440)).with(|job| job.method = "lanczos"),
            Job::scale("BGRx", size, "NV12", (1280, 720)),
            Job::scale("I420", size, "RGB", (417, 233)).with(|job| job.method = "catrom"),
            Job::scale("NV12", size, "NV12", (size.1, size.0)).with(|job| job.rotation = "90r"),
            Job::tensor(size, "bilinear2"),
            Job::tensor(size, "bilinear"),
            Job::tensor(size, "lanczos"),
            Job::scale("I420", size, "I420", (1280, 720)),
            Job::scale("RGBA", size, "RGBA", (1280, 720)),
            Job::scale(HDR10, size, "RGB", (1280, 720)),
        ]
    });
    let rows = session.select(jobs).into_iter().map(|job| {
        let ours = plugin(&job, &input_for(&job), Supply::Resident, false);
        row(&job, [Some(ours.timing.wall), Some(ours.rate())], None, 1.0)
    });
    let rows = rows.collect();
    session.report.table("Resizing, resident", &["gpuvision", "GB/s", ""], rows);
}

/// A crop that changes on every frame, beside one that is set to the same value on every frame.
pub fn zoom(session: &mut Session) {
    let jobs =
        ["bilinear2", "lanczos"].map(|method| Job::scale("NV12", HD, "RGB", SMALL).with(|job| job.method = method));
    let rows = session.select(jobs).into_iter().map(|job| {
        let mut stream =
            Stream::open(&job.elements(), &input_for(&job), Supply::Resident, 1).expect("the job should run");
        let [fixed, moving] = [0, 1].map(|step| {
            stream.before_each_frame(move |element, frame| {
                gst::prelude::ObjectExt::set_property(element, "crop-left", 64 + step * (frame % 8) as i32)
            });
            median((0..3).filter_map(|_| Some(stream.run(Duration::from_millis(80))?.1)).collect())
        });
        row(&job, [Some(fixed), Some(moving)], Some(fixed), moving)
    });
    let rows = rows.collect();
    session.report.table("A zoom, resident", &["A fixed crop", "A new crop on each frame", "Fixed over moving"], rows);
}

/// Awkward ratios and depths, each beside a round 8-bit job that moves about as many bytes.
pub fn ratios(session: &mut Session) {
    let job = |size, to_size| Job::scale("NV12", size, "RGB", to_size);
    let pairs = [
        (job((1366, 768), (417, 233)), job((1280, 768), (320, 192))),
        (job((7680, 4320), (64, 64)), job((7680, 4320), (1920, 1080))),
        (job((64, 64), UHD), job(HD, UHD)),
        (job((7680, 4320), (1, 1)), job((7680, 4320), (1920, 1080))),
        (Job::scale("P010_10LE", HD, "RGB48_LE", SMALL), job((1920, 2160), (640, 720))),
        (Job::scale("RGBA_F32LE", HD, "RGB_F32LE", SMALL), Job::scale("RGBA", UHD, "RGB", (1280, 720))),
    ];
    crate::parts::awkward_table(session, "Awkward ratios and depths, in GB/s", pairs.into());
}
