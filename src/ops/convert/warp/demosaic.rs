//! The pass that makes RGB of Bayer before a warp. Each of the warp's taps would otherwise demosaic 25 samples.

use gst_video::VideoColorimetry;

use crate::colour::{ColourSettings, light};
use crate::error::Result;
use crate::format::{Format, FrameInfo};
use crate::ops::convert::conversion::Conversion;
use crate::ops::convert::{Convert, ConvertSettings};
use crate::ops::{DeviceFrame, Launches, Picture};

pub struct Demosaic {
    to_rgb: Convert,
    pub rgb: DeviceFrame,
    /// The rest of the conversion.
    pub from_rgb: Conversion,
}

/// The settings of the first pass, which takes the sensor levels, and those of the second.
fn split(settings: ConvertSettings) -> [ConvertSettings; 2] {
    let ConvertSettings { colour, bilinear_demosaic, .. } = settings;
    let first = ColourSettings { levels: colour.levels, ..ColourSettings::default() };
    [
        ConvertSettings { colour: first, bilinear_demosaic, ..ConvertSettings::default() },
        ConvertSettings { colour: ColourSettings { levels: None, ..colour }, ..settings },
    ]
}

impl Demosaic {
    pub fn new(whole: &Conversion, (width, height): (u32, u32)) -> Result<Self> {
        let Conversion { device, input, output, .. } = whole;
        let name = if output.format.bits() <= 8 && !whole.converts_light { "RGBx" } else { "RGB48_LE" };
        let packed = FrameInfo::packed(Format::by_name(name).expect("the catalogue has both"), width, height);
        // Linear input gets the transfer function that it would get in a single pass.
        let (from, to) = (&input.colorimetry, &output.colorimetry);
        let transfer = if whole.converts_light || light::transfers_differ(from, to) { from } else { to }.transfer();
        let colorimetry = VideoColorimetry::new(packed.colorimetry.range(), from.matrix(), transfer, from.primaries());
        let (rgb, [first, second]) = (FrameInfo { colorimetry, ..packed }, split(whole.settings));
        let mut to_rgb = Convert::new(device, input, &rgb, first)?;
        to_rgb.pointwise.prepare(&to_rgb.conversion)?;
        Ok(Self {
            to_rgb,
            rgb: DeviceFrame::scratch(device, &rgb)?,
            from_rgb: Conversion::new(device, &rgb, output, second),
        })
    }

    pub fn enqueue(&mut self, launches: &mut Launches, bayer: &DeviceFrame, settings: ConvertSettings) -> Result<()> {
        let [first, second] = split(settings);
        self.to_rgb.set_settings(first);
        self.from_rgb.set_settings(second);
        self.to_rgb.enqueue(launches, &Picture::whole(bayer, &self.rgb))
    }
}
