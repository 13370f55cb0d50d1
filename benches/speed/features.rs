//! The part of the benchmark that times what decoders and cameras send: YUV layouts, packed formats, tone mapping and demosaicing.

use std::process::Command;
use std::time::Instant;

use crate::Session;
use crate::drive::Supply;
use crate::jobs::{BAYER, HD, HDR10, Job, UHD};
use crate::limits::Hardware;
use crate::parts::{input_for, plugin, row};
use crate::scaling::against_link_and_elements;

pub fn all(session: &mut Session) {
    let pairs = [
        ("I420", "NV12"),
        ("NV12", "I420"),
        ("YUY2", "I420"),
        ("P010_10LE", "NV12"),
        ("I420", "BGRx"),
        ("YUY2", "BGR"),
        ("RGB8P", "BGRA"),
        ("v210", "BGRA"),
        ("BGRA", "v210"),
        ("NV12_10LE40", "P010_10LE"),
        ("NV12_10LE32", "BGRA"),
        ("NV12_4L4", "BGRA"),
        ("NV12_64Z32", "NV12"),
        (HDR10, "NV12"),
        (BAYER, "RGBx"),
    ];
    let jobs = |size| pairs.map(|(from, to)| Job::convert(from, to, size));
    against_link_and_elements(
        session,
        "YUV, packed formats, HDR and Bayer, with a queue",
        [jobs(HD), jobs(UHD)].concat(),
    );

    let hardware = Hardware::open(&session.device);
    let rows = session.select(jobs(UHD)).into_iter().map(|job| {
        let ours = plugin(&job, &input_for(&job), Supply::Resident, false);
        let ffmpeg = if job.from == HDR10 && session.with_peers { ffmpeg_tone_mapping() } else { None };
        row(&job, [Some(ours.timing.wall), ffmpeg], Some(ours.rate()), hardware.copy_rate() / 1e3)
    });
    let rows = rows.collect();
    session.report.table("The same, resident", &["gpuvision", "ffmpeg", "Share of the copy rate"], rows);
}

/// At 4K on all cores, less the time that a run takes to start.
fn ffmpeg_tone_mapping() -> Option<f64> {
    let filters = "color=gray:s=3840x2160,format=yuv420p10le,noise=alls=50,format=yuv420p10le,loop=-1:1,\
        setparams=color_trc=smpte2084:color_primaries=bt2020:colorspace=bt2020nc:range=tv,\
        zscale=t=linear:npl=203,format=gbrpf32le,zscale=p=709,\
        tonemap=hable,zscale=t=709:m=709:r=tv,format=yuv420p";
    let [short, long] = ["4", "24"].map(|frames| {
        let start = Instant::now();
        let arguments = ["-v", "error", "-filter_complex", filters, "-frames:v", frames, "-f", "null", "-"];
        // It exits with 0 when a filter fails.
        Command::new("ffmpeg").args(arguments).output().ok()?.stderr.is_empty().then(|| start.elapsed().as_secs_f64())
    });
    Some(1e6 * (long? - short?) / 20.0)
}
