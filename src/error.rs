//! The one error type.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Who is at fault, which decides the error's domain on the bus.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Input,
    NoDevice,
    Driver,
    /// A file or a camera that the `video` module reads.
    Source,
}

/// A failure, with its cause in words.
#[derive(Clone, Debug)]
pub struct Error(Arc<Details>);

#[derive(Debug)]
struct Details {
    cause: Cause,
    message: String,
    announced: AtomicBool,
}

impl Error {
    pub(crate) fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self(Arc::new(Details { cause, message: message.into(), announced: AtomicBool::new(false) }))
    }

    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self::new(Cause::Input, message)
    }

    pub(crate) fn of_source(message: impl Into<String>) -> Self {
        Self::new(Cause::Source, message)
    }

    /// Whether the caller's arguments or frames were wrong, as opposed to a source or a device that failed.
    pub fn is_bad_input(&self) -> bool {
        self.cause() == Cause::Input
    }

    pub(crate) fn cause(&self) -> Cause {
        self.0.cause
    }

    /// True once among an error's clones. One failed command can spoil frames of several elements.
    pub(crate) fn claim_announcement(&self) -> bool {
        !self.0.announced.swap(true, Ordering::Relaxed)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

/// What is in the slot, made first if it is empty.
pub(crate) fn get_or_try<T>(slot: &mut Option<T>, make: impl FnOnce() -> Result<T>) -> Result<&mut T> {
    Ok(match slot {
        Some(value) => value,
        empty => empty.insert(make()?),
    })
}

/// Returns an error about the input unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::Error::input(format!($($message)+)));
        }
    };
}
pub(crate) use require;
