//! One frame's bytes, and the rules for which copy of them is current.
//!
//! A discrete GPU has a device buffer and a pinned host copy that stays mapped. A device that
//! shares the host's memory has one buffer, which is mapped for the host and unmapped for kernels.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use crate::device::{Buffer, Device, Fence, Mapping, Queue};
use crate::error::{Result, require};

pub struct Storage {
    pub device: &'static Device,
    pub size: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    buffer: Option<Arc<Buffer>>,
    host: Option<Mapping>,
    /// Present when the device buffer is current, or will be once these commands have worked.
    on_device: Option<Fence>,
    /// Likewise for the host copy. With shared memory: present while the host wrote last.
    on_host: Option<Fence>,
    maps: u32,
    write_maps: u32,
}

impl State {
    fn uses(&self, queues: &[Queue]) -> Fence {
        self.buffer.as_ref().map(|buffer| buffer.uses(queues)).unwrap_or_default()
    }
}

impl Storage {
    pub fn new(device: &'static Device, size: usize) -> Self {
        Self { device, size, state: Mutex::default() }
    }

    /// Readies the storage for another frame. The old one can no longer be read.
    pub fn forget_contents(&mut self) {
        let state = self.state.get_mut();
        (state.on_device, state.on_host, state.maps, state.write_maps) = (None, None, 0, 0);
    }

    fn is_shared(&self) -> bool {
        self.device.info.shares_memory
    }

    fn buffer(&self, state: &mut State) -> Result<Arc<Buffer>> {
        let allocate = if self.is_shared() { Buffer::on_host } else { Buffer::on_device };
        Ok(match &mut state.buffer {
            Some(buffer) => buffer.clone(),
            empty => empty.insert(allocate(self.device, self.size)?).clone(),
        })
    }

    /// The host's address, with a mapping made first if there is none.
    fn host_address(&self, state: &mut State, writable: bool) -> Result<*mut u8> {
        let mapping = match state.host.take() {
            Some(mapping) => mapping,
            None if self.is_shared() => {
                state.uses(&[Queue::Kernel]).settle();
                self.buffer(state)?.map(Queue::Download, writable)?
            }
            None => Mapping::pinned(self.device, self.size)?,
        };
        let ready = mapping.ready.wait();
        // A failed mapping stays only while it guards a frame, which it must keep unreadable.
        if ready.is_ok() || state.on_device.is_some() {
            state.host = Some(mapping);
        }
        ready.map(|()| state.host.as_ref().map_or(std::ptr::null_mut(), Mapping::address))
    }

    /// Waits until the host has the frame. The address is valid until the matching `unmap`.
    pub fn map(&self, write: bool) -> Result<*mut u8> {
        let state = &mut *self.state.lock();
        let is_blank = state.on_device.is_none() && state.on_host.is_none();
        let will_write = write || is_blank;
        if let Some(contents) = state.on_host.as_ref().or(state.on_device.as_ref()) {
            // Polling for the last command alone would miss the failure of an earlier one.
            contents.wait()?;
        }
        if will_write {
            state.uses(&[Queue::Upload, Queue::Download]).settle();
            if state.host.as_ref().is_some_and(|mapping| !mapping.writable) {
                require!(state.maps == 0, "A frame cannot be mapped for writing while it is mapped for reading");
                state.host = None;
            }
        }
        let address = self.host_address(state, will_write)?;
        if is_blank {
            // SAFETY: the mapping is writable, `size` long, and used by no command or other map.
            unsafe { address.write_bytes(0, self.size) };
        } else if state.on_host.is_none() && !self.is_shared() {
            // SAFETY: no map is open while the host copy is out of date, and this waits for the end.
            let download = unsafe { self.buffer(state)?.download(0..self.size, address, &Fence::default()) }?;
            state.on_host.insert(download.into()).wait()?;
        }
        if will_write {
            (state.on_device, state.on_host) = (None, Some(Fence::default()));
        }
        state.maps += 1;
        state.write_maps += u32::from(write);
        Ok(address)
    }

    pub fn unmap(&self, write: bool) {
        let mut state = self.state.lock();
        state.maps = state.maps.saturating_sub(1);
        state.write_maps = state.write_maps.saturating_sub(write.into());
    }

    /// `None` when kernels may not touch the buffer now. The frame is then read as foreign memory is.
    pub fn read_on_device(&self) -> Result<Option<Reading<'_>>> {
        let mut state = self.state.lock();
        let holds_writable_mapping = self.is_shared() && state.host.as_ref().is_some_and(|mapping| mapping.writable);
        let Some(contents) = state.on_device.as_ref().or(state.on_host.as_ref()) else {
            return Ok(None);
        };
        if state.write_maps > 0 || (holds_writable_mapping && state.maps > 0) {
            return Ok(None);
        }
        let mut ready = contents.clone();
        // Nothing may be enqueued behind a failure.
        ready.is_done()?;
        if let Some(mapping) = state.host.take_if(|_| holds_writable_mapping) {
            ready.push(mapping.unmap_for_kernels()?);
        }
        let buffer = self.buffer(&mut state)?;
        let needs_upload = state.on_device.is_none() && !self.is_shared();
        let upload_from = needs_upload.then(|| self.host_address(&mut state, true)).transpose()?;
        Ok(Some(Reading { storage: self, state, buffer, ready, upload_from }))
    }

    /// For storage that holds no frame. With `fetch`, the host gets the frame without asking.
    pub fn write_on_device(&self, fetch: bool) -> Result<Writing<'_>> {
        let mut state = self.state.lock();
        let buffer = self.buffer(&mut state)?;
        let mapping = state.host.take_if(|_| self.is_shared());
        let ready = mapping.map(Mapping::unmap_for_kernels).transpose()?.into_iter().collect();
        let download_to = (fetch && !self.is_shared()).then(|| self.host_address(&mut state, true)).transpose()?;
        Ok(Writing { state, buffer, ready, download_to, map_when_done: fetch && self.is_shared() })
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // The host copy must outlive the transfers that use it.
        self.state.get_mut().uses(&Queue::ALL).settle();
    }
}

/// Keeps maps out while an element enqueues its reads of a frame.
pub struct Reading<'a> {
    storage: &'a Storage,
    state: MutexGuard<'a, State>,
    pub buffer: Arc<Buffer>,
    pub ready: Fence,
    /// The host copy, when the reader must upload all of it. Writers wait for the buffer's uploads.
    pub upload_from: Option<*mut u8>,
}

impl Reading<'_> {
    /// Returns what was enqueued in finishing.
    pub fn finish(mut self, uploads: Fence) -> Result<Fence> {
        let state = &mut *self.state;
        let came_from_host = state.on_device.is_none();
        if came_from_host {
            state.on_device = Some(uploads);
        }
        if !(came_from_host && self.storage.is_shared()) {
            return Ok(Fence::default());
        }
        // Its producer will want it back, and should not have to queue behind other kernels for that.
        state.on_host = None;
        Ok(state.host.insert(self.buffer.map(Queue::Kernel, true)?).ready.clone().into())
    }
}

/// Keeps maps out while an element enqueues the making of a frame.
pub struct Writing<'a> {
    state: MutexGuard<'a, State>,
    pub buffer: Arc<Buffer>,
    pub ready: Fence,
    /// The host copy, when the writer must download all of the frame. Maps wait for those downloads.
    pub download_to: Option<*mut u8>,
    map_when_done: bool,
}

impl Writing<'_> {
    /// Returns everything that the frame still waits for.
    pub fn finish(mut self, mut contents: Fence, downloads: &Fence) -> Result<Fence> {
        self.state.on_device = Some(contents.clone());
        contents.join(downloads);
        if self.download_to.is_some() {
            self.state.on_host = Some(contents.clone());
        }
        if self.map_when_done {
            contents.push(self.state.host.insert(self.buffer.map(Queue::Kernel, false)?).ready.clone());
        }
        Ok(contents)
    }
}
