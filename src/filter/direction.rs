//! The `GstVideoDirection` interface, which the bindings lack. It is only the property `video-direction`.

#![allow(clippy::undocumented_unsafe_blocks)]

use glib::subclass::prelude::*;
use gst_video::ffi;

glib::wrapper! {
    pub struct VideoDirection(Interface<ffi::GstVideoDirection, ffi::GstVideoDirectionInterface>);

    match fn {
        type_ => || ffi::gst_video_direction_get_type(),
    }
}

pub trait VideoDirectionImpl: ObjectImpl {}

// SAFETY: the interface has no methods to fill in.
unsafe impl<T: VideoDirectionImpl> IsImplementable<T> for VideoDirection {}
