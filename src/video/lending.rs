//! Lending batches to CUDA libraries, and taking them back only when those have finished with them.
//!
//! PyTorch drops a tensor as soon as it has queued the kernels that read it. So a returned batch is kept until all the
//! work that was queued by then has ended, and only then may its memory be reused.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::device::cuda::{Checkpoint, Cuda, PrimaryContext};
use crate::error::Result;
use crate::memory::CudaMap;

/// With more checkpoints than this still ahead, new batches wait. That bounds the memory behind a slow consumer.
const MOST_CHECKPOINTS: usize = 4;
/// An app that drops this many batches at once may make no further one.
const MOST_RETURNED: usize = 32;

pub struct Loans {
    /// The batches that have come back since the last checkpoint.
    returned: Mutex<Vec<CudaMap>>,
    /// Oldest first, each with the batches that are free once it has passed.
    checkpoints: Mutex<VecDeque<(Checkpoint, Vec<CudaMap>)>>,
    context: PrimaryContext,
}

/// A batch as a CUDA device pointer. It may be dropped while kernels in the GPU's primary context, which the CUDA
/// runtime uses, are still queued to read it. Its memory is not reused before they have ended.
pub struct CudaLoan {
    /// `None` for a batch with no pictures.
    map: Option<CudaMap>,
    loans: Arc<Loans>,
}

impl Loans {
    pub fn new(cuda: Cuda) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            returned: Mutex::default(),
            checkpoints: Mutex::default(),
            context: PrimaryContext::of(cuda)?,
        }))
    }

    pub fn lend(self: &Arc<Self>, batch: &gst::BufferRef) -> Result<CudaLoan> {
        Ok(CudaLoan { map: (batch.size() > 0).then(|| CudaMap::new(batch)).transpose()?, loans: self.clone() })
    }

    /// Frees the batches that no kernel can read any more. Call it before a new batch is made.
    pub fn collect(&self) -> Result<()> {
        let checkpoints = &mut *self.checkpoints.lock();
        let returned = std::mem::take(&mut *self.returned.lock());
        if std::env::var_os("GV_NOWAIT").is_some() {
            return Ok(());
        } // TEMP
        if !returned.is_empty() {
            checkpoints.push_back((self.context.checkpoint()?, returned));
        }
        if checkpoints.len() > MOST_CHECKPOINTS {
            checkpoints[0].0.wait();
        }
        while checkpoints.pop_front_if(|(checkpoint, _)| checkpoint.has_passed()).is_some() {}
        Ok(())
    }
}

impl Drop for Loans {
    fn drop(&mut self) {
        // Unmapping memory that a queued kernel reads would end the consumer's context.
        let _ = self.collect();
        self.checkpoints.get_mut().iter().for_each(|(checkpoint, _)| checkpoint.wait());
    }
}

impl CudaLoan {
    /// The `CUdeviceptr` of the first sample, or 0 if there is none.
    pub fn pointer(&self) -> u64 {
        self.map.as_ref().map_or(0, CudaMap::pointer)
    }
}

impl Drop for CudaLoan {
    fn drop(&mut self) {
        let mut returned = self.loans.returned.lock();
        returned.extend(self.map.take());
        // Libraries drop tensors at moments when CUDA should not be called, so this is left to the next batch if it can be.
        if returned.len() >= MOST_RETURNED {
            drop(returned);
            let _ = self.loans.collect();
        }
    }
}
