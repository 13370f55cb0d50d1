//! Choosing a device that can be trusted.

use std::sync::Arc;

use crate::device::hooks::Hooks;
use crate::device::{Device, DeviceInfo, devices_matching};
use crate::error::{Cause, Error, Result};
use crate::ops::first_wrong_answer;

const DEVICE_VARIABLE: &str = "GST_GPUVISION_DEVICE";

/// An absent or empty selector is replaced by the environment variable's value.
pub fn selector_or_default(selector: Option<&str>) -> String {
    let from_environment = || std::env::var_os(DEVICE_VARIABLE).unwrap_or_default().to_string_lossy().into_owned();
    selector.filter(|selector| !selector.is_empty()).map_or_else(from_environment, Into::into)
}

/// The best device that `selector` matches and that passes its check, and why each better one was passed over.
pub fn open_device(selector: &str) -> Result<(Arc<Device>, Vec<String>)> {
    let (hooks, selector) = Hooks::from_selector(selector);
    let mut refusals = Vec::new();
    for info in devices_matching(selector)? {
        match open_tested(hooks.adjust(info), hooks)? {
            Ok(device) => return Ok((device, refusals)),
            Err(refusal) => refusals.push(refusal),
        }
    }
    Err(Error::new(Cause::NoDevice, refusals.join("\n")))
}

/// The inner error says why the device is refused, and the next one is then tried. The outer one ends the search: a
/// device that cannot be opened may only be busy.
fn open_tested(info: DeviceInfo, hooks: &'static Hooks) -> Result<Result<Arc<Device>, String>> {
    let DeviceInfo { name, platform, driver_version, .. } = info.clone();
    let refusal = |reason: String| {
        Ok(Err(format!("{name} cannot be used with its driver, {platform} {driver_version}. Update that. {reason}")))
    };
    if info.is_known_to_crash() {
        return refusal("This version is known to crash".into());
    }
    let device = Device::open(info, hooks)?;
    match device.wrong_answer.get_or_try_init(|| hooks.self_test(|| first_wrong_answer(&device))).copied() {
        Ok(None) => Ok(Ok(device)),
        Ok(Some(construct)) => refusal(format!("It fails the known-answer check at {construct}")),
        Err(error) => refusal(format!("It cannot run the known-answer check: {error}")),
    }
}

impl DeviceInfo {
    /// Opens the device, and runs the known-answer check that it must pass before its first frame.
    ///
    /// # Errors
    ///
    /// Fails, naming the driver's version and the fault, if the elements would refuse the device.
    pub fn check(&self) -> Result<()> {
        open_device(&self.index.to_string()).map(drop)
    }
}
