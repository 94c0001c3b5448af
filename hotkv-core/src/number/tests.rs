use super::*;

fn format(value: f64) -> String {
    String::from_utf8(FloatBuffer::new().format(value).to_vec()).unwrap()
}

fn add(a: &str, b: &str) -> Option<String> {
    let parse = |text: &str| LongDouble::parse(text.as_bytes());
    Some(parse(a)?.checked_add(parse(b)?)?.to_string())
}

#[test]
fn integers_have_one_spelling() {
    for value in [0, 1, -1, 10, i64::MAX, i64::MIN] {
        assert_eq!(parse_i64(value.to_string().as_bytes()), Some(value));
    }
    let too_large = ["9223372036854775808", "-9223372036854775809", "18446744073709551617"];
    for text in ["", "-", "-0", "+1", "01", " 1", "1 ", "1.0"].into_iter().chain(too_large) {
        assert_eq!(parse_i64(text.as_bytes()), None, "{text}");
    }
}

#[test]
fn leading_digits_end_at_any_other_byte() {
    let mut random = fastrand::Rng::with_seed(1);
    for (count, end) in (0..24).flat_map(|count| (0..=255).map(move |end| (count, end))) {
        let mut text: Vec<u8> = (0..count).map(|_| random.u8(b'0'..=b'9')).collect();
        text.extend([end, b'7', 0xff].iter().take(random.usize(..4)));
        let (digits, rest) =
            text.split_at(text.iter().take_while(|it| it.is_ascii_digit()).count());
        let number = format!("0{}", digits.escape_ascii()).parse().ok();
        assert_eq!(leading_digits(&text), number.map(|it| (it, rest)), "{}", text.escape_ascii());
    }
}

#[test]
fn floats_take_the_spellings_of_strtod() {
    for (text, value) in [
        ("+1.", 1.0),
        (".5", 0.5),
        ("007", 7.0),
        ("1E3", 1000.0),
        ("0e999999999999", 0.0),
        ("0x10", 16.0),
        ("-0X.8P+2", -2.0),
        ("0x1e", 30.0),
        ("+Infinity", f64::INFINITY),
        ("-iNf", f64::NEG_INFINITY),
    ] {
        assert_eq!(parse_f64(text.as_bytes()), Some(value), "{text}");
        assert_eq!(LongDouble::parse(text.as_bytes()).unwrap().to_f64(), value, "{text}");
    }
    let out_of_range = ["1e5000", "1e-5000", "0xap99999999999", "0xap-20000"];
    let malformed = ["", " 1", "1 ", "nan", ".", "1e", "0x", "0x.", "0x1p", "0x-1", "1\0", "infi"];
    for text in malformed.into_iter().chain(out_of_range) {
        assert_eq!(parse_f64(text.as_bytes()), None, "{text}");
        assert_eq!(LongDouble::parse(text.as_bytes()), None, "{text}");
    }
}

#[test]
fn lenient_parsing_rounds_and_skips_leading_spaces() {
    assert_eq!(parse_f64_lenient(b""), Some(0.0));
    assert_eq!(parse_f64_lenient(b" \t2"), Some(2.0));
    assert_eq!(parse_f64_lenient(b"1e999"), Some(f64::INFINITY));
    assert_eq!(parse_f64_lenient(b" "), None);
    assert_eq!(parse_f64_lenient(b"nan"), None);
}

#[test]
fn doubles_are_laid_out_as_redis_does() {
    for text in [
        "0",
        "-0",
        "-inf",
        "1.5",
        "0.001",
        "0.000001",
        "1e-7",
        "1.2345e-4",
        "12345.678",
        "1.23456789012e+4",
        "1000000000000000000",
        "1e+19",
        "12345678901234567000",
        "-1.7976931348623157e+308",
        "5e-324",
    ] {
        assert_eq!(format(parse_f64(text.as_bytes()).unwrap()), text);
    }
}

#[test]
fn every_double_reads_back_unchanged() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let everyday = f64::from(random.i32(..)) * 10f64.powi(random.i32(-20..20));
        for value in [f64::from_bits(random.u64(..)), everyday] {
            let expected = (!value.is_nan()).then_some(value.to_bits());
            assert_eq!(parse_f64(format(value).as_bytes()).map(f64::to_bits), expected);
        }
    }
}

#[test]
fn sums_are_rounded_to_seventeen_decimals() {
    for (a, b, sum) in [
        ("0.1", "0.2", "0.3"),
        ("10.5", "0.1", "10.6"),
        ("5.0e3", "200", "5200"),
        ("1000", "1.8", "1001.79999999999999999"),
        ("1", "-1", "0"),
        ("0", "-1e-30", "0"),
        ("-0.25", "0", "-0.25"),
        ("1e20", "0", "100000000000000000000"),
        ("-1e30", "0", "-1000000000000000000024696061952"),
    ] {
        assert_eq!(add(a, b).as_deref(), Some(sum));
    }
    assert_eq!(add("inf", "1"), None);
    assert_eq!(add("1e4932", "1e4932"), None);
    assert_eq!(add("1e4932", "0").unwrap().len(), 4933);
    assert_eq!(LongDouble::from_f64(0.1), LongDouble::parse(b"0.1"));
}
