//! Finding a frame's regions, and the conversion that makes them.

use super::settings::{RegionSource, Selection, Settings};
use crate::error::Result;
use crate::filter::metas::Region;
use crate::filter::{Cutouts, Setup};
use crate::format::FrameInfo;
use crate::geometry::Rect;
use crate::ops::{Convert, Launches, Operation, Picture, Update};
use crate::report::Reporter;
use crate::resize::{Crop, Framing, regions};

pub struct Cropper {
    convert: Convert,
    input: FrameInfo,
    output_size: (u32, u32),
    framing: Framing,
    selection: Selection,
}

impl Cropper {
    pub fn new(settings: &Settings, setup: &Setup) -> Result<Self> {
        let Setup { queues, input, output, .. } = *setup;
        let mut convert = Convert::new(&queues.device, input, output, settings.conversion.for_conversion(setup)?)?;
        convert.prepare_for_lists(queues)?;
        Ok(Self {
            convert,
            input: input.clone(),
            output_size: output.sides(),
            framing: settings.conversion.framing_or_unchanged(),
            selection: settings.selection.clone(),
        })
    }

    pub fn update(&mut self, settings: &Settings, setup: &Setup) -> Result<Update> {
        (self.framing, self.selection) = (settings.conversion.framing_or_unchanged(), settings.selection.clone());
        match self.convert.set_settings(settings.conversion.for_conversion(setup)?) {
            true => Ok(Update::InPlace),
            false => self.convert.prepare_for_lists(setup.queues).map(|()| Update::Rebuilt),
        }
    }

    pub fn cutouts<'a>(&self, buffer: &'a gst::BufferRef, reporter: &Reporter) -> Result<Cutouts<'a>> {
        let mut selected: Box<dyn Iterator<Item = (Rect, Region)>> = match self.selection.source {
            RegionSource::Metas => Box::new(self.marked_regions(buffer)),
            RegionSource::Tiles => Box::new(self.tiles()),
        };
        let (mut cutouts, most) = (Cutouts::default(), self.selection.max_regions);
        for (rect, region) in selected.by_ref().take(most as usize) {
            let framing = Framing { crop: Crop::around(rect, self.input.sides()), ..self.framing };
            cutouts.geometries.push(self.convert.geometry(&self.input, &framing)?);
            cutouts.regions.push(region);
        }
        if selected.next().is_some() {
            reporter.warning_once(format!("A frame has more regions than max-regions={most}, so the rest are skipped"));
        }
        Ok(cutouts)
    }

    fn marked_regions<'a>(&self, buffer: &'a gst::BufferRef) -> impl Iterator<Item = (Rect, Region<'a>)> {
        let Selection { types, min_size, expand, .. } = &self.selection;
        let types: Vec<_> = types.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
        let is_wanted = move |region: &Region| {
            region.edges.iter().all(|[low, high]| high - low >= f64::from(*min_size))
                && (types.is_empty() || types.iter().any(|name| region.label().eq_ignore_ascii_case(name)))
        };
        let clipped = |region: &Region| regions::expanded_and_clipped(region.edges, *expand, self.input.sides());
        Region::all_on(buffer).filter(is_wanted).filter_map(move |region| Some((clipped(&region)?, region)))
    }

    fn tiles<'a>(&self) -> impl Iterator<Item = (Rect, Region<'a>)> {
        let (Selection { tile_size, tile_overlap, whole_frame, .. }, (across, down)) =
            (&self.selection, self.output_size);
        // By default a tile is not resized, even if it is rotated.
        let (across, down) = if self.framing.swaps_axes() { (down, across) } else { (across, down) };
        let or_output = |side: u32, output: u32| if side == 0 { output } else { side };
        let size = (or_output(tile_size.0, across), or_output(tile_size.1, down));
        let [tile, frame] = ["tile", "frame"].map(glib::Quark::from_str);
        let tiles = regions::tiles(self.input.sides(), size, *tile_overlap).map(move |rect| (rect, tile));
        let all = tiles.chain(whole_frame.then(|| (Rect::sized(self.input.sides()), frame)));
        all.zip(0..).map(|((rect, kind), id)| (rect, Region::new(rect.edges(), kind, id)))
    }
}

impl Operation for Cropper {
    fn enqueue(&mut self, launches: &mut Launches, picture: &Picture) -> Result<()> {
        self.convert.enqueue_list(launches, &[picture])
    }

    fn enqueue_list(&mut self, launches: &mut Launches, pictures: &[Picture]) -> Result<()> {
        self.convert.enqueue_list(launches, &pictures.iter().collect::<Vec<_>>())
    }
}
