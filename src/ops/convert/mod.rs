//! Any format to any other, and any part of a picture to any size, in one launch.

mod pointwise;
mod resample;

use std::ops::Range;
use std::sync::Arc;

use gst_video::VideoChromaSite;

use super::kernel::Recipe;
use super::{DeviceFrame, Launches};
use crate::colour::{ColourSettings, Step, Steps};
use crate::device::Device;
use crate::error::Result;
use crate::format::FrameInfo;
use crate::geometry::{Geometry, SourceMap};
use crate::scale::{Filter, Framing, Grid, Shape};
use pointwise::Pointwise;
use resample::Resample;

#[derive(Clone, Copy, Debug, Default)]
pub struct ConvertSettings {
    pub colour: ColourSettings,
    pub nearest_chroma: bool,
    /// `None` keeps each pixel in its place.
    pub scaling: Option<(Framing, Filter)>,
}

/// What both kernels are planned from.
struct Task {
    device: Arc<Device>,
    input: FrameInfo,
    output: FrameInfo,
    settings: ConvertSettings,
    geometry: Geometry,
}

impl Task {
    fn keeps_places(&self) -> bool {
        self.geometry.map == SourceMap::default()
            && self.settings.scaling.is_none_or(|_| {
                [self.geometry.input.size(), self.geometry.picture.size(), self.output.sides()]
                    == [self.input.sides(); 3]
            })
    }

    /// Whether luma changes with chroma, as it does between two YUV matrices.
    fn mixes_luma_and_chroma(&self) -> bool {
        self.input.colorimetry.matrix().kr_kb().ok() != self.output.colorimetry.matrix().kr_kb().ok()
    }

    /// A filter of `cl/chroma.cl`.
    fn chroma_filter(&self, grid: Grid) -> &'static str {
        match (grid.factor == 1 || self.settings.nearest_chroma, grid.cosited) {
            (true, _) => NEAREST,
            (false, true) => COSITED,
            (false, false) => "CENTRED",
        }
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

/// Defines `STEPS` and `FINISH`, which come before and after a subsampled output's chroma filter.
fn with_steps(recipe: Recipe, steps: &Steps) -> Recipe {
    let (before, after) = steps.split(Step::SubsampleChroma);
    recipe.define("STEPS(p, at)", before.expression()).define("FINISH(p, at)", after.expression())
}

pub struct Convert {
    task: Task,
    pointwise: Pointwise,
    resample: Resample,
}

impl Convert {
    pub fn new(device: &Arc<Device>, input: &FrameInfo, output: &FrameInfo, settings: ConvertSettings) -> Result<Self> {
        let geometry = match settings.scaling {
            Some((framing, _)) => framing.geometry(Shape::of(input), Shape::of(output))?,
            None => Geometry::whole(input.sides()),
        };
        let mut task =
            Task { device: device.clone(), input: input.clone(), output: output.clone(), settings, geometry };
        task.geometry.reach = Some(resample::reach(&task));
        let (mut pointwise, mut resample) = (Pointwise::default(), Resample::default());
        if task.keeps_places() {
            pointwise.prepare(&task)?;
        }
        // Even if it is not needed yet, so that a zoom can start without a build.
        if settings.scaling.is_some() {
            resample.prepare(&task)?;
        }
        Ok(Self { task, pointwise, resample })
    }

    pub fn geometry(&self) -> Geometry {
        self.task.geometry
    }

    pub fn enqueue(
        &mut self,
        launches: &mut Launches,
        input: &DeviceFrame,
        output: &DeviceFrame,
        rows: Range<u32>,
    ) -> Result<()> {
        if self.task.keeps_places() && input.window.is_none() {
            self.pointwise.enqueue(&self.task, launches, input, output, rows)
        } else {
            self.resample.enqueue(&self.task, launches, input, output, rows)
        }
    }
}
