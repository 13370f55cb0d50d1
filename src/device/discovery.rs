//! Finding devices and choosing one.

use std::fmt;
use std::sync::OnceLock;

use opencl3::device::{self as cl, Device};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};
use parking_lot::Mutex;

use super::{Handle, failed_to};
use crate::error::{Cause, Error, Result};
use crate::log::log;

const NO_LIBRARY: &str = "The OpenCL library libOpenCL.so.1 was not found. Install it \
    (ocl-icd-libopencl1 on Debian and Ubuntu) and your GPU's OpenCL driver, or pocl-opencl-icd to run on the CPU";
const NO_DEVICE: &str = "No OpenCL device was found. Install your GPU's OpenCL driver, or pocl-opencl-icd \
    to run on the CPU. If the driver is there, as in a container, its ICD file is missing from /etc/OpenCL/vendors. \
    For NVIDIA: echo libnvidia-opencl.so.1 > /etc/OpenCL/vendors/nvidia.icd";
const NO_CACHE: &str = "PoCL is installed but offers no device, as happens when it cannot write its kernel cache. \
    Point POCL_CACHE_DIR or XDG_CACHE_HOME at a folder that can be written, or make HOME writable";
const FORKED: &str = "This process was forked from one that had already used OpenCL, whose drivers do not survive a fork. \
    Spawn the process instead. In Python: multiprocessing.set_start_method(\"spawn\")";

const POCL: &str = "Portable Computing Language";

/// Kinds of device, the preferred first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DeviceKind {
    /// A GPU with its own memory.
    DiscreteGpu,
    /// A GPU that shares the host's memory.
    IntegratedGpu,
    /// The host's processor, through a driver such as PoCL.
    Cpu,
}

/// The drivers that need special treatment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    Nvidia,
    Pocl,
    /// Mesa's OpenCL driver.
    Rusticl,
    Other,
}

/// Domain, bus, device and function.
type PciAddress = [u32; 4];

/// An OpenCL device that the elements can run on. It displays as one line of a listing.
#[derive(Clone, Debug, PartialEq)]
pub struct DeviceInfo {
    /// What the `device` property takes as this device's index.
    pub index: usize,
    /// The driver's name for the device. With AMD's drivers, the product name comes first.
    pub name: String,
    /// The OpenCL platform that it belongs to.
    pub platform: String,
    /// The driver's version, as it reports it.
    pub driver_version: String,
    /// What sort of device it is.
    pub kind: DeviceKind,
    /// The size of the largest frame that it can hold, in bytes.
    pub max_allocation: u64,
    vendors: String,
    pub(super) pci_address: Option<PciAddress>,
    pub(super) id: Handle,
    pub(crate) driver: Driver,
    pub(crate) shares_memory: bool,
    /// Whether queues may work on different parts of one buffer at once. OpenCL leaves that undefined.
    pub(crate) allows_stripes: bool,
    /// Whether a kernel's fault fails every later command too. Only then can a later event stand for an earlier launch.
    pub(crate) has_lasting_faults: bool,
    /// Whether a work-item may take 16 pixels or many rows. Other GPUs would spill registers.
    pub(crate) has_many_registers: bool,
    pub(crate) has_doubles: bool,
    pub(crate) has_fma: bool,
    pub(crate) compute_units: u32,
    pub(crate) local_memory: usize,
    pub(crate) max_group_items: usize,
    pub(crate) max_group_sides: Vec<usize>,
}

/// Lists the devices, in the order of their indices.
///
/// # Errors
///
/// Fails, naming the fix, when there is no OpenCL library or no device, and in a child forked after their first use.
pub fn list_devices() -> Result<Vec<DeviceInfo>> {
    // Some drivers find no device when two threads make the first call together.
    static DISCOVERY: Mutex<()> = Mutex::new(());
    // This comes before any lock, which a forked child may have inherited locked.
    static FIRST_USER: OnceLock<u32> = OnceLock::new();
    if *FIRST_USER.get_or_init(std::process::id) != std::process::id() {
        return Err(Error::new(Cause::NoDevice, FORKED));
    }
    let _alone = DISCOVERY.lock();
    let platforms = match get_platforms() {
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => return Err(Error::new(Cause::NoDevice, NO_LIBRARY)),
        Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) => Vec::new(),
        other => other.map_err(|ClError(code)| failed_to("list its platforms")(code))?,
    };
    let mut devices = Vec::new();
    for &platform in &platforms {
        // One broken driver must not hide the others.
        for id in platform.get_devices(cl::CL_DEVICE_TYPE_GPU | cl::CL_DEVICE_TYPE_CPU).unwrap_or_default() {
            match describe(platform, Device::new(id), devices.len()) {
                Ok(info) => devices.extend(info),
                Err(error) => log!(Warning, "skipping a device that cannot be queried: {error}"),
            }
        }
    }
    if devices.is_empty() {
        let has_pocl = platforms.iter().any(|platform| platform.name().is_ok_and(|name| name == POCL));
        return Err(Error::new(Cause::NoDevice, if has_pocl { NO_CACHE } else { NO_DEVICE }));
    }
    Ok(devices)
}

fn describe(platform: Platform, device: Device, index: usize) -> Result<Option<DeviceInfo>, ClError> {
    let extensions = device.extensions()?;
    let has = |extension| extensions.split_whitespace().any(|name| name == extension);
    let language = device.opencl_c_version()?;
    let is_too_old = language.starts_with("OpenCL C 1.0") || language.starts_with("OpenCL C 1.1");
    // The embedded profile may lack these.
    let has_longs = device.profile()? == "FULL_PROFILE" || has("cles_khr_int64");
    let ieee = cl::CL_FP_ROUND_TO_NEAREST | cl::CL_FP_INF_NAN;
    let has_numbers = has_longs && device.single_fp_config()? & ieee == ieee && device.endian_little()?;
    if is_too_old || !(has_numbers && device.available()? && device.compiler_available()?) {
        log!(Warning, "skipping {}: it cannot run little-endian OpenCL C 1.2 in full", device.name()?);
        return Ok(None);
    }
    let is_gpu = device.dev_type()? & cl::CL_DEVICE_TYPE_GPU != 0;
    // OpenCL 2.0 deprecated this query, so a driver may refuse it.
    let shares_memory = device.host_unified_memory().unwrap_or(!is_gpu);
    let pci_address = if has("cl_khr_pci_bus_info") {
        device.pcibusinfokhr_intel().ok().map(|at| [at.pci_domain, at.pci_bus, at.pci_device, at.pci_function])
    } else if has("cl_nv_device_attribute_query") {
        device.pci_bus_id_nv().ok().zip(device.pci_slot_id_nv().ok()).map(|(bus, slot)| [0, bus, slot >> 3, slot & 7])
    } else if has("cl_amd_device_attribute_query") {
        device.topology_amd().ok().map(|at| [0, at.bus.into(), at.device.into(), at.function.into()])
    } else {
        None
    };
    let driver = match platform.name()?.as_str() {
        POCL => Driver::Pocl,
        "rusticl" => Driver::Rusticl,
        _ if has("cl_nv_device_attribute_query") => Driver::Nvidia,
        _ => Driver::Other,
    };
    let board = has("cl_amd_device_attribute_query").then(|| device.board_name_amd().ok()).flatten();
    Ok(Some(DeviceInfo {
        index,
        name: full_name(&device.name()?, &board.unwrap_or_default()),
        platform: platform.name()?,
        driver_version: device.driver_version()?,
        kind: match (is_gpu, shares_memory) {
            (true, false) => DeviceKind::DiscreteGpu,
            (true, true) => DeviceKind::IntegratedGpu,
            (false, _) => DeviceKind::Cpu,
        },
        max_allocation: device.max_mem_alloc_size()?,
        vendors: format!("{}\n{}", device.vendor()?, platform.vendor()?),
        pci_address,
        id: Handle(device.id()),
        driver,
        shares_memory,
        allows_stripes: driver == Driver::Nvidia,
        has_lasting_faults: driver == Driver::Nvidia,
        has_many_registers: driver == Driver::Nvidia || !is_gpu,
        has_doubles: has("cl_khr_fp64"),
        has_fma: device.single_fp_config()? & cl::CL_FP_FMA != 0,
        compute_units: device.max_compute_units()?,
        local_memory: device.local_mem_size()? as usize,
        max_group_items: device.max_work_group_size()?,
        max_group_sides: device.max_work_item_sizes()?,
    }))
}

/// ROCm names a device by its instruction set, such as `gfx1100`, and may leave the board's name empty.
fn full_name(name: &str, board: &str) -> String {
    match (name.trim(), board.trim()) {
        (name, "") => name.into(),
        (name, board) => format!("{board} [{name}]"),
    }
}

impl DeviceInfo {
    fn is_mesa_before(&self, version: u32) -> bool {
        let major = self.driver_version.split('.').next().and_then(|major| major.parse::<u32>().ok());
        self.driver == Driver::Rusticl && major.is_some_and(|major| major < version)
    }

    /// Such a driver would crash the process during the known-answer check, so it is refused beforehand.
    pub(crate) fn is_known_to_crash(&self) -> bool {
        self.is_mesa_before(23)
    }

    /// Mesa 25 miscompiles forced inlining, and on a CPU any Mesa takes three times as long over it.
    pub(crate) fn takes_forced_inlining(&self) -> bool {
        !self.is_mesa_before(if self.kind == DeviceKind::Cpu { u32::MAX } else { 26 })
    }
}

/// `[domain:]bus:device[.function]`, in hexadecimal.
fn parse_pci_address(text: &str) -> Option<PciAddress> {
    let (place, function) = text.split_once('.').unwrap_or((text, "0"));
    let numbers = place.split(':').chain([function]).map(|part| u32::from_str_radix(part, 16).ok());
    match numbers.collect::<Option<Vec<_>>>()?[..] {
        [bus, device, function] => Some([0, bus, device, function]),
        [domain, bus, device, function] => Some([domain, bus, device, function]),
        _ => None,
    }
}

/// The devices that a selector matches, best first. It is an error if there are none. An empty selector matches all.
pub fn devices_matching(selector: &str) -> Result<Vec<DeviceInfo>> {
    select(list_devices()?, selector)
}

fn select(devices: Vec<DeviceInfo>, selector: &str) -> Result<Vec<DeviceInfo>> {
    let wanted = selector.trim().to_lowercase();
    let matches = |device: &&DeviceInfo| match (wanted.parse::<usize>(), parse_pci_address(&wanted)) {
        // Longer numbers are model names, such as 4090.
        (Ok(index @ ..100), _) => device.index == index,
        (_, Some(address)) => device.pci_address == Some(address),
        _ => [&device.name, &device.platform, &device.vendors].iter().any(|text| text.to_lowercase().contains(&wanted)),
    };
    let mut matching: Vec<_> = devices.iter().filter(matches).cloned().collect();
    matching.sort_by_key(|device| device.kind);
    (!matching.is_empty()).then_some(matching).ok_or_else(|| {
        let listing: String = devices.iter().map(|device| format!("\n  {device}")).collect();
        Error::new(Cause::NoDevice, format!("No OpenCL device matches {selector:?}. The devices are:{listing}"))
    })
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.kind {
            DeviceKind::DiscreteGpu => "discrete GPU",
            DeviceKind::IntegratedGpu => "integrated GPU",
            DeviceKind::Cpu => "CPU",
        };
        write!(formatter, "{}: {} ({kind}, {} {}", self.index, self.name, self.platform, self.driver_version)?;
        if let Some([domain, bus, device, function]) = self.pci_address {
            write!(formatter, ", PCI {domain:04x}:{bus:02x}:{device:02x}.{function:x}")?;
        }
        formatter.write_str(")")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(selector: &str) -> Result<usize> {
        let real = list_devices().unwrap().remove(0);
        let machine = [
            ("pthread-AMD EPYC", DeviceKind::Cpu, None),
            ("Intel(R) UHD Graphics 770", DeviceKind::IntegratedGpu, Some([0, 0, 2, 0])),
            ("GeForce RTX 4090", DeviceKind::DiscreteGpu, Some([0, 0x3b, 0, 0])),
            (&full_name("gfx1102", "AMD Radeon RX 7600"), DeviceKind::DiscreteGpu, Some([1, 0x3b, 0, 0])),
        ];
        let devices = machine.into_iter().enumerate().map(|(index, (name, kind, pci_address))| DeviceInfo {
            index,
            name: name.into(),
            kind,
            pci_address,
            platform: String::new(),
            vendors: String::new(),
            ..real.clone()
        });
        select(devices.collect(), selector).map(|devices| devices[0].index)
    }

    #[test]
    fn selectors_name_devices() {
        let cases = [
            ("", 2),
            ("0", 0),
            (" 1 ", 1),
            ("4090", 2),
            ("geFORCE", 2),
            ("amd", 3),
            ("radeon", 3),
            ("gfx1102", 3),
            ("epyc", 0),
            ("00:02.0", 1),
            ("3B:00", 2),
            ("00000001:3B:00.0", 3),
        ];
        for (selector, index) in cases {
            assert_eq!(chosen(selector).unwrap(), index, "{selector:?}");
        }
    }

    #[test]
    fn nothing_stands_in_for_a_missing_device() {
        for selector in ["4", "76", "mali", "3c:00.0"] {
            assert!(chosen(selector).unwrap_err().to_string().contains("2: GeForce RTX 4090"));
        }
    }
}
