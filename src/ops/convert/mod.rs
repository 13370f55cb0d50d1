//! Any format to any other, and any part of a picture to any size, for one picture or a list of them.
//!
//! There are three kernels. `pointwise` is the fastest, for a single picture whose pixels stay in their places.
//! `resize` crops, resizes and rotates by quarters. `warp` takes each pixel from anywhere.

mod conversion;
mod framed;
mod list;
mod pack;
mod pointwise;
mod resize;
mod warp;

use std::sync::Arc;

pub use conversion::{ChromaFilters, ConvertSettings};
pub use framed::FramedConvert;

use super::{Launches, Picture};
use crate::device::{Device, Queues};
use crate::error::Result;
use crate::format::FrameInfo;
use crate::geometry::Geometry;
use crate::resize::Framing;
use crate::warp::Warp;
use conversion::Conversion;
use pack::Pack;
use pointwise::Pointwise;
use resize::Resize;
use warp::{Warped, Warping};

/// The lasting part of a conversion: its programs, which depend only on the formats, the colorimetries and the colour
/// settings. The sizes, crops and rotations come with each picture, and cost the host a few multiplications.
pub struct Convert {
    conversion: Conversion,
    pointwise: Pointwise,
    resize: Resize,
    warping: Warping,
    pack: Option<Pack>,
}

impl Convert {
    /// Programs are built when they are first needed. Sources may have any size, and targets have the size of `output`.
    pub fn new(device: &Arc<Device>, input: &FrameInfo, output: &FrameInfo, settings: ConvertSettings) -> Result<Self> {
        let unpacked = Pack::unpacked_info(output);
        Ok(Self {
            conversion: Conversion::new(device, input, unpacked.as_ref().unwrap_or(output), settings),
            pointwise: Pointwise::default(),
            resize: Resize::default(),
            warping: Warping::default(),
            pack: unpacked.map(|unpacked| Pack::new(device, output, &unpacked)).transpose()?,
        })
    }

    /// A conversion with the default settings that leaves pixels in their places. Its program is built now.
    pub fn plain(device: &Arc<Device>, input: &FrameInfo, output: &FrameInfo) -> Result<Self> {
        let mut convert = Self::new(device, input, output, ConvertSettings::default())?;
        convert.pointwise.prepare(&convert.conversion)?;
        Ok(convert)
    }

    /// Builds what `enqueue_list` needs, so that the first list does not stall.
    pub fn prepare_for_lists(&mut self, queues: &Arc<Queues>) -> Result<()> {
        match self.pack {
            Some(_) => self.resize.prepare(&self.conversion, queues, false),
            None => self.resize.prepare_for_lists(&self.conversion, queues),
        }
    }

    /// Builds what `enqueue_warped` needs.
    pub fn prepare_for_warps(&mut self) -> Result<()> {
        self.warping.prepare(&self.conversion)
    }

    /// Whether frames like this one can be sources. Their size does not matter.
    pub fn takes(&self, input: &FrameInfo) -> bool {
        let kind = |info: &FrameInfo| (info.format, info.colorimetry, info.chroma_site, info.peak);
        kind(input) == kind(&self.conversion.input)
    }

    /// Returns whether the programs still serve. They are dropped if the new settings select other code.
    pub fn set_settings(&mut self, settings: ConvertSettings) -> bool {
        let keeps_programs = self.conversion.settings.selects_same_code(&settings);
        if !keeps_programs {
            (self.pointwise, self.resize, self.warping) = Default::default();
        }
        self.conversion.set_settings(settings);
        keeps_programs
    }

    /// Where the pixels of a frame like `input` go under this framing.
    pub fn geometry(&self, input: &FrameInfo, framing: &Framing) -> Result<Geometry> {
        framing.between(input, &self.conversion.output).map(|geometry| self.with_extra_rows(geometry))
    }

    pub fn with_extra_rows(&self, geometry: Geometry) -> Geometry {
        Geometry { extra_rows: Some(self.conversion.extra_rows(&geometry)), ..geometry }
    }

    /// Makes one picture, whose parameters go with the launch itself.
    pub fn enqueue(&mut self, launches: &mut Launches, picture: &Picture) -> Result<()> {
        let Self { conversion, pointwise, resize, pack, .. } = self;
        through_pack(pack, launches, picture, |launches, picture| {
            let is_pointwise = conversion.is_pointwise(&picture.geometry, picture.source.visible_size());
            match is_pointwise && picture.source.window.is_none() {
                true => pointwise.enqueue(conversion, launches, picture),
                false => resize.enqueue_one(conversion, launches, picture),
            }
        })
    }

    /// Makes one picture whole, by this warp and not by its geometry.
    pub fn enqueue_warped(&mut self, launches: &mut Launches, picture: &Picture, warp: &Warp) -> Result<()> {
        through_pack(&mut self.pack, launches, picture, |launches, picture| {
            self.warping.enqueue(&self.conversion, launches, (&[picture], std::slice::from_ref(warp)), false)
        })
    }

    /// As `enqueue_list`, for homographies. The output's samples must not share bytes.
    pub fn enqueue_warped_list(&mut self, launches: &mut Launches, pictures: Warped) -> Result<()> {
        self.warping.enqueue(&self.conversion, launches, pictures, true)
    }

    /// Makes any number of pictures with one program. Their targets must lie in one buffer.
    pub fn enqueue_list(&mut self, launches: &mut Launches, pictures: &[&Picture]) -> Result<()> {
        if self.pack.is_some() {
            // There is only one working frame to pack from.
            return pictures.iter().try_for_each(|&picture| {
                let target = &picture.target.offset_by(picture.target_offset);
                self.enqueue(launches, &Picture { target, target_offset: 0, ..picture.clone() })
            });
        }
        self.resize.enqueue_list(&self.conversion, launches, pictures)
    }
}

/// Has `make` write the picture, by way of the working frame if its format needs packing.
fn through_pack(
    pack: &mut Option<Pack>,
    launches: &mut Launches,
    picture: &Picture,
    make: impl FnOnce(&mut Launches, &Picture) -> Result<()>,
) -> Result<()> {
    let Some(pack) = pack else { return make(launches, picture) };
    make(launches, &Picture { target: pack.unpacked_for(picture.target), ..picture.clone() })?;
    pack.enqueue(launches, picture.target, picture.rows.clone())
}
