//! LZF, with which Redis compresses strings.

/// Fills the empty `output`, unless `input` is invalid or does not come to `length` bytes. It
/// allocates for the bytes that it produces, never for the length that is claimed.
pub(super) fn expand(mut input: &[u8], length: usize, output: &mut Vec<u8>) -> Option<()> {
    while let Some(control) = input.split_off_first().map(|&byte| usize::from(byte)) {
        let (mut repeat, low_bits) = (control >> 5, control & 31);
        if repeat == 0 {
            output.extend_from_slice(input.split_off(..low_bits + 1)?);
        } else {
            if repeat == 7 {
                repeat += usize::from(*input.split_off_first()?);
            }
            let distance = (low_bits << 8 | usize::from(*input.split_off_first()?)) + 1;
            let (from, end) = (output.len().checked_sub(distance)?, output.len() + repeat + 2);
            // A run may overlap itself. Each pass then doubles what the next can copy.
            while output.len() < end {
                output.extend_from_within(from..output.len().min(from + end - output.len()));
            }
        }
        if output.len() > length {
            return None;
        }
    }
    (output.len() == length).then_some(())
}
