//! Has a CUDA stream wait for OpenCL's kernels, with no wait on the host.
//!
//! A host that waited would queue the model's kernels late, and the GPU would stand idle meanwhile. The two APIs share
//! no events, so OpenCL raises a counter in shared memory after its kernels, and the stream waits for that value.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::{Cuda, CudaStream, PrimaryContext, SharedBuffer};
use crate::device::{Fence, Queues, TableUploads};
use crate::error::{Cause, Error, Result};

/// How often the latest raise is checked for a failure.
const WATCH_INTERVAL: Duration = Duration::from_millis(500);

pub struct Gate {
    state: Mutex<State>,
    counter: SharedBuffer,
    queues: Arc<Queues>,
    pub context: PrimaryContext,
}

#[derive(Default)]
struct State {
    count: u32,
    uploads: TableUploads,
    latest_raise: Fence,
}

impl Gate {
    pub fn new(queues: &Arc<Queues>, cuda: Cuda) -> Result<Arc<Self>> {
        let counter = SharedBuffer::new(&queues.device, cuda, size_of::<u32>())?;
        let mut state = State::default();
        counter.acquire(queues)?;
        state.uploads.upload(&counter.buffer, queues, vec![0])?.wait()?;
        let gate =
            Arc::new(Self { state: state.into(), counter, queues: queues.clone(), context: PrimaryContext::of(cuda)? });
        let watched = Arc::downgrade(&gate);
        let watcher = std::thread::Builder::new().name("gpuvision-gate".into()).spawn(move || watch(&watched));
        watcher.map(|_| gate).map_err(|error| Error::new(Cause::Driver, format!("A thread cannot start: {error}")))
    }

    /// What the stream is given from now on runs after the kernels that are in the queue now.
    pub fn hold_back(&self, stream: CudaStream) -> Result<()> {
        let state = &mut *self.state.lock();
        state.latest_raise.check()?;
        state.count = state.count.wrapping_add(1);
        state.latest_raise = state.uploads.upload(&self.counter.buffer, &self.queues, vec![state.count])?;
        // A poll sends the commands to the device.
        if state.latest_raise.is_done()? {
            Ok(())
        } else {
            self.context.hold_back(stream, self.counter.address(), state.count)
        }
    }
}

/// If OpenCL fails, a stream would wait for ever. It is let go, and the app gets the error with its next batch.
fn watch(gate: &Weak<Gate>) {
    loop {
        std::thread::sleep(WATCH_INTERVAL);
        let Some(gate) = gate.upgrade() else { return };
        let state = gate.state.lock();
        if state.latest_raise.is_done().is_err() {
            let _ = gate.context.set_counter(gate.counter.address(), state.count);
            return;
        }
    }
}
