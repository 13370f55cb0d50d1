//! Lending batches to CUDA libraries, and taking them back only when those have finished with them.
//!
//! PyTorch drops a tensor as soon as it has queued the kernels that read it. So a returned batch is kept until all the
//! work that was queued by then has ended, and only then may its memory be reused.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::device::Queues;
use crate::device::cuda::{Checkpoint, Cuda, CudaStream, Gate};
use crate::error::Result;
use crate::memory::storage_of;

/// With more checkpoints than this still ahead, new batches wait. That bounds the memory behind a slow consumer.
const MOST_CHECKPOINTS: usize = 4;
/// An app that drops this many batches at once may make no further one.
const MOST_RETURNED: usize = 32;

pub struct Loans {
    /// The batches that have come back since the last checkpoint.
    returned: Mutex<Vec<gst::Buffer>>,
    /// Oldest first, each with the batches that are free once it has passed.
    checkpoints: Mutex<VecDeque<(Checkpoint, Vec<gst::Buffer>)>>,
    gate: Arc<Gate>,
}

/// A batch as a CUDA device pointer. It may be dropped while kernels in the GPU's primary context, which the CUDA
/// runtime uses, are still queued to read it. Its memory is not reused before they have ended.
pub struct CudaLoan {
    pointer: u64,
    batch: gst::Buffer,
    loans: Arc<Loans>,
}

impl Loans {
    pub fn new(queues: &Arc<Queues>, cuda: Cuda) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { returned: Mutex::default(), checkpoints: Mutex::default(), gate: Gate::new(queues, cuda)? }))
    }

    /// The batch must have been made in the gate's queues, in memory that is shared with CUDA.
    pub fn lend(self: &Arc<Self>, batch: &gst::Buffer, stream: Option<CudaStream>) -> Result<CudaLoan> {
        let storage = batch.iter_memories().next().and_then(storage_of);
        let (pointer, contents) =
            storage.map(|storage| storage.read_with_cuda()).transpose()?.flatten().unwrap_or_default();
        match stream {
            Some(stream) => contents.check().and_then(|()| self.gate.hold_back(stream)),
            None => contents.wait(),
        }?;
        Ok(CudaLoan { pointer, batch: batch.clone(), loans: self.clone() })
    }

    /// Frees the batches that no kernel can read any more. Call it before a new batch is made.
    pub fn collect(&self) -> Result<()> {
        let checkpoints = &mut *self.checkpoints.lock();
        let returned = std::mem::take(&mut *self.returned.lock());
        if !returned.is_empty() {
            checkpoints.push_back((self.gate.context.checkpoint()?, returned));
        }
        if checkpoints.len() > MOST_CHECKPOINTS {
            let _ = checkpoints[0].0.wait();
        }
        // A context that has failed runs nothing any more, so any outcome will do.
        while checkpoints.pop_front_if(|(checkpoint, _)| checkpoint.outcome().is_some()).is_some() {}
        Ok(())
    }
}

impl Drop for Loans {
    fn drop(&mut self) {
        // Unmapping memory that a queued kernel reads would end the consumer's context.
        let _ = self.collect();
        self.checkpoints.get_mut().iter().for_each(|(checkpoint, _)| _ = checkpoint.wait());
    }
}

impl CudaLoan {
    /// The `CUdeviceptr` of the first sample, or 0 if there is none.
    pub fn pointer(&self) -> u64 {
        self.pointer
    }
}

impl Drop for CudaLoan {
    fn drop(&mut self) {
        let mut returned = self.loans.returned.lock();
        returned.push(self.batch.clone());
        // Libraries drop tensors at moments when CUDA should not be called, so this is left to the next batch if it can be.
        if returned.len() >= MOST_RETURNED {
            drop(returned);
            let _ = self.loans.collect();
        }
    }
}
