use crate::StorageError;

/// The result of an operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed.
///
/// Where Redis has the same error, the message is Redis's and [`Error::code`] is its prefix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
// With a tag of one word, results are copied in whole words and pass through registers.
#[repr(usize)]
pub enum Error {
    /// The key holds another type than the operation works on.
    #[error("Operation against a key holding the wrong kind of value")]
    WrongType,
    /// The operation needs a key that does not exist.
    #[error("no such key")]
    NoSuchKey,
    /// The list has no element at that index.
    #[error("index out of range")]
    IndexOutOfRange,
    /// The field does not hold a 64-bit integer.
    #[error("hash value is not an integer")]
    FieldNotInteger,
    /// The field does not hold a number.
    #[error("hash value is not a float")]
    FieldNotFloat,
    /// The sum does not fit in 64 bits.
    #[error("increment or decrement would overflow")]
    Overflow,
    /// The sum is not a finite number.
    #[error("increment would produce NaN or Infinity")]
    NotFinite,
    /// The database number is not below [`Builder::databases`](crate::Builder::databases).
    #[error("DB index is out of range")]
    NoSuchDatabase,
    /// A key cannot be copied or moved onto itself.
    #[error("source and destination objects are the same")]
    SameObject,
    /// The text is not a stream id.
    #[error("Invalid stream ID specified as stream command argument")]
    InvalidStreamId,
    /// The id given for a new entry is not above the stream's last.
    #[error("The ID specified in XADD is equal or smaller than the target stream top item")]
    StreamIdTooSmall,
    /// The stream whose groups were to change does not exist.
    #[error(
        "The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to use \
         the MKSTREAM option to create an empty stream automatically."
    )]
    NoSuchStream,
    /// The consumer group does not exist, or its stream does not. The message names both.
    #[error("{0}")]
    NoGroup(Box<str>),
    /// The stream already has a consumer group of that name.
    #[error("Consumer Group name already exists")]
    GroupExists,
    /// The string does not hold a 64-bit integer.
    #[error("value is not an integer or out of range")]
    NotAnInteger,
    /// The string does not hold a number.
    #[error("value is not a valid float")]
    NotAFloat,
    /// The string would grow past 512 MiB.
    #[error("string exceeds maximum allowed size (proto-max-bulk-len)")]
    StringTooLong,
    /// The bit lies past the first 512 MiB of a string.
    #[error("bit offset is not an integer or out of range")]
    BitOffset,
    /// A bit field cannot have that width.
    #[error(
        "Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is."
    )]
    BitFieldType,
    /// The product of the two strings' lengths, each plus one, is over 2²⁷.
    #[error("Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len")]
    LcsTooLarge,
    /// An argument breaks the rule that the message states.
    #[error("{0}")]
    InvalidArgument(&'static str),
    /// The wait was ended by [`Unblock::Error`](crate::Unblock::Error).
    #[error("client unblocked via CLIENT UNBLOCK")]
    Unblocked,
    /// The wait has already given its result.
    #[error("the wait has already ended")]
    WaitEnded,
    /// The database has been closed.
    #[error("the database is closed")]
    Closed,
    /// A transaction used a key that it had not declared.
    #[error("the transaction did not declare this key")]
    UndeclaredKey,
    /// Code inside a transaction used the database through another handle, which could deadlock.
    #[error("inside a transaction, only the transaction itself can use the database")]
    InsideTransaction,
    /// A record of the log cannot be decoded, or does not fit the data it should change.
    #[error("a log record is invalid: {0}")]
    InvalidRecord(&'static str),
    /// A data folder cannot be opened, compacted or backed up.
    #[error(transparent)]
    Storage(Box<StorageError>),
    /// The write was refused and changed nothing, because the log has failed with this cause.
    /// Writes work again once the database has been reopened.
    #[error("writes are refused because the log has failed: {0}")]
    LogFailed(Box<StorageError>),
    /// The log failed before the writes behind this result were durable. After the database has
    /// been reopened, each of them may or may not be there.
    #[error("outcome unknown because the log has failed: {0}")]
    OutcomeUnknown(Box<StorageError>),
    /// The operation needs a data folder, and the database is in memory.
    #[error("the database keeps nothing on disk")]
    NotDurable,
    /// The database is a replica, and only its primary changes the data.
    #[error("You can't write against a read only replica.")]
    ReadOnly,
    /// The wait was ended because the database became a replica.
    #[error("force unblock from blocking operation, instance state changed (master -> replica?)")]
    Demoted,
    /// The wait was ended because its [slot](crate::slot) is no longer served here.
    #[error("the slot of the key has been taken away")]
    Moved,
    /// The wait was ended because the server has lost its cluster.
    #[error("The cluster is down")]
    ClusterDown,
    /// A [`Feed`](crate::replication::Feed) or an [`Intake`](crate::replication::Intake) cannot go
    /// on, for the reason given.
    #[error("{0}")]
    Replication(&'static str),
    /// The system refused to start one of the engine's background threads.
    #[error("cannot start a background thread: {0}")]
    Thread(std::io::ErrorKind),
}

impl From<StorageError> for Error {
    fn from(cause: StorageError) -> Self {
        Self::unless_closed(cause, Self::Storage)
    }
}

impl Error {
    pub(crate) fn unless_closed(cause: StorageError, wrap: fn(Box<StorageError>) -> Self) -> Self {
        if cause == StorageError::Closed { Self::Closed } else { wrap(Box::new(cause)) }
    }

    /// The word that starts this error in Redis's protocol, such as `ERR` or `WRONGTYPE`.
    pub fn code(&self) -> &'static str {
        match self {
            Self::WrongType => "WRONGTYPE",
            Self::NoGroup(_) => "NOGROUP",
            Self::GroupExists => "BUSYGROUP",
            Self::Unblocked | Self::Demoted => "UNBLOCKED",
            Self::ReadOnly => "READONLY",
            Self::Moved => "TRYAGAIN",
            Self::ClusterDown => "CLUSTERDOWN",
            Self::LogFailed(_) => "MISCONF",
            Self::OutcomeUnknown(_) => "IOERR",
            _ => "ERR",
        }
    }
}
