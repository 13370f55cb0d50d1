//! One in-order OpenCL queue. It numbers its commands from 1, so that their order is known without asking the driver.
//!
//! An event takes a quarter of the host's time for a launch, and nobody ever asks about most launches. So a launch may
//! go without one. It then counts as ended when the queue's next event has, which is a marker's if need be.

use std::ffi::c_void;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};

use opencl3::command_queue as cl;
use parking_lot::Mutex;

use super::context::{Context, Status};
use super::{Device, Handle};
use crate::error::Result;

/// At least one command in this many has an event, so that a wait for an old launch does not drain the queue.
const EVENT_INTERVAL: u64 = 8;
/// A marker costs more than an event. Once one was needed, this many commands all get their own event.
const EVENTS_AFTER_A_MARKER: u64 = 256;

/// An event of the driver's, and the number of the command that it belongs to or follows.
pub(super) struct DriverEvent {
    pub handle: Handle,
    pub number: u64,
}

/// Where a command finds the first event at or after it in its queue, once there is one.
pub(super) type EventSlot = Arc<OnceLock<Status<DriverEvent>>>;

pub(super) struct CommandQueue {
    handle: Handle,
    /// The number of the newest command.
    enqueued: AtomicU64,
    /// The number of the newest command that has been sent to the device.
    flushed: AtomicU64,
    /// The commands up to this number all get an event.
    events_through: AtomicU64,
    /// The slot of the commands since the last event. It is locked while a command is enqueued, so that the numbers are
    /// in the driver's order.
    open_slot: Mutex<EventSlot>,
}

impl CommandQueue {
    pub fn new(device: &Device) -> Result<Arc<Self>> {
        // SAFETY: the context was made for this device.
        let handle = unsafe { cl::create_command_queue(device.context.handle.0, device.info.id.0, 0) }
            .map_err(device.failed_to("make a queue"))?;
        Ok(Arc::new(Self {
            handle: Handle(handle),
            enqueued: 0.into(),
            flushed: 0.into(),
            events_through: if device.info.has_lasting_faults { 0 } else { u64::MAX }.into(),
            open_slot: Mutex::default(),
        }))
    }

    /// Whether the next command, if it is a launch, should ask the driver for an event.
    pub fn wants_event(&self) -> bool {
        let next = self.enqueued.load(Relaxed) + 1;
        next <= self.events_through.load(Relaxed) || next.is_multiple_of(EVENT_INTERVAL)
    }

    /// `enqueue` gets the queue's handle, and returns the command's event or null. Returns its slot and its number.
    pub fn add(&self, enqueue: impl FnOnce(*mut c_void) -> Status<*mut c_void>) -> Status<(EventSlot, u64)> {
        let mut open_slot = self.open_slot.lock();
        let (event, number) = (enqueue(self.handle.0)?, self.enqueued.load(Acquire) + 1);
        self.enqueued.store(number, Release);
        if event.is_null() {
            return Ok((open_slot.clone(), number));
        }
        open_slot.get_or_init(|| Ok(DriverEvent { handle: Handle(event), number }));
        Ok((std::mem::take(&mut *open_slot), number))
    }

    /// The event in one of this queue's slots. If the slot is still empty, a marker is enqueued to fill it.
    pub fn event_in<'a>(&self, slot: &'a EventSlot, context: &Context) -> &'a Status<DriverEvent> {
        slot.get().unwrap_or_else(|| {
            let mut open_slot = self.open_slot.lock();
            slot.get_or_init(|| {
                *open_slot = EventSlot::default();
                self.enqueue_marker(context)
            })
        })
    }

    fn enqueue_marker(&self, context: &Context) -> Status<DriverEvent> {
        let number = self.enqueued.load(Acquire);
        self.events_through.store(number + EVENTS_AFTER_A_MARKER, Relaxed);
        // SAFETY: the wait list is empty.
        let marker = unsafe { cl::enqueue_marker_with_wait_list(self.handle.0, 0, std::ptr::null()) };
        let marker = marker.map(|event| DriverEvent { handle: Handle(event), number });
        // Without a marker to wait for, the commands must end now, before their memory is given up.
        marker.and_then(|marker| context.flush(self.handle).map(|()| marker)).inspect_err(|_| {
            let _ = cl::finish(self.handle.0);
        })
    }

    /// Makes sure that this command is sent to the device. One flush sends every command before it, so none is repeated.
    pub fn flush_through(&self, number: u64, context: &Context) -> Status {
        if self.flushed.load(Acquire) < number {
            let enqueued = self.enqueued.load(Acquire);
            context.flush(self.handle)?;
            self.flushed.fetch_max(enqueued, Release);
        }
        Ok(())
    }

    pub fn ends_with(&self, number: u64) -> bool {
        self.enqueued.load(Acquire) == number
    }
}

impl Drop for DriverEvent {
    fn drop(&mut self) {
        // SAFETY: this is the only owner of the handle.
        let _ = unsafe { opencl3::event::release_event(self.handle.0) };
    }
}

impl Drop for CommandQueue {
    fn drop(&mut self) {
        // SAFETY: this is the only owner. The driver keeps the queue until its commands have ended.
        let _ = unsafe { cl::release_command_queue(self.handle.0) };
    }
}
