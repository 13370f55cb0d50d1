//! Frames that a release wrote open whole, and today's elements write the same.

use gstgpuvision::{FrameView, PyramidInfo};

use crate::conversions::{check, converter};
use crate::integral::check_table;
use crate::rig::{Rig, init};
use crate::support::colour::Options;
use crate::support::frame::{Frame, caps};
use crate::support::picture::{assert_close, assert_equal};
use crate::support::spec::Model;

struct Record {
    source: Frame,
    elements: &'static str,
    stored: Frame,
}

fn records(file: &'static str, count: usize) -> Vec<Record> {
    init();
    let record = |text: &'static str| {
        let [source, elements, stored_caps, hex] = text.lines().collect::<Vec<_>>()[..] else { panic!("{text}") };
        let [format, width, height] = source.split(' ').collect::<Vec<_>>()[..] else { panic!("{source}") };
        let source = Frame::from_rows(&caps(format, width.parse().unwrap(), height.parse().unwrap()), |_, y| {
            (0..256).map(|i| (37 * i + 91 * y + 11 * (i * y % 7)) as u8).collect()
        });
        let bytes = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap());
        let stored = Frame::from_buffer(&stored_caps.parse().unwrap(), &gst::Buffer::from_slice(Vec::from_iter(bytes)));
        Record { source, elements, stored }
    };
    let records: Vec<_> = file.split("\n\n").skip(1).map(record).collect();
    assert_eq!(records.len(), count);
    records
}

fn version_1() -> Vec<Record> {
    records(include_str!("../stored/version-1.txt"), 41)
}

fn version_2() -> Vec<Record> {
    records(include_str!("../stored/version-2.txt"), 14)
}

#[test]
fn frames_of_version_2_are_read() {
    for Record { source, stored, .. } in version_2() {
        let (spec, buffer) = (&stored.spec, stored.buffer());
        let first = stored.picture()[(0..spec.channels()).find(|&c| spec.places[c] == 0).unwrap()].at(0, 1);
        match spec.bits[0] {
            8 => assert_eq!(f64::from(FrameView::<u8>::new(&buffer, &stored.caps).unwrap().row(1)[0]), first),
            16 => assert_eq!(
                FrameView::<u16>::new(&buffer, &stored.caps).unwrap().row(1)[0].to_le_bytes(),
                stored.row(0, 1)[..2]
            ),
            _ => assert_eq!(f64::from(FrameView::<f32>::new(&buffer, &stored.caps).unwrap().row(1)[0]), first),
        }
        let back = converter("", "RGBA").run(&stored);
        if spec.model == Model::Grey {
            check(&stored, &back, Options::default());
            continue;
        }
        // Lab and Luv at 8 bits are coarser than RGB, most of all in a channel that is nearly dark.
        let channels = spec.channels();
        let tolerance = |c: usize, _| if spec.float || c == 3 { 0.0 } else { 12.0 };
        assert_close(&back.picture()[..channels], &source.picture()[..channels], &spec.name, tolerance);
    }
}

#[test]
fn frames_are_still_written_as_version_2() {
    for Record { source, elements, stored } in version_2() {
        let written = Rig::new(elements).run(&source);
        assert_eq!(written.caps, stored.caps);
        // Only rounding may differ between devices.
        assert_close(
            &written.picture(),
            &stored.picture(),
            elements,
            |_, _| if stored.spec.float { 1e-3 } else { 1.0 },
        );
    }
}

#[test]
fn frames_of_version_1_are_read() {
    for Record { source, elements, stored } in version_1() {
        let buffer = stored.buffer();
        if stored.spec.model == Model::Table {
            check_table(&source, &stored, false, elements.contains("pad=true"));
            let (x, y) = (stored.width as u32 - 1, stored.height as u32 - 1);
            let total = match (stored.spec.float, stored.spec.bits[0]) {
                (false, 32) => FrameView::<u32>::new(&buffer, &stored.caps).unwrap().pixel(x, y)[0].into(),
                (false, _) => FrameView::<u64>::new(&buffer, &stored.caps).unwrap().pixel(x, y)[0] as f64,
                (true, 32) => FrameView::<f32>::new(&buffer, &stored.caps).unwrap().pixel(x, y)[0].into(),
                (true, _) => FrameView::<f64>::new(&buffer, &stored.caps).unwrap().pixel(x, y)[0],
            };
            assert_eq!(total, source.picture()[0].values.iter().sum::<f64>());
        } else if elements.contains("laplacian") {
            assert_equal(&Rig::new("gpupyrcollapse").run(&stored).picture(), &source.picture(), elements);
        } else if let Ok(pyramid) = PyramidInfo::from_caps(&stored.caps) {
            let within_levels = pyramid.levels().iter().flat_map(|level| {
                let [x, y, width, height] = [level.x, level.y, level.width, level.height].map(|n| n as usize);
                stored.picture()[0].part(x..x + width, y..y + height).values
            });
            assert_eq!(within_levels.sum::<f64>(), stored.picture()[0].values.iter().sum::<f64>());
        } else {
            check(&source, &stored, Options::default());
            check(&stored, &converter("", "RGBA").run(&stored), Options::default());
        }
    }
}

#[test]
fn frames_are_still_written_as_version_1() {
    for Record { source, elements, stored } in version_1() {
        let written = Rig::new(elements).run(&source);
        assert_eq!(written.caps, stored.caps);
        // Only rounding may differ between devices.
        let tolerance = match (stored.spec.has_hue(), stored.spec.float) {
            (true, false) => 1.0,
            (true, true) => 1e-3,
            (false, _) => 1e-6,
        };
        assert_close(&written.picture(), &stored.picture(), elements, |_, _| tolerance);
    }
}
