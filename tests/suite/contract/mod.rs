//! What every element promises. Other tests check each element's pixels against the reference,
//! so here the yardstick is the element's own result for a plain frame in a new harness.

mod bad_input;
mod faults;
mod layouts;
mod lifetimes;
mod oddities;
mod streaming;

use crate::rig::Rig;
use crate::support::blobs::Blob;
use crate::support::frame::Frame;

#[derive(Clone, Copy)]
pub struct Subject {
    /// The element under test is the last, and is named `subject`.
    pub elements: &'static str,
    /// A planar format that it takes, beside `GRAY8` and `BGR`.
    pub planar: &'static str,
    /// Where it moves a region at 10, 10, 20, 20.
    pub region: (u32, u32, u32, u32),
    /// Changes that it must follow while playing.
    pub properties: &'static [(&'static str, &'static str)],
}

/// What an element made of a frame.
#[derive(PartialEq)]
pub struct Product {
    bytes: Vec<u8>,
    blobs: Vec<Blob>,
}

impl Subject {
    fn passes_frames_through(&self) -> bool {
        self.elements.starts_with("gpublobdetect")
    }

    /// Its description, with each element on the device that `selector` names.
    pub fn on(&self, selector: &str) -> String {
        let with_device =
            |part: &str| if part.starts_with("gpu") { format!("{part} device=\"{selector}\"") } else { part.into() };
        self.elements.split(" ! ").map(with_device).collect::<Vec<_>>().join(" ! ")
    }

    pub fn rig(&self) -> Rig {
        Rig::new(self.elements)
    }

    /// For a frame with a region meta. `gpuregioncrop` then cuts that out, in place of one tile that is the whole frame.
    pub fn rig_for_a_region(&self) -> Rig {
        Rig::new(&self.elements.replace("regions=tiles", "regions=metas"))
    }

    /// `None` if the buffer does not map.
    pub fn try_product(&self, output: &gst::BufferRef) -> Option<Product> {
        let bytes = output.map_readable().ok()?;
        Some(Product {
            bytes: if self.passes_frames_through() { Vec::new() } else { bytes.to_vec() },
            blobs: Blob::all_on(output),
        })
    }

    pub fn product(&self, output: &gst::BufferRef) -> Product {
        self.try_product(output).expect("the output should map")
    }

    pub fn expected(&self, frame: &Frame) -> Product {
        self.product(&self.rig().pass(&frame.caps, frame.buffer()))
    }
}

macro_rules! contract {
    ($($element:ident: $elements:literal, $planar:literal, $region:expr, $properties:expr;)*) => {
        pub const SUBJECTS: &[Subject] = &[$($element::SUBJECT),*];
        $(mod $element {
            pub const SUBJECT: super::Subject =
                super::Subject { elements: $elements, planar: $planar, region: $region, properties: &$properties };
            contract!(@tests
                layouts::strides_do_not_matter layouts::planes_may_lie_in_separate_memories layouts::crops_apply
                layouts::arbitrary_layouts_are_right_or_refused
                streaming::caps_may_change_with_frames_in_flight streaming::metas_times_and_flags_are_kept
                streaming::one_frame_arrives_alone streaming::seeks_gaps_and_state_cycles streaming::late_frames_are_dropped
                streaming::properties_may_change_while_playing
                lifetimes::an_app_may_hold_many_samples lifetimes::a_mapped_frame_outlives_its_pipeline
                lifetimes::branches_do_not_disturb_each_other lifetimes::outputs_can_be_shared_and_copied
                lifetimes::a_producer_may_keep_its_frame_mapped
                bad_input::short_buffers_are_refused bad_input::frames_over_the_limits_are_refused
                oddities::oddities_give_right_frames_or_one_error oddities::an_untyped_region_is_kept
                oddities::an_empty_gap_buffer_does_not_end_the_stream
                faults::each_fault_gives_one_error_and_no_wrong_frame);
        })*
    };
    (@tests $($module:ident::$test:ident)*) => {
        $(#[test] fn $test() { crate::rig::init(); super::$module::$test(SUBJECT); })*
    };
}

const SAME: (u32, u32, u32, u32) = (10, 10, 20, 20);

contract! {
    colorconvert: "gpucolorconvert name=subject ! capsfilter caps=video/x-raw,format=RGBA", "NV12", super::SAME, [("chroma-filter", "nearest")];
    convertscale: "gpuconvertscale name=subject fit=stretch ! capsfilter caps=video/x-raw,format=RGBA,width=48,height=32", "NV12", (5, 5, 10, 10),
        [("method", "lanczos"), ("crop-left", "9"), ("video-direction", "90r"), ("fit", "contain"), ("border-color", "0xff123456")];
    regioncrop: "gpuregioncrop name=subject regions=tiles tile-width=32768 tile-height=32768 whole-frame=false \
        ! capsfilter caps=video/x-raw,format=RGBA,width=48,height=32", "NV12", (0, 0, 48, 32),
        [("method", "lanczos"), ("video-direction", "90r"), ("fit", "contain"), ("border-color", "0xff123456")];
    warp: "gpuwarp name=subject homography=<0.5,0,-0.25,0,0.5,-0.25,0,0,1> \
        ! capsfilter caps=video/x-raw,format=RGBA,width=48,height=32", "NV12", (5, 5, 10, 10),
        [("method", "catrom"), ("roll", "10"), ("lens-fov", "180"), ("pan", "80"), ("border-color", "0xff123456")];
    pyrup: "gpupyrup name=subject", "NV12", (20, 20, 40, 40), [];
    pyrdown: "gpupyrdown name=subject", "NV12", (5, 5, 10, 10), [];
    integral: "gpuintegral name=subject", "NV12", super::SAME, [("mode", "squared"), ("pad", "true")];
    pyramid: "gpupyramid name=subject", "GBR", super::SAME, [("levels", "2"), ("kind", "laplacian")];
    pyrcollapse: "gpupyramid kind=laplacian ! gpupyrcollapse name=subject", "GBR", super::SAME, [("gains", "<2>")];
    blobdetect: "gpublobdetect threshold=0 name=subject", "NV12", super::SAME, [("max-blobs", "3"), ("threshold", "0.5")];
}
