//! Times the elements beside their peers. `docs/performance.md` has the method.
//!
//! ```text
//! scripts/bench [PART...] [only=TEXT] [peers=no] [size=WxH] [json=FILE] [clip=FILE]
//! ```

#[allow(dead_code)]
#[path = "../../tests/support/mod.rs"]
mod support;

mod check;
mod decoders;
mod drive;
mod features;
mod interfaces;
mod jobs;
mod limits;
mod lists;
mod parts;
mod peers;
mod regions;
mod report;
mod scaling;
mod uses;
mod warps;

use std::process::ExitCode;

use report::Report;

pub struct Session {
    pub report: Report,
    pub device: gstgpuvision::DeviceInfo,
    pub with_peers: bool,
    pub clip: Option<String>,
    /// Replaces the size of resident jobs.
    pub size: Option<jobs::Size>,
    only: Vec<String>,
}

impl Session {
    pub fn is_cpu(&self) -> bool {
        self.device.kind == gstgpuvision::DeviceKind::Cpu
    }

    pub fn wants(&self, job: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|text| job.contains(text))
    }

    pub fn select(&self, jobs: impl IntoIterator<Item = jobs::Job>) -> Vec<jobs::Job> {
        jobs.into_iter().filter(|job| self.wants(&job.to_string())).collect()
    }
}

type Part = (&'static str, fn(&mut Session));

const PARTS: [Part; 22] = [
    ("host", parts::host),
    ("resident", parts::resident),
    ("scaling", scaling::host),
    ("tensor", scaling::tensor),
    ("resizing", scaling::resident),
    ("zoom", scaling::zoom),
    ("lists", lists::resident),
    ("regions", regions::all),
    ("warps", warps::all),
    ("ratios", scaling::ratios),
    ("features", features::all),
    ("overhead", parts::overhead),
    ("chain", parts::chain),
    ("sizes", parts::sizes),
    ("depths", parts::depths),
    ("formats", parts::formats),
    ("blobs", parts::blobs),
    ("interfaces", interfaces::all),
    ("decode", uses::decode),
    ("streams", uses::streams),
    ("decoders", decoders::many),
    ("start", uses::start),
];

fn main() -> ExitCode {
    gst::init().expect("GStreamer should start");
    // The copy that is linked in here has the test hooks, so the one on the plugin path is timed.
    assert!(gst::ElementFactory::find("gpupyrup").is_some(), "the plugin should be on GST_PLUGIN_PATH");
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let values =
        |name: &str| arguments.iter().filter_map(|a| Some(a.strip_prefix(name)?.to_owned())).collect::<Vec<_>>();
    if let [flag, elements] = &arguments[..]
        && flag == uses::FIRST_FRAME
    {
        return uses::first_frame(elements);
    }
    let chosen: Vec<&str> = arguments.iter().map(String::as_str).filter(|argument| !argument.contains('=')).collect();
    if let Some(unknown) = chosen.iter().find(|name| PARTS.iter().all(|(part, _)| part != *name)) {
        eprintln!("There is no part {unknown}. The parts are {:?}", PARTS.map(|(name, _)| name));
        return ExitCode::FAILURE;
    }
    let mut session = Session {
        report: Report::new(values("json=").pop()),
        device: limits::device_in_use(),
        with_peers: values("peers=") != ["no"],
        clip: values("clip=").pop(),
        size: values("size=")
            .pop()
            .and_then(|size| size.split_once('x').and_then(|(w, h)| w.parse().ok().zip(h.parse().ok()))),
        only: values("only="),
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    println!("Device {}, {cores} cores, {}. Times are in µs a frame.", session.device, gst::version_string());
    for (name, run) in PARTS {
        if chosen.is_empty() || chosen.contains(&name) {
            run(&mut session);
        }
    }
    ExitCode::SUCCESS
}
