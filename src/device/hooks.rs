//! What tests and the benchmark need of the device layer. Without the `test-hooks` feature it does nothing.
//!
//! A selector `words@device` opens a context of its own, with its own counters and faults.
//! Its words, joined by `+`, make the device simulate another:
//! `discrete`, `integrated`, `cpu`, `no-doubles`, `no-fma`, `other-driver`, and `small` for low limits.
//! `unchecked` skips the known-answer check. Any other word is a label.
//! Each program's source is written to the folder `GPUVISION_TEST_PROGRAMS`, if that is set.

/// A step that can be made to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "test-hooks"), allow(dead_code))]
pub enum Fault {
    /// Making a buffer.
    Allocation,
    /// Building a program.
    Build,
    /// Enqueuing a command.
    Enqueue,
    /// Sending enqueued commands to the device.
    Flush,
    /// A command that was enqueued.
    Event,
    /// Enqueuing a command, and every later one in that context.
    Loss,
    /// A command, which does not start until `Hooks::unblock`.
    Blockage,
}

/// Something that a device counts.
#[derive(Clone, Copy, Debug)]
pub enum Counter {
    /// Contexts made under this selector.
    Contexts,
    /// Programs built.
    Builds,
    /// Kernels launched.
    Launches,
    /// Buffers allocated.
    Allocations,
    /// The size of the buffers that exist now.
    LiveBytes,
    /// The size of the foreign memory that is pinned now.
    PinnedBytes,
    /// Bytes copied to the device.
    UploadedBytes,
    /// Bytes copied from the device.
    DownloadedBytes,
}

#[cfg(not(feature = "test-hooks"))]
pub struct Hooks;

#[cfg(not(feature = "test-hooks"))]
impl Hooks {
    pub fn from_selector(selector: &str) -> (&'static Self, &str) {
        static NONE: Hooks = Hooks;
        (&NONE, selector)
    }

    pub fn adjust(&self, info: super::DeviceInfo) -> super::DeviceInfo {
        info
    }

    pub(super) fn fault(&self, _: Fault) -> Result<(), i32> {
        Ok(())
    }

    pub fn self_test<T>(&self, check: impl FnOnce() -> T) -> T {
        check()
    }

    pub(super) fn source(&self, _: &std::ffi::CStr, source: &str) -> String {
        source.into()
    }

    pub(super) fn loss(&self) -> Result<(), i32> {
        Ok(())
    }

    pub(super) fn blockage(&self, _: super::Handle) -> Option<*mut std::ffi::c_void> {
        None
    }

    pub(super) fn count(&self, _: Counter, _: i64) {}
}

#[cfg(feature = "test-hooks")]
pub use enabled::Hooks;

#[cfg(feature = "test-hooks")]
mod enabled {
    use std::ffi::CStr;
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

    use opencl3::error_codes::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_RESOURCES};
    use opencl3::event;
    use parking_lot::Mutex;

    use super::{Counter, Fault};
    use crate::device::{DeviceInfo, DeviceKind, Driver, Handle};

    /// One context's counters and faults.
    #[derive(Default)]
    pub struct Hooks {
        words: String,
        counters: [AtomicI64; 8],
        /// The step fails when its entry counts down from 1.
        countdowns: [AtomicI64; 7],
        lost_in: AtomicI64,
        blockage: Mutex<Option<Handle>>,
        edit: Mutex<Option<[&'static str; 2]>>,
        is_suspended: AtomicBool,
    }

    impl Hooks {
        /// The hooks of the device that this selector opens.
        pub fn of(selector: &str) -> &'static Self {
            Self::from_selector(selector).0
        }

        /// A counter's value.
        pub fn read(&self, counter: Counter) -> i64 {
            self.counters[counter as usize].load(Relaxed)
        }

        /// Makes the `nth` such step from now fail, counting from 1. With 0, none fails.
        pub fn inject(&self, fault: Fault, nth: i64) {
            self.countdowns[fault as usize].store(nth, Relaxed);
        }

        /// Whether the injected fault is still to come.
        pub fn is_pending(&self, fault: Fault) -> bool {
            self.countdowns[fault as usize].load(Relaxed) > 0
        }

        /// Has the next program built with one text in another's place, as a faulty compiler might.
        pub fn miscompile(&self, right: &'static str, wrong: &'static str) {
            *self.edit.lock() = Some([right, wrong]);
        }

        /// Lets the blocked command run, or has the driver fail it.
        pub fn unblock(&self, fails: bool) {
            let blockage = self.blockage.lock().take().expect("a command should be blocked");
            let status = if fails { CL_OUT_OF_RESOURCES } else { event::CL_COMPLETE };
            event::set_user_event_status(blockage.0, status).expect("the event should end");
        }

        pub(crate) fn from_selector(selector: &str) -> (&'static Self, &str) {
            static ALL: Mutex<Vec<&Hooks>> = Mutex::new(Vec::new());
            let (words, selector) = selector.split_once('@').unwrap_or(("", selector));
            let mut all = ALL.lock();
            let known = all.iter().copied().find(|hooks| hooks.words == words);
            let hooks = known.unwrap_or_else(|| Box::leak(Box::new(Self { words: words.into(), ..Self::default() })));
            all.extend(known.is_none().then_some(hooks));
            (hooks, selector)
        }

        /// Runs the known-answer check, in which nothing is counted and no fault is injected.
        pub(crate) fn self_test<T: Default, E>(&self, check: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
            if self.words.split('+').any(|word| word == "unchecked") {
                return Ok(T::default());
            }
            self.is_suspended.store(true, Relaxed);
            let result = check();
            self.is_suspended.store(false, Relaxed);
            result
        }

        /// What the compiler gets.
        pub(in crate::device) fn source(&self, name: &CStr, source: &str) -> String {
            if let Some(folder) = std::env::var_os("GPUVISION_TEST_PROGRAMS") {
                let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(source);
                let path = std::path::Path::new(&folder).join(format!("{}-{hash:x}.cl", name.to_string_lossy()));
                std::fs::write(path, source).expect("the folder should exist");
            }
            match (self.fault(Fault::Build), self.edit.lock().take()) {
                (Err(_), _) => format!("#error injected fault\n{source}"),
                (_, Some([right, wrong])) => source.replace(right, wrong),
                _ => source.into(),
            }
        }

        pub(in crate::device) fn loss(&self) -> Result<(), i32> {
            let context = self.read(Counter::Contexts);
            if self.fault(Fault::Loss).is_err() {
                self.lost_in.store(context, Relaxed);
            }
            if self.lost_in.load(Relaxed) == context { Err(CL_OUT_OF_RESOURCES) } else { Ok(()) }
        }

        pub(in crate::device) fn blockage(&self, context: Handle) -> Option<*mut std::ffi::c_void> {
            let mut blockage = self.blockage.lock();
            self.fault(Fault::Blockage).err()?;
            Some(blockage.insert(Handle(event::create_user_event(context.0).ok()?)).0)
        }

        pub(crate) fn adjust(&self, mut info: DeviceInfo) -> DeviceInfo {
            for word in self.words.split('+') {
                match word {
                    "discrete" => {
                        (info.kind, info.shares_memory) = (DeviceKind::DiscreteGpu, false);
                        (info.allows_stripes, info.has_lasting_faults) = (true, true);
                    }
                    "integrated" => {
                        (info.kind, info.shares_memory, info.has_many_registers) =
                            (DeviceKind::IntegratedGpu, true, false)
                    }
                    "cpu" => (info.kind, info.shares_memory) = (DeviceKind::Cpu, true),
                    "no-doubles" => info.has_doubles = false,
                    "no-fma" => info.has_fma = false,
                    "other-driver" => info.driver = Driver::Other,
                    "small" => (info.max_allocation, info.max_group_items, info.local_memory) = (1 << 24, 16, 1024),
                    _ => {}
                }
            }
            info
        }

        pub(crate) fn fault(&self, fault: Fault) -> Result<(), i32> {
            if self.is_suspended.load(Relaxed) {
                return Ok(());
            }
            match (self.countdowns[fault as usize].fetch_sub(1, Relaxed), fault) {
                (1, Fault::Allocation) => Err(CL_MEM_OBJECT_ALLOCATION_FAILURE),
                (1, _) => Err(CL_OUT_OF_RESOURCES),
                _ => Ok(()),
            }
        }

        pub(crate) fn count(&self, counter: Counter, by: i64) {
            if !self.is_suspended.load(Relaxed) {
                self.counters[counter as usize].fetch_add(by, Relaxed);
            }
        }
    }
}
