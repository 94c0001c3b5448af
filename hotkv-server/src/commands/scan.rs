//! The arguments and the reply that SCAN, HSCAN, SSCAN and ZSCAN share.

use hotkv_core::Scan;

use super::prelude::*;

pub(super) fn parse_cursor(args: &mut Args) -> Outcome<u64> {
    // Redis reads it as C's `strtoul` does, so nothing means 0 and a negative number wraps.
    let cursor = match args.bytes()? {
        [] => Some(0),
        [b'-', digits @ ..] => parse_digits(digits).map(u64::wrapping_neg),
        [b'+', digits @ ..] | digits => parse_digits(digits),
    };
    cursor.ok_or_else(|| Failure::new("invalid cursor"))
}

fn parse_digits(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok().filter(|text| !text.starts_with('+'))?.parse().ok()
}

/// Reads the options for a scan of one key, whose length `len` gives. Redis looks at the key
/// first, so a bad option is an error only if there is something to scan.
pub(super) fn parse_options_for<'a>(
    args: Args<'a>,
    len: impl FnOnce() -> hotkv_core::Result<usize>,
) -> Outcome<Scan<'a>> {
    parse_options(args).or_else(|bad| if len()? > 0 { Err(bad) } else { Ok(Scan::default()) })
}

/// Reads MATCH and COUNT.
fn parse_options(mut args: Args<'_>) -> Outcome<Scan<'_>> {
    let mut scan = Scan::default();
    while !args.is_empty() {
        parse_option(&mut args, &mut scan)?;
    }
    Ok(scan)
}

pub(super) fn parse_option<'a>(args: &mut Args<'a>, scan: &mut Scan<'a>) -> Outcome {
    if args.keyword("match") {
        scan.pattern = Some(args.bytes()?);
    } else if args.keyword("count") {
        let count = usize::try_from(args.integer()?).ok().filter(|&count| count > 0);
        scan.count = count.ok_or_else(Failure::syntax)?;
    } else {
        return Err(Failure::syntax());
    }
    Ok(())
}

/// Starts the reply. The array of what was found must follow.
pub(super) fn begin_page(out: &mut Reply, cursor: u64) {
    out.array(2);
    out.put(itoa::Buffer::new().format(cursor));
}
