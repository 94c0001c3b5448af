//! The payload of FUNCTION DUMP, which is also how libraries are stored.
//!
//! It is Redis's, so that libraries move between the two: for each library a tag and its source as an
//! RDB string, then the RDB version and a CRC-64, both little-endian.

use crc::{CRC_64_REDIS, Crc};

use crate::dispatch::{Failure, Outcome};

const LIBRARY_TAG: u8 = 245;
/// Redis 7.0's, which every later Redis accepts. The encoding of libraries has not changed since.
const VERSION: u16 = 10;
const LENGTH_32: u8 = 0x80;
const COMPRESSED: u8 = 0xC3;
static CHECKSUM: Crc<u64> = Crc::<u64>::new(&CRC_64_REDIS);

/// Every source must be shorter than 4 GiB, as Lua's strings are.
pub(super) fn encode<'a>(sources: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut payload = Vec::new();
    for source in sources {
        payload.extend([LIBRARY_TAG, LENGTH_32]);
        payload.extend((source.len() as u32).to_be_bytes());
        payload.extend(source);
    }
    payload.extend(VERSION.to_le_bytes());
    payload.extend(CHECKSUM.checksum(&payload).to_le_bytes());
    payload
}

/// The source of each library.
pub(in crate::scripting) fn decode(payload: &[u8]) -> Outcome<Vec<Vec<u8>>> {
    let checked = payload
        .split_last_chunk()
        .filter(|(rest, sum)| CHECKSUM.checksum(rest).to_le_bytes() == **sum);
    let Some((mut rest, _version)) = checked.and_then(|(rest, _)| rest.split_last_chunk::<2>())
    else {
        return Err(Failure::new("DUMP payload version or checksum are wrong"));
    };
    let mut sources = Vec::new();
    while let Some(&tag) = rest.split_off_first() {
        if tag != LIBRARY_TAG {
            return Err(Failure::new("given type is not a function"));
        }
        sources
            .push(string(&mut rest).ok_or_else(|| Failure::new("Failed loading library payload"))?);
    }
    Ok(sources)
}

fn string(rest: &mut &[u8]) -> Option<Vec<u8>> {
    if let Some(after) = rest.strip_prefix(&[COMPRESSED]) {
        *rest = after;
        let (stored, original) = (length(rest)?, length(rest)?);
        return decompress(rest.split_off(..stored)?, original);
    }
    let length = length(rest)?;
    rest.split_off(..length).map(<[u8]>::to_vec)
}

fn length(rest: &mut &[u8]) -> Option<usize> {
    let (high, more_bytes) = match *rest.split_off_first()? {
        first @ 0..LENGTH_32 => (first & 0x3F, first >> 6),
        LENGTH_32 => (0, 4),
        _ => return None,
    };
    let bytes = rest.split_off(..more_bytes.into())?;
    Some(bytes.iter().fold(high.into(), |length, &byte| length << 8 | usize::from(byte)))
}

/// Expands LZF. It allocates for the bytes that it produces, never for the `length` that is claimed.
fn decompress(mut input: &[u8], length: usize) -> Option<Vec<u8>> {
    /// LZF can expand ninety-fold, so there has to be a limit besides the size of the request.
    const MAX_LENGTH: usize = 64 << 20;
    let mut output = Vec::new();
    while let Some(control) = input.split_off_first().map(|&byte| usize::from(byte)) {
        let (mut repeat, low_bits) = (control >> 5, control & 31);
        if repeat == 0 {
            output.extend(input.split_off(..low_bits + 1)?);
        } else {
            if repeat == 7 {
                repeat += usize::from(*input.split_off_first()?);
            }
            let distance = (low_bits << 8 | usize::from(*input.split_off_first()?)) + 1;
            let from = output.len().checked_sub(distance)?;
            (from..from + repeat + 2).for_each(|at| output.push(output[at]));
        }
        if output.len() > length.min(MAX_LENGTH) {
            return None;
        }
    }
    (output.len() == length).then_some(output)
}
