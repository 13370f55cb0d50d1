//! Any format to any other, and any part of a picture to any size, in one launch.

mod pack;
mod pointwise;
mod resample;

use std::ops::Range;
use std::sync::Arc;

use gst_video::{VideoChromaSite, VideoMatrixMode};

use super::kernel::Recipe;
use super::{DeviceFrame, Job, Launches, Operation};
use crate::colour::{ColourSettings, Light, LiveValues, Step, Steps};
use crate::device::Device;
use crate::error::Result;
use crate::format::{FrameInfo, Model};
use crate::geometry::{Geometry, SourceMap};
use crate::scale::{Filter, Framing, Grid, Method};
use pack::Pack;
use pointwise::Pointwise;
use resample::Resample;

#[derive(Clone, Copy, Debug)]
pub struct ConvertSettings {
    pub colour: ColourSettings,
    pub chroma: ChromaFilters,
    pub bilinear_demosaic: bool,
    /// `None` keeps each pixel in its place.
    pub scaling: Option<(Framing, Filter)>,
}

/// The filters from the input's chroma samples to every pixel, and from there to the output's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChromaFilters {
    pub up: Method,
    pub down: Method,
}

impl ChromaFilters {
    /// The default. When a picture is resized, chroma then gets the same filter as luma.
    pub const LINEAR: Method = LINEAR_CHROMA;
}

const LINEAR_CHROMA: Method = Method::Bilinear2;

impl std::ops::Index<usize> for ChromaFilters {
    type Output = Method;
    fn index(&self, way: usize) -> &Method {
        [&self.up, &self.down][way]
    }
}

impl Default for ConvertSettings {
    fn default() -> Self {
        Self {
            colour: ColourSettings::default(),
            chroma: ChromaFilters { up: LINEAR_CHROMA, down: LINEAR_CHROMA },
            bilinear_demosaic: false,
            scaling: None,
        }
    }
}

/// What both kernels are planned from.
struct Task {
    device: Arc<Device>,
    input: FrameInfo,
    output: FrameInfo,
    settings: ConvertSettings,
    geometry: Geometry,
    converts_light: bool,
    live: LiveValues,
}

const UP: usize = 0;
const DOWN: usize = 1;

impl Task {
    fn keeps_places(&self) -> bool {
        let sizes = [self.geometry.input.size(), self.geometry.picture.size(), self.output.sides()];
        self.settings.scaling.is_none() || self.geometry.map == SourceMap::default() && sizes == [self.input.sides(); 3]
    }

    /// Whether chroma going this way has a filter of more than two taps, which only the scaler has.
    fn has_wide_chroma(&self, way: usize) -> bool {
        let [from, to] = [&self.input, &self.output].map(chroma_grids);
        let is_resampled = [from, to][way] != [Grid::PIXELS; 2] && from != to && self.input.format.model != Model::Grey;
        is_resampled && ![Method::Nearest, LINEAR_CHROMA].contains(&self.settings.chroma[way])
    }

    fn is_pointwise(&self) -> bool {
        self.keeps_places() && !self.has_wide_chroma(UP) && !self.has_wide_chroma(DOWN)
    }

    /// Whether luma changes with chroma, as it does between two YUV matrices.
    fn mixes_luma_and_chroma(&self) -> bool {
        let [from, to] = [&self.input, &self.output].map(|info| info.colorimetry.matrix().kr_kb().ok());
        self.converts_light || from != to && self.settings.colour.matrix_mode == VideoMatrixMode::Full
    }

    /// A filter of `cl/chroma_down.cl`.
    fn chroma_filter(&self, way: usize, grid: Grid) -> &'static str {
        match (grid.factor == 1 || self.settings.chroma[way] == Method::Nearest, grid.cosited) {
            (true, _) => NEAREST,
            (false, true) => COSITED,
            (false, false) => "CENTRED",
        }
    }

    /// Defines `STEPS` and `FINISH`, which come before and after a subsampled output's chroma filter, and what they need.
    fn with_steps(&self, recipe: Recipe, steps: &Steps) -> Recipe {
        let (before, after) = steps.split(Step::SubsampleChroma);
        let mut recipe = recipe.define("STEPS(p, at)", before.expression()).define("FINISH(p, at)", after.expression());
        if self.input.format.is_mosaic() {
            recipe = recipe.flag("MALVAR", !self.settings.bilinear_demosaic);
        }
        if let Some(mask) = steps.dither_mask() {
            recipe = recipe.define("DITHER_MASK", mask);
        }
        recipe
    }
}

const NEAREST: &str = "NEAREST";
const COSITED: &str = "COSITED";

/// Across and down.
fn chroma_grids(info: &FrameInfo) -> [Grid; 2] {
    let (across, down) = info.format.subsampling;
    [(across, VideoChromaSite::H_COSITED), (down, VideoChromaSite::V_COSITED)]
        .map(|(factor, site)| Grid { factor, cosited: factor == 1 || info.chroma_site.contains(site) })
}

impl Operation for Convert {
    fn geometry(&self) -> Option<Geometry> {
        Some(self.task.geometry)
    }

    fn enqueue(&mut self, job: Job) -> Result<()> {
        self.convert(job.launches, job.input, job.output, job.rows)
    }
}

pub struct Convert {
    task: Task,
    pointwise: Pointwise,
    resample: Resample,
    pack: Option<Pack>,
}

impl Convert {
    pub fn new(device: &Arc<Device>, input: &FrameInfo, output: &FrameInfo, settings: ConvertSettings) -> Result<Self> {
        let geometry = match settings.scaling {
            Some((framing, _)) => framing.between(input, output)?,
            None => Geometry::whole(input.sides()),
        };
        let (light, unpacked) = (Light::between(input, output, &settings.colour.light), Pack::unpacked_info(output));
        let mut task = Task {
            device: device.clone(),
            input: input.clone(),
            output: unpacked.as_ref().unwrap_or(output).clone(),
            settings,
            geometry,
            converts_light: !light.steps.is_empty(),
            live: settings.colour.live_values(&light),
        };
        task.geometry.reach = Some(resample::reach(&task));
        let (mut pointwise, mut resample) = (Pointwise::default(), Resample::default());
        if task.is_pointwise() {
            pointwise.prepare(&task)?;
        }
        // Even if it is not needed yet, so that a zoom can start without a build.
        if settings.scaling.is_some() || !task.is_pointwise() {
            resample.prepare(&task)?;
        }
        let pack = unpacked.map(|unpacked| Pack::new(device, output, &unpacked)).transpose()?;
        Ok(Self { task, pointwise, resample, pack })
    }

    pub fn convert(
        &mut self,
        launches: &mut Launches,
        input: &DeviceFrame,
        output: &DeviceFrame,
        rows: Range<u32>,
    ) -> Result<()> {
        let written = self.pack.as_mut().map_or(output, |pack| {
            pack.unpacked.interlaced = output.interlaced;
            &pack.unpacked
        });
        if self.task.is_pointwise() && input.window.is_none() {
            self.pointwise.enqueue(&self.task, launches, input, written, rows.clone())?;
        } else {
            self.resample.enqueue(&self.task, launches, input, written, rows.clone())?;
        }
        self.pack.as_mut().map_or(Ok(()), |pack| pack.enqueue(launches, output, rows))
    }
}
