//! The pass that makes RGB of Bayer before a warp. Each of the warp's taps would otherwise demosaic 25 samples.

use crate::colour::{ColourSettings, SensorLevels};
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
fn split(Conversion { settings, light, output, .. }: &Conversion) -> [ConvertSettings; 2] {
    let ConvertSettings { colour, bilinear_demosaic, .. } = *settings;
    let curve = Some(light.curve_for_linear_input(output));
    let first = ColourSettings {
        levels: colour.levels.map(|levels| SensorLevels { curve, ..levels }),
        ..ColourSettings::default()
    };
    [
        ConvertSettings { colour: first, bilinear_demosaic, ..ConvertSettings::default() },
        ConvertSettings { colour: ColourSettings { levels: None, ..colour }, ..*settings },
    ]
}

impl Demosaic {
    pub fn new(whole: &Conversion, (width, height): (u32, u32)) -> Result<Self> {
        let Conversion { device, input, output, .. } = whole;
        let name = if output.format.bits() <= 8 && !whole.converts_light { "RGBx" } else { "RGB48_LE" };
        let packed = FrameInfo::packed(Format::by_name(name).expect("the catalogue has both"), width, height);
        let colorimetry = input.colorimetry_with_full_range();
        let (rgb, [first, second]) = (FrameInfo { colorimetry, ..packed }, split(whole));
        let mut to_rgb = Convert::new(device, input, &rgb, first)?;
        to_rgb.pointwise.prepare(&to_rgb.conversion)?;
        Ok(Self {
            to_rgb,
            rgb: DeviceFrame::scratch(device, &rgb)?,
            from_rgb: Conversion::new(device, &rgb, output, second),
        })
    }

    pub fn enqueue(&mut self, launches: &mut Launches, bayer: &DeviceFrame, whole: &Conversion) -> Result<()> {
        let [first, second] = split(whole);
        self.to_rgb.set_settings(first);
        self.from_rgb.set_settings(second);
        self.to_rgb.enqueue(launches, &Picture::whole(bayer, &self.rgb))
    }
}
