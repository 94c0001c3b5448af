//! The lengths and strings that a file is made of, and its checksum.
//!
//! Buffers grow with the bytes that arrive, never with the lengths that the file announces.

use std::io::{self, BufRead, BufReader, Read};

use crc::{CRC_64_REDIS, Crc, Digest, Table};

use super::error::{CUT_SHORT, Flaw, Result, ensure};
use super::lzf;

pub(super) static CHECKSUM: Crc<u64, Table<16>> = Crc::<u64, Table<16>>::new(&CRC_64_REDIS);

const BUFFER: usize = 64 << 10;

// The first byte of a length or a string. Those below these hold a length of 6 or 14 bits.
pub(super) const LENGTH_32: u8 = 0x80;
const LENGTH_64: u8 = 0x81;
const INTEGER_8: u8 = 0xC0;
const INTEGER_16: u8 = 0xC1;
const INTEGER_32: u8 = 0xC2;
const COMPRESSED: u8 = 0xC3;

pub(super) struct Input<'a> {
    reader: BufReader<Summed<'a>>,
    longest_string: usize,
    compressed: Vec<u8>,
}

impl<'a> Input<'a> {
    pub(super) fn new(source: &'a mut dyn Read, longest_string: usize) -> Self {
        let summed = Summed { source, digest: CHECKSUM.digest(), count: 0 };
        let reader = BufReader::with_capacity(BUFFER, summed);
        Self { reader, longest_string, compressed: Vec::new() }
    }

    pub(super) fn offset(&self) -> u64 {
        self.reader.get_ref().count - self.reader.buffer().len() as u64
    }

    pub(super) fn is_at_end(&mut self) -> Result<bool> {
        Ok(self.reader.fill_buf()?.is_empty())
    }

    #[inline]
    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.reader.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    #[inline]
    pub(super) fn byte(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    /// Unix milliseconds.
    pub(super) fn time(&mut self) -> Result<i64> {
        self.array().map(i64::from_le_bytes)
    }

    /// A length, a count or any other unsigned number.
    pub(super) fn number(&mut self) -> Result<u64> {
        let first = self.byte()?;
        self.number_after(first)
    }

    #[inline]
    fn number_after(&mut self, first: u8) -> Result<u64> {
        match first {
            0..0x40 => Ok(first.into()),
            0x40..LENGTH_32 => Ok(u16::from_be_bytes([first & 0x3F, self.byte()?]).into()),
            LENGTH_32 => Ok(u32::from_be_bytes(self.array()?).into()),
            LENGTH_64 => Ok(u64::from_be_bytes(self.array()?)),
            _ => Err(Flaw::Damaged("a length has an unknown encoding")),
        }
    }

    /// Reads a string in place of what `buffer` held.
    pub(super) fn string<'b>(&mut self, buffer: &'b mut Vec<u8>) -> Result<&'b [u8]> {
        buffer.clear();
        let mut spell =
            |integer: i32| buffer.extend(itoa::Buffer::new().format(integer).as_bytes());
        match self.byte()? {
            INTEGER_8 => spell(i8::from_le_bytes(self.array()?).into()),
            INTEGER_16 => spell(i16::from_le_bytes(self.array()?).into()),
            INTEGER_32 => spell(i32::from_le_bytes(self.array()?)),
            COMPRESSED => {
                let (stored, original) = (self.number()?, self.number()?);
                let (stored, original) = (self.limited(stored)?, self.limited(original)?);
                self.compressed.clear();
                append(&mut self.reader, stored, &mut self.compressed)?;
                let expanded = lzf::expand(&self.compressed, original, buffer);
                ensure(expanded.is_some(), "a compressed string cannot be expanded")?;
            }
            first => {
                let length = self.number_after(first)?;
                let length = self.limited(length)?;
                append(&mut self.reader, length, buffer)?;
            }
        }
        Ok(buffer)
    }

    #[inline]
    fn limited(&self, length: u64) -> Result<usize> {
        let limit = self.longest_string;
        usize::try_from(length).ok().filter(|&length| length <= limit).ok_or_else(|| {
            Flaw::Unsupported(format!("a string has {length} bytes, and the limit is {limit}"))
        })
    }

    /// Reads the checksum, which must end the file.
    pub(super) fn finish(&mut self) -> Result<()> {
        // With "rdbchecksum no" Redis writes zeros.
        let is_summed = self.array()? != [0; 8];
        ensure(self.is_at_end()?, "it goes on after its end")?;
        // Data that is followed by its own CRC has a CRC of 0.
        let residue = self.reader.get_ref().digest.clone().finalize();
        ensure(!is_summed || residue == 0, "its checksum is wrong")
    }
}

#[inline]
fn append(reader: &mut impl BufRead, mut length: usize, buffer: &mut Vec<u8>) -> Result<()> {
    while length > 0 {
        let available = reader.fill_buf()?;
        let count = available.len().min(length);
        if count == 0 {
            return Err(CUT_SHORT);
        }
        buffer.extend_from_slice(&available[..count]);
        reader.consume(count);
        length -= count;
    }
    Ok(())
}

/// Counts and sums the bytes that pass.
struct Summed<'a> {
    source: &'a mut dyn Read,
    digest: Digest<'static, u64, Table<16>>,
    count: u64,
}

impl Read for Summed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = loop {
            match self.source.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                outcome => break outcome?,
            }
        };
        self.digest.update(&buffer[..count]);
        self.count += count as u64;
        Ok(count)
    }
}
