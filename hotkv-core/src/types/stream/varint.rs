//! Unsigned numbers in seven-bit groups, the lowest first.

const MORE: u8 = 0x80;

pub(super) fn write(mut number: u64, mut push: impl FnMut(u8)) {
    while number >= u64::from(MORE) {
        push(number as u8 | MORE);
        number >>= 7;
    }
    push(number as u8);
}

/// Reads a number and advances `input` past it.
#[inline(always)]
pub(super) fn read(input: &mut &[u8]) -> u64 {
    if let [byte @ ..MORE, rest @ ..] = input {
        *input = rest;
        return u64::from(*byte);
    }
    let (mut number, mut shift) = (0, 0_u32);
    while let Some(&byte) = input.split_off_first() {
        number |= u64::from(byte & !MORE).wrapping_shl(shift);
        if byte < MORE {
            break;
        }
        shift = shift.wrapping_add(7);
    }
    number
}
