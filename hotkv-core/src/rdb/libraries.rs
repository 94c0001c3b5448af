//! The payload of Redis's FUNCTION DUMP.
//!
//! It has a tag and a string for each library, as a file does, then the format's version and a
//! CRC-64, both little-endian.

use super::file::{FUNCTION, OLDEST_VERSION};
use super::input::{CHECKSUM, Input, LENGTH_32};
use crate::{Error, Result};

/// LZF can expand ninety-fold, so there has to be a limit besides the size of the payload.
const LONGEST_EXPANSION: usize = 64 << 20;

/// The payload for these sources, which every Redis since 7.0 accepts. Each must be shorter than
/// 4 GiB, as Lua's strings are.
pub fn dump_libraries<'a>(sources: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut payload = Vec::new();
    for source in sources {
        payload.extend([FUNCTION, LENGTH_32]);
        payload.extend((source.len() as u32).to_be_bytes());
        payload.extend(source);
    }
    payload.extend(OLDEST_VERSION.to_le_bytes());
    payload.extend(CHECKSUM.checksum(&payload).to_le_bytes());
    payload
}

/// The source of each library in a payload.
///
/// # Errors
///
/// [`Error::InvalidArgument`] if it is damaged or holds something else.
pub fn parse_libraries(payload: &[u8]) -> Result<Vec<Vec<u8>>> {
    let checked = payload
        .split_last_chunk()
        .filter(|(rest, sum)| CHECKSUM.checksum(rest).to_le_bytes() == **sum);
    let Some((mut body, _version)) = checked.and_then(|(rest, _)| rest.split_last_chunk::<2>())
    else {
        return Err(Error::InvalidArgument("DUMP payload version or checksum are wrong"));
    };
    let mut input = Input::new(&mut body, LONGEST_EXPANSION.max(payload.len()));
    let mut sources = Vec::new();
    while let Ok(tag) = input.byte() {
        if tag != FUNCTION {
            return Err(Error::InvalidArgument("given type is not a function"));
        }
        let mut source = Vec::new();
        if input.string(&mut source).is_err() {
            return Err(Error::InvalidArgument("Failed loading library payload"));
        }
        sources.push(source);
    }
    Ok(sources)
}
