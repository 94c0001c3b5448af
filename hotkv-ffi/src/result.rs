//! Result codes, and the boundary that turns errors and panics into them.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use hotkv_core::{Error, StorageError};

use self::hkv_result::*;

/// How a call ended. The numbers never change. Those from 100 on are errors.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum hkv_result {
    /// It succeeded.
    HKV_OK = 0,
    /// The time was up before anything came.
    HKV_TIMED_OUT = 1,
    /// There is no such key, element or member.
    HKV_NOT_FOUND = 2,
    /// The wait has not ended yet.
    HKV_PENDING = 3,
    /// `hkv_wait_cancel` ended the wait, which took nothing.
    HKV_CANCELLED = 4,
    /// A pointer that is needed was NULL.
    HKV_NULL_POINTER = 100,
    /// An argument is out of its range.
    HKV_INVALID_ARGUMENT = 101,
    /// The key holds another type than the operation works on.
    HKV_WRONG_TYPE = 102,
    /// The database has been closed.
    HKV_CLOSED = 103,
    /// The wait has already ended, or has already given its result.
    HKV_WAIT_ENDED = 104,
    /// A transaction used a key that it had not declared.
    HKV_UNDECLARED_KEY = 105,
    /// The call is not allowed inside a transaction.
    HKV_INSIDE_TRANSACTION = 106,
    /// The id of a new entry is not above the stream's last.
    HKV_ID_TOO_SMALL = 107,
    /// The consumer group does not exist, or its stream does not.
    HKV_NO_GROUP = 108,
    /// The stream already has a consumer group of that name.
    HKV_GROUP_EXISTS = 109,
    /// The operation needs a folder, and the database is in memory.
    HKV_NOT_DURABLE = 110,
    /// Another database has the folder open.
    HKV_FOLDER_IN_USE = 111,
    /// The folder is damaged. `hotkv-server check` can report on it and repair it.
    HKV_FOLDER_DAMAGED = 112,
    /// The folder cannot be read or written.
    HKV_STORAGE_ERROR = 113,
    /// The write was refused and changed nothing, because the log has failed. Reopen the database.
    HKV_LOG_FAILED = 114,
    /// The log failed before the write was durable. After reopening, it may or may not be there.
    HKV_OUTCOME_UNKNOWN = 115,
    /// The system refused a thread or a file descriptor.
    HKV_NO_RESOURCES = 116,
    /// A bug in hotkv.
    HKV_INTERNAL_ERROR = 117,
}

const MESSAGES: &[(hkv_result, &CStr)] = &[
    (HKV_OK, c"success"),
    (HKV_TIMED_OUT, c"the time was up"),
    (HKV_NOT_FOUND, c"no such key, element or member"),
    (HKV_PENDING, c"the wait has not ended yet"),
    (HKV_CANCELLED, c"the wait was cancelled"),
    (HKV_NULL_POINTER, c"a pointer that is needed was NULL"),
    (HKV_INVALID_ARGUMENT, c"an argument is out of its range"),
    (HKV_WRONG_TYPE, c"the key holds another type"),
    (HKV_CLOSED, c"the database is closed"),
    (HKV_WAIT_ENDED, c"the wait has already ended"),
    (HKV_UNDECLARED_KEY, c"the transaction did not declare this key"),
    (HKV_INSIDE_TRANSACTION, c"the call is not allowed inside a transaction"),
    (HKV_ID_TOO_SMALL, c"the id is not above the stream's last"),
    (HKV_NO_GROUP, c"no such stream or consumer group"),
    (HKV_GROUP_EXISTS, c"the consumer group already exists"),
    (HKV_NOT_DURABLE, c"the database keeps nothing on disk"),
    (HKV_FOLDER_IN_USE, c"another database has the folder open"),
    (HKV_FOLDER_DAMAGED, c"the folder is damaged"),
    (HKV_STORAGE_ERROR, c"the folder cannot be read or written"),
    (HKV_LOG_FAILED, c"writes are refused because the log has failed"),
    (HKV_OUTCOME_UNKNOWN, c"the outcome is unknown because the log has failed"),
    (HKV_NO_RESOURCES, c"the system refused a thread or a file descriptor"),
    (HKV_INTERNAL_ERROR, c"a bug in hotkv"),
];

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// A fixed sentence for a result code. It is never NULL, and never needs freeing.
#[unsafe(no_mangle)]
pub extern "C" fn hkv_result_message(result: u32) -> *const c_char {
    message(result).as_ptr()
}

/// The particulars of the last error on this thread, such as the file that could not be written.
/// It is never NULL, and is valid until this thread's next call to hotkv.
#[unsafe(no_mangle)]
pub extern "C" fn hkv_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

fn message(result: u32) -> &'static CStr {
    let known = MESSAGES.iter().find(|(code, _)| *code as u32 == result);
    known.map_or(c"unknown result code", |(_, message)| message)
}

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

/// Any end of a call but `HKV_OK`.
pub(crate) enum Failure {
    Code(hkv_result),
    /// Boxed, so that results stay small.
    Engine(Box<Error>),
}

impl From<hkv_result> for Failure {
    fn from(code: hkv_result) -> Self {
        Self::Code(code)
    }
}

impl From<Error> for Failure {
    #[cold]
    #[inline(never)]
    fn from(error: Error) -> Self {
        Self::Engine(Box::new(error))
    }
}

impl Failure {
    pub(crate) fn invalid(rule: &'static str) -> Self {
        Error::InvalidArgument(rule).into()
    }

    #[cold]
    fn report(self) -> hkv_result {
        match self {
            Self::Code(code) => report(code, message(code as u32).to_string_lossy()),
            Self::Engine(error) => report(code_of(&error), error),
        }
    }
}

fn report(code: hkv_result, particulars: impl Display) -> hkv_result {
    if code as u32 >= HKV_NULL_POINTER as u32 {
        // Messages can quote a key, which can hold any byte.
        let text = CString::new(particulars.to_string().replace('\0', "\\0")).unwrap_or_default();
        _ = LAST_ERROR.try_with(|last| last.replace(text));
    }
    code
}

fn code_of(error: &Error) -> hkv_result {
    match error {
        Error::NoSuchKey | Error::IndexOutOfRange => HKV_NOT_FOUND,
        Error::Unblocked => HKV_CANCELLED,
        Error::InvalidArgument(_) | Error::NoSuchDatabase => HKV_INVALID_ARGUMENT,
        Error::WrongType => HKV_WRONG_TYPE,
        Error::Closed => HKV_CLOSED,
        Error::WaitEnded => HKV_WAIT_ENDED,
        Error::UndeclaredKey => HKV_UNDECLARED_KEY,
        Error::InsideTransaction => HKV_INSIDE_TRANSACTION,
        Error::StreamIdTooSmall => HKV_ID_TOO_SMALL,
        Error::NoGroup(_) | Error::NoSuchStream => HKV_NO_GROUP,
        Error::GroupExists => HKV_GROUP_EXISTS,
        Error::NotDurable => HKV_NOT_DURABLE,
        Error::Storage(cause) => match **cause {
            StorageError::InUse { .. } => HKV_FOLDER_IN_USE,
            StorageError::Damaged(_) => HKV_FOLDER_DAMAGED,
            _ => HKV_STORAGE_ERROR,
        },
        Error::LogFailed(_) => HKV_LOG_FAILED,
        Error::OutcomeUnknown(_) => HKV_OUTCOME_UNKNOWN,
        Error::Thread(_) => HKV_NO_RESOURCES,
        // The rest belong to operations that C cannot call.
        _ => HKV_INTERNAL_ERROR,
    }
}

/// Runs the body of an exported function. No panic gets past it.
#[inline]
pub(crate) fn boundary(body: impl FnOnce() -> Result) -> hkv_result {
    let reported = || body().map_or_else(Failure::report, |()| HKV_OK);
    catch_unwind(AssertUnwindSafe(reported)).unwrap_or_else(report_panic)
}

#[cold]
fn report_panic(panic: Box<dyn Any + Send>) -> hkv_result {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    report(HKV_INTERNAL_ERROR, text.or(panic.downcast_ref().copied()).unwrap_or("a panic"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        assert_eq!(boundary(|| panic!("a\0b")), HKV_INTERNAL_ERROR);
        assert_eq!(LAST_ERROR.take().as_c_str(), c"a\\0b");
    }
}
