//! Putting a program together from files and defines, with a work-group that suits the device.

use std::ffi::CStr;
use std::fmt::{Display, Write};
use std::sync::Arc;

use super::Launches;
use crate::device::{Argument, Device, Driver, Kernel};
use crate::error::Result;

macro_rules! cl_files {
    ($($name:literal),*) => { &[$(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/cl/", $name, ".cl"))),*] };
}
pub(super) use cl_files;

/// More local memory than this leaves a GPU too few work-groups at a time.
const LOCAL_MEMORY_BUDGET: usize = 24 << 10;

/// Only numbers and the plugin's own words go into a recipe, never a user's text.
#[derive(Clone)]
pub struct Recipe {
    pub device: Arc<Device>,
    name: &'static CStr,
    files: Vec<&'static str>,
    defines: String,
    pub lanes: usize,
    /// The work-group wanted. Powers of two, which are halved until the device takes them.
    pub group: [usize; 2],
    pub local_bytes_per_item: usize,
    pub local_budget: usize,
    /// Whether those bytes have room for the writer's staging.
    pub has_own_staging: bool,
    /// Whether the source's second plane is another frame.
    pub reads_two_frames: bool,
}

impl Recipe {
    pub fn new(device: &Arc<Device>, name: &'static CStr, files: &[&'static str]) -> Self {
        let group = if device.is_cpu() { [1, 1] } else { [32, 4] };
        Self {
            device: device.clone(),
            name,
            files: files.into(),
            defines: String::new(),
            lanes: 4,
            group,
            local_bytes_per_item: 0,
            local_budget: LOCAL_MEMORY_BUDGET,
            has_own_staging: false,
            reads_two_frames: false,
        }
    }

    pub fn define(mut self, name: impl Display, value: impl Display) -> Self {
        let _ = writeln!(self.defines, "#define {name} {value}");
        self
    }

    /// Puts these files ahead of the others.
    pub fn after(mut self, files: &[&'static str]) -> Self {
        self.files.splice(..0, files.iter().copied());
        self
    }

    pub fn flag(self, name: impl Display, value: bool) -> Self {
        self.define(name, u8::from(value))
    }

    pub fn build(&self) -> Result<BuiltKernel> {
        let info = &self.device.info;
        let local_memory = info.local_memory.min(self.local_budget);
        let mut most_items = info.max_group_items.min(local_memory / self.local_bytes_per_item.max(1));
        loop {
            let mut group = self.group;
            for (side, &most) in group.iter_mut().zip(&info.max_group_sides) {
                *side = (*side).min(1 << most.max(1).ilog2());
            }
            while group[0] * group[1] > most_items.max(1) {
                group[usize::from(group[1] > 1)] /= 2;
            }
            let kernel = Kernel::new(&self.device, &self.source(group), self.name)?;
            most_items = kernel.max_group_items;
            if group[0] * group[1] <= most_items.max(1) {
                return Ok(BuiltKernel { kernel, group });
            }
        }
    }

    fn source(&self, [across, down]: [usize; 2]) -> String {
        let info = &self.device.info;
        let flags = [
            ("ON_CPU", self.device.is_cpu()),
            ("HAS_FMA", info.has_fma),
            ("FORCES_INLINING", info.takes_forced_inlining()),
            ("ON_POCL", info.driver == Driver::Pocl),
            ("NATIVE_POWERS", info.driver == Driver::Nvidia),
        ];
        let recipe = flags.into_iter().fold(self.clone(), |recipe, (name, value)| recipe.flag(name, value));
        let defines = recipe.define("LANES", self.lanes).define("GROUP_X", across).define("GROUP_Y", down).defines;
        [&[defines.as_str(), include_str!("../../cl/lanes.cl")], &self.files[..]].concat().concat()
    }
}

pub struct BuiltKernel {
    kernel: Kernel,
    pub group: [usize; 2],
}

impl BuiltKernel {
    pub fn launch(&mut self, launches: &mut Launches, arguments: &[Argument], items: [usize; 2]) -> Result<()> {
        let event = self.kernel.launch(
            &launches.queues,
            arguments,
            (items, self.group),
            &std::mem::take(&mut launches.after),
        )?;
        launches.enqueued.push(event);
        Ok(())
    }
}
