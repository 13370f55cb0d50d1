//! `gpuregioncrop`'s properties: those of `gpuconvertscale` that make sense for a region, and which regions to take.

use gst::prelude::*;

use crate::elements::converter::{properties, settings};
use crate::filter::Property;
use crate::format::MAX_SIDE;
use crate::resize::{Fit, Framing};

#[derive(Clone, Copy, PartialEq, glib::Enum)]
#[enum_type(name = "GstGpuVisionRegionSource")]
pub enum RegionSource {
    #[enum_value(name = "The frame's region metas, or if it has none its analytics detections", nick = "metas")]
    Metas,
    #[enum_value(name = "Overlapping tiles that cover the frame", nick = "tiles")]
    Tiles,
}

/// `Fit` without `auto`, which would change the output's pixel aspect ratio with each region.
#[derive(Clone, Copy, PartialEq, glib::Enum)]
#[enum_type(name = "GstGpuVisionRegionFit")]
enum RegionFit {
    #[enum_value(name = "Fill the output, whatever that does to the region's shape", nick = "stretch")]
    Stretch,
    #[enum_value(name = "Show all of the region, with borders where it falls short (letterbox)", nick = "contain")]
    Contain,
    #[enum_value(name = "Fill the output, and cut off what stands out", nick = "cover")]
    Cover,
}

/// The properties below describe the fields.
#[derive(Clone, PartialEq)]
pub struct Selection {
    pub source: RegionSource,
    pub types: String,
    pub min_size: u32,
    pub expand: f64,
    pub max_regions: u32,
    pub tile_size: (u32, u32),
    pub tile_overlap: f64,
    pub whole_frame: bool,
}

#[derive(Clone, PartialEq)]
pub struct Settings {
    pub conversion: settings::Settings<true>,
    pub selection: Selection,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            conversion: settings::Settings { framing: Framing::UNCHANGED, ..Default::default() },
            selection: Selection {
                source: RegionSource::Metas,
                types: String::new(),
                min_size: 1,
                expand: 1.0,
                max_regions: 1024,
                tile_size: (0, 0),
                tile_overlap: 0.2,
                whole_frame: true,
            },
        }
    }
}

properties!(Settings: of_the_conversion().chain(of_the_selection()).collect::<Vec<_>>());

fn of_the_conversion() -> impl Iterator<Item = Property<Settings>> {
    let applies = |name: &str| !["fit", "add-borders"].contains(&name) && !name.starts_with("crop-");
    let shared = properties::all().into_iter().filter(move |property| applies(property.spec.name()));
    let fit = glib::ParamSpecEnum::builder_with_default("fit", RegionFit::Stretch)
        .blurb("What to do when a region's aspect ratio is not the output's");
    let fit = Property::with_accessors(
        fit.mutable_playing().controllable().build(),
        |s: &mut Settings| match s.conversion.framing.fit {
            Fit::Contain => RegionFit::Contain,
            Fit::Cover => RegionFit::Cover,
            Fit::Auto | Fit::Stretch => RegionFit::Stretch,
        },
        |s, fit| {
            s.conversion.framing.fit = match fit {
                RegionFit::Stretch => Fit::Stretch,
                RegionFit::Contain => Fit::Contain,
                RegionFit::Cover => Fit::Cover,
            }
        },
    );
    shared.map(|property| property.within(|s: &mut Settings| &mut s.conversion)).chain([fit])
}

fn of_the_selection() -> [Property<Settings>; 9] {
    const TILE_SIDE: &str = "With regions=tiles, in input pixels. 0 takes the output's";
    [
        Property::choice("regions", |s| &mut s.selection.source, "What to cut out of each frame"),
        Property::text(
            "types",
            |s| &mut s.selection.types,
            "The region types or detection labels to take, separated by commas, in any letter case. Empty takes all",
        ),
        Property::count(
            "min-size",
            |s| &mut s.selection.min_size,
            0..=u32::MAX,
            "A region with a shorter side, in input pixels and before it is expanded, is skipped",
        ),
        Property::number("expand", |s| &mut s.selection.expand, 0.0..=1000.0, "Scales each region about its centre"),
        Property::count(
            "max-regions",
            |s| &mut s.selection.max_regions,
            1..=1_000_000,
            "The most outputs for one frame. Later regions are skipped, with one warning",
        ),
        Property::count("tile-width", |s| &mut s.selection.tile_size.0, 0..=MAX_SIDE, TILE_SIDE),
        Property::count("tile-height", |s| &mut s.selection.tile_size.1, 0..=MAX_SIDE, TILE_SIDE),
        Property::number(
            "tile-overlap",
            |s| &mut s.selection.tile_overlap,
            0.0..=0.99,
            "The share of a tile's side that the next tile covers too",
        ),
        Property::flag(
            "whole-frame",
            |s| &mut s.selection.whole_frame,
            "With regions=tiles, add the whole frame as the last output",
        ),
    ]
}
