//! Which caps and which device the elements choose.

use gst::prelude::*;

use crate::conversions::check;
use crate::rig::{Rig, Running, assert_mentions, errors_on, init, negotiated_by, seeded, template_formats};
use crate::support::colour::Options;
use crate::support::frame::{Frame, caps};

fn negotiated(from: &str, height: usize, offer: &str) -> gst::Structure {
    let given = caps(from, 64, height);
    negotiated_by("gpucolorconvert", &given, &offer.replace("format=", "video/x-raw,format=").parse().unwrap())
}

#[test]
fn the_least_lossy_format_is_chosen() {
    let cases = [
        ("NV12", "{GRAY8,RGB,Y444,I420}", "I420"),
        ("NV12", "{GRAY8,RGB16,BGRA,BGRx}", "BGRx"),
        ("YUY2", "{NV12,RGB}", "RGB"),
        ("RGBA", "{RGB,AYUV,RGB10A2_LE,BGRA}", "BGRA"),
        ("RGBA", "{RGB,AYUV}", "AYUV"),
        ("P010_10LE", "{NV12,P016_LE,I420_10BE,I420_10LE}", "I420_10LE"),
        ("RGB_F32LE", "{BGR_F32LE,RGB,ARGB64}", "ARGB64"),
        ("RGB", "{HSV,RGB_F32LE,GRAY8}", "GRAY8"),
        ("HSV", "{I420,Y444,RGB,HSVA}", "RGB"),
        ("HSV", "{RGB,HSV}", "HSV"),
        ("GRAY8", "{RGB,GRAY16_LE}", "GRAY16_LE"),
        // An encoder that leads with 4:2:0 gets finer YUV only from an input that has it.
        ("BGRx", "{I420,Y444,I422_10LE}", "I420"),
        ("GRAY8", "{I420,Y444}", "I420"),
        ("YUY2", "{I420,Y444,I422_10LE}", "I420"),
        ("YUY2", "{I420,Y42B,Y444}", "Y42B"),
        ("AYUV", "{I420,Y444}", "Y444"),
        ("BGRx", "{Y444,I420}", "Y444"),
        ("RGB", "RGB,colorimetry=bt709; format=BGRx", "BGRx"),
        ("BGR", "GRAY8; format=I420; format=RGBx", "RGBx"),
    ];
    for (from, offer, chosen) in cases {
        assert_eq!(negotiated(from, 48, &format!("format={offer}")).get("format"), Ok(chosen), "{from} to {offer}");
    }
}

#[test]
fn output_caps_tell_the_truth_about_colour() {
    let cases = [
        ("NV12,colorimetry=bt709", 48, "RGB", "1:1:5:1", None),
        ("NV12,colorimetry=bt2100-pq", 48, "HSV", "sRGB", None),
        ("NV12,colorimetry=1:4:5:1,chroma-site=mpeg2", 48, "I420", "1:4:5:1", Some("mpeg2")),
        ("NV12", 48, "Y444", "bt601", None),
        ("RGB", 48, "NV12", "2:4:7:1", Some("jpeg")),
        ("RGB", 720, "NV12", "2:3:7:1", Some("mpeg2")),
        (
            "I420,colorimetry=bt709",
            48,
            "NV12,colorimetry={bt601,bt709},chroma-site={mpeg2,jpeg}",
            "bt709",
            Some("jpeg"),
        ),
        ("I420,colorimetry=bt709", 48, "RGB,colorimetry=bt709; format=RGB", "1:1:5:1", None),
        ("I420,colorimetry=bt709", 48, "RGB,colorimetry={bt709,sRGB}", "sRGB", None),
        ("I420,colorimetry=bt709", 48, "RGB,colorimetry=bt709", "bt709", None),
        ("BGRx,colorimetry=sRGB", 48, "Y444,colorimetry=sRGB; format=Y444", "2:4:7:1", None),
        ("Y444,colorimetry=1:4:7:1", 48, "AYUV,colorimetry={2:0:0:0,bt709,1:3:5:1,1:4:16:4}", "1:4:16:4", None),
        ("Y444,colorimetry=smpte240m", 48, "AYUV,colorimetry={2:0:7:5,bt2100-pq,bt601,bt709}", "bt709", None),
        ("RGB", 48, "I420,colorimetry=bt2020,chroma-site=cosited", "bt2020", Some("cosited")),
    ];
    for (from, height, offer, colorimetry, site) in cases {
        let chosen = negotiated(from, height, &format!("format={offer}"));
        assert_eq!(
            (chosen.get("colorimetry"), chosen.get("chroma-site").ok()),
            (Ok(colorimetry), site),
            "{from} to {offer}"
        );
    }
}

#[test]
fn equal_caps_pass_through_until_downstream_changes_its_mind() {
    let mut rig = Rig::new("gpucolorconvert ! capsfilter name=filter");
    let frame = Frame::random(&caps("NV12", 39, 7), &mut seeded(100));
    for format in ["NV12", "BGR", "{NV12,BGR}", "I420", "NV12"] {
        rig.element("filter").set_property_from_str("caps", &format!("video/x-raw,format={format}"));
        let input = frame.buffer();
        let output = rig.pass(&frame.caps, input.clone());
        let result = Frame::from_buffer(&rig.output_caps(), &output);
        assert!(format.contains(&result.spec.name));
        assert_eq!(output.peek_memory(0).as_ptr() == input.peek_memory(0).as_ptr(), result.spec.name == "NV12");
        check(&frame, &result, Options::default());
    }
}

#[test]
fn the_manual_lists_exactly_the_formats_in_the_caps() {
    let manual = include_str!("../../docs/formats.md");
    let tables =
        manual.split("\n## ").filter(|section| section.starts_with("GStreamer's") || section.starts_with("Added"));
    let rows = tables.flat_map(str::lines).filter(|line| line.starts_with('|'));
    let mut listed: Vec<&str> = rows.flat_map(|row| row.split('`').skip(1).step_by(2)).collect();
    listed.sort_unstable();
    for pad in ["sink", "src"] {
        let mut formats = template_formats("gpucolorconvert", pad);
        formats.sort_unstable();
        // Later GStreamers bring more.
        formats.retain(|name| gst::version().1 == 22 || listed.contains(&&**name));
        assert_eq!(listed, formats);
    }
}

#[test]
fn a_device_is_named_in_any_letter_case_or_not_at_all() {
    init();
    let device = gstgpuvision::list_devices().unwrap().remove(0);
    for selector in ["0".into(), device.name.to_uppercase(), device.name[2..9].to_lowercase()] {
        let rig = Rig::new(&format!("gpupyrup name=element device=\"{selector}\""));
        assert_eq!(rig.element("element").property::<String>("device-name"), device.name);
    }
    let pipeline = Running::prepare("videotestsrc ! gpupyrup device=\"#include <abacus>\" ! fakesink");
    assert!(pipeline.0.set_state(gst::State::Playing).is_err());
    let [error] = &errors_on(&pipeline.0.bus().unwrap())[..] else { panic!("there should be one error") };
    assert_mentions(error, &["#include <abacus>", &format!("0: {}", device.name)]);
}
