//! How durable a write is when its caller hears of it.

/// What a result promises about the writes behind it. This is Redis's `appendfsync`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SyncMode {
    /// They are synced to the disk and survive a power cut. Concurrent writers share each sync.
    #[default]
    Always,
    /// They are with the kernel and survive a killed process. A sync starts within a second.
    EverySecond,
    /// They are with the kernel and survive a killed process. The kernel decides when to sync.
    Never,
}

/// How far a record has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    /// Handed to the kernel.
    Written,
    Synced,
}

impl SyncMode {
    #[inline]
    pub(crate) fn promise(self) -> Level {
        match self {
            Self::Always => Level::Synced,
            Self::EverySecond | Self::Never => Level::Written,
        }
    }
}
