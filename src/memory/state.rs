//! Whether the host or the device has a frame's latest contents, and who is using it. These rules touch no device:
//! `Storage` carries them out.
//!
//! `F` is a `Fence`, or a name in the tests. A copy of the frame is valid once the commands of its fence have
//! succeeded.

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Contents<F> {
    /// No frame yet. It maps as zeros.
    #[default]
    Blank,
    /// The host wrote last.
    OnHost(F),
    /// As `OnHost`, while one element enqueues the upload.
    Uploading,
    /// The host wrote last, on a device that shares its memory. It is unmapped, and so lent to kernels, until they are
    /// enqueued.
    OnLoan(F),
    OnDevice(F),
    OnBoth {
        device: F,
        host: F,
    },
}

/// How kernels get at a frame.
#[derive(Debug, PartialEq)]
pub enum Access<F> {
    /// It is in the device's buffer.
    Direct(F),
    /// The caller has to upload the frame, and then report that with `end_read`.
    Upload,
    /// The caller has to unmap the shared memory, and then report that with `lend`.
    Unmap(F),
    /// Kernels may not touch the buffer now, so the caller maps the frame as it would another allocator's.
    ThroughHost,
}

#[derive(Debug, Default)]
pub struct State<F> {
    contents: Contents<F>,
    maps: u32,
    write_maps: u32,
    /// Elements that are enqueuing reads.
    readers: u32,
}

impl<F: Clone + Default> State<F> {
    pub fn is_blank(&self) -> bool {
        matches!(self.contents, Contents::Blank)
    }

    /// Whether only the device has the frame.
    pub fn needs_fetch(&self) -> bool {
        matches!(self.contents, Contents::OnDevice(_) | Contents::OnLoan(_))
    }

    /// Whether the caller's is the only map, so that the mapping may be replaced.
    pub fn has_one_map(&self) -> bool {
        self.maps == 1
    }

    /// What a map waits for.
    pub fn fence(&self) -> F {
        match &self.contents {
            Contents::Blank | Contents::Uploading => F::default(),
            Contents::OnHost(fence) | Contents::OnLoan(fence) | Contents::OnDevice(fence) => fence.clone(),
            Contents::OnBoth { host, .. } => host.clone(),
        }
    }

    /// What the device's copy waits for, if it is the latest.
    pub fn device_fence(&self) -> Option<F> {
        match &self.contents {
            Contents::OnDevice(device) | Contents::OnBoth { device, .. } => Some(device.clone()),
            _ => None,
        }
    }

    /// Counts a map as open from now on. A write is refused while an element is reading the frame.
    pub fn open_map(&mut self, write: bool) -> bool {
        let is_allowed = !write || self.readers == 0;
        self.maps += u32::from(is_allowed);
        self.write_maps += u32::from(is_allowed && write);
        is_allowed
    }

    pub fn close_map(&mut self, write: bool) {
        self.maps = self.maps.saturating_sub(1);
        self.write_maps = self.write_maps.saturating_sub(write.into());
    }

    /// Kernels have been enqueued to make a new frame.
    pub fn made(&mut self, device: F) {
        self.contents = Contents::OnDevice(device);
    }

    /// A download or a mapping has been enqueued.
    pub fn fetched(&mut self, host: F) {
        if let Contents::OnDevice(device) | Contents::OnLoan(device) = &self.contents {
            self.contents = Contents::OnBoth { device: device.clone(), host };
        }
    }

    /// Once this fence has succeeded, only the host's copy is valid.
    pub fn given_to_host(&mut self, host: F) {
        self.contents = Contents::OnHost(host);
    }

    /// Unless the answer is `ThroughHost`, `end_read` must follow.
    pub fn begin_read(&mut self, is_shared: bool) -> Access<F> {
        let access = match &self.contents {
            _ if self.write_maps > 0 => Access::ThroughHost,
            Contents::OnLoan(device) | Contents::OnDevice(device) | Contents::OnBoth { device, .. } => {
                Access::Direct(device.clone())
            }
            Contents::OnHost(_) if !is_shared => Access::Upload,
            Contents::OnHost(host) if self.maps == 0 => Access::Unmap(host.clone()),
            Contents::OnHost(_) | Contents::Uploading | Contents::Blank => Access::ThroughHost,
        };
        if matches!(access, Access::Upload) {
            self.contents = Contents::Uploading;
        }
        self.readers += u32::from(!matches!(access, Access::ThroughHost));
        access
    }

    pub fn lend(&mut self, unmapped: F) {
        self.contents = Contents::OnLoan(unmapped);
    }

    /// `uploads` is given if they cover the whole frame. Returns true when the last reader of lent memory is done, and
    /// the caller then maps it for the host again.
    pub fn end_read(&mut self, uploads: Option<F>) -> bool {
        self.readers -= 1;
        if matches!(self.contents, Contents::Uploading) {
            let host = F::default();
            self.contents = match uploads {
                Some(device) => Contents::OnBoth { device, host },
                None => Contents::OnHost(host),
            };
        }
        matches!(self.contents, Contents::OnLoan(_)) && self.readers == 0 && self.maps == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written_by_host() -> State<&'static str> {
        State { contents: Contents::OnHost(""), ..State::default() }
    }

    #[test]
    fn a_made_frame_is_fetched_once_and_stays_on_the_device() {
        let mut state = State::default();
        assert_eq!(state.begin_read(false), Access::ThroughHost);
        state.made("kernel");
        assert!(state.open_map(false) && state.needs_fetch() && state.fence() == "kernel");
        state.fetched("download");
        assert!(!state.needs_fetch() && state.fence() == "download");
        assert_eq!(state.begin_read(false), Access::Direct("kernel"));
    }

    #[test]
    fn one_element_uploads_and_only_a_whole_upload_counts() {
        let mut state = written_by_host();
        assert_eq!([state.begin_read(false), state.begin_read(false)], [Access::Upload, Access::ThroughHost]);
        assert!(!state.end_read(None));
        assert_eq!(state.begin_read(false), Access::Upload);
        state.end_read(Some("upload"));
        assert_eq!(state.begin_read(false), Access::Direct("upload"));
    }

    #[test]
    fn writers_and_readers_keep_each_other_out() {
        let mut state = written_by_host();
        assert!(state.open_map(true));
        assert_eq!(state.begin_read(false), Access::ThroughHost);
        state.close_map(true);
        assert_eq!(state.begin_read(false), Access::Upload);
        assert!(!state.open_map(true) && state.open_map(false) && state.has_one_map());
    }

    #[test]
    fn a_live_mapping_of_shared_memory_is_never_taken_away() {
        let mut state = written_by_host();
        state.open_map(false);
        assert_eq!(state.begin_read(true), Access::ThroughHost);
        state.close_map(false);
        assert_eq!(state.begin_read(true), Access::Unmap(""));
        state.lend("unmap");
        state.open_map(false);
        state.fetched("map");
        assert!(!state.end_read(None));
        assert_eq!(state.contents, Contents::OnBoth { device: "unmap", host: "map" });
    }

    #[test]
    fn a_loan_ends_with_its_last_reader() {
        let mut state = written_by_host();
        state.begin_read(true);
        state.lend("unmap");
        assert_eq!(state.begin_read(true), Access::Direct("unmap"));
        assert_eq!([state.end_read(None), state.end_read(None)], [false, true]);
    }
}
