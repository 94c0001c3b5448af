//! Which slot a key is in: the CRC-16/XMODEM of its hash tag, or of all of it, modulo the count.

/// The number of a slot, below [`COUNT`].
pub type Slot = u16;

/// How many slots there are.
pub const COUNT: Slot = 16384;

const POLYNOMIAL: u16 = 0x1021;
const STRIDE: usize = 16;

/// `TERMS[n][byte]` is the checksum of that byte followed by `n` zeros. A checksum is the sum of
/// such terms, so the look-ups of a short key need not wait for each other, as they do in the
/// crates, which go byte by byte below one stride.
static TERMS: [[u16; 256]; STRIDE] = {
    let mut terms = [[0; 256]; STRIDE];
    let mut byte = 0;
    while byte < 256 {
        let (mut term, mut bit) = ((byte as u16) << 8, 0);
        while bit < 8 * STRIDE {
            term = (term << 1) ^ ((term >> 15) * POLYNOMIAL);
            terms[bit / 8][byte] = term;
            bit += 1;
        }
        byte += 1;
    }
    terms
};

/// The slot of a key. Keys with the same text between their first `{` and the next `}` share one.
///
/// ```
/// use hotkv_core::slot;
///
/// assert_eq!(slot::of("123456789"), 0x31c3);
/// assert_eq!(slot::of("jobs:{eu}:high"), slot::of("eu"));
/// ```
#[inline]
pub fn of(key: impl AsRef<[u8]>) -> Slot {
    let key = key.as_ref();
    checksum(tag(key).unwrap_or(key)) % COUNT
}

#[inline]
fn tag(key: &[u8]) -> Option<&[u8]> {
    let rest = &key[key.iter().position(|&byte| byte == b'{')? + 1..];
    Some(&rest[..rest.iter().position(|&byte| byte == b'}')?]).filter(|tag| !tag.is_empty())
}

#[inline]
fn checksum(bytes: &[u8]) -> u16 {
    let (head, strides) = bytes.as_rchunks::<STRIDE>();
    strides.iter().fold(sum_of_terms(head), |so_far, stride| {
        sum_of_terms(stride)
            ^ TERMS[STRIDE - 1][usize::from(so_far >> 8)]
            ^ TERMS[STRIDE - 2][usize::from(so_far & 0xff)]
    })
}

#[inline]
fn sum_of_terms(bytes: &[u8]) -> u16 {
    bytes.iter().rev().zip(&TERMS).fold(0, |sum, (&byte, terms)| sum ^ terms[usize::from(byte)])
}
