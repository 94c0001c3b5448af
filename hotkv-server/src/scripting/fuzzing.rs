//! Checks on the decoders that scripts expose, for the fuzz targets and the tests. Each panics on a
//! fault.

use std::cell::RefCell;

use super::session::NoHost;
use super::vm::{Entry, Vm};
use crate::resp::{Args, ArgsBuf, Reply};

const MEMORY_LIMIT: usize = 64 << 20;

thread_local! {
    static VM: RefCell<Vm> = RefCell::new(Vm::new().expect("the sandbox builds"));
}

/// Runs a script with no server behind it, and returns its reply or its error in RESP2.
pub(super) fn evaluate(script: &str, arguments: &[&[u8]]) -> Vec<u8> {
    VM.with_borrow_mut(|vm| {
        vm.set_memory_limit(MEMORY_LIMIT);
        let (mut input, mut out) = (ArgsBuf::default(), Reply::default());
        arguments.iter().for_each(|argument| input.push(argument));
        let outcome = vm.compile_script(script.as_bytes()).and_then(|code| {
            let outcome =
                vm.run(&mut NoHost, Entry::Script(code), [Args::default(), input.args()], &mut out);
            vm.release([code]);
            outcome
        });
        if let Err(error) = outcome {
            out.simple(b'-', &error.message);
        }
        out.bytes
    })
}

fn check(script: &str, arguments: &[&[u8]]) {
    assert_eq!(String::from_utf8_lossy(&evaluate(script, arguments)), ":1\r\n");
}

/// Text is refused with a parse error, or decodes to a value whose encoding is stable.
pub fn cjson(text: &[u8]) {
    let script = r#"
        cjson.encode_invalid_numbers("null")
        cjson.decode_invalid_numbers(#ARGV[1] % 2 == 0)
        local ok, value = pcall(cjson.decode, ARGV[1])
        if not ok then return value:find("at character %d+$") ~= nil or value:find("UTF%-16") ~= nil end
        -- Rounding the largest numbers to 14 digits makes them infinite, so start from one round trip.
        local once = cjson.encode(cjson.decode(cjson.encode(value)))
        return once == cjson.encode(cjson.decode(once))"#;
    check(script, &[text]);
}

/// Bytes are refused with an error, or unpack to a value that can be packed and unpacked again.
pub fn cmsgpack(packed: &[u8]) {
    let script = r#"
        local ok, offset, value = pcall(cmsgpack.unpack_one, ARGV[1])
        if not ok then return not offset:find("internal") and not pcall(cmsgpack.unpack, ARGV[1]) end
        assert(offset == -1 or offset > 0 and offset < #ARGV[1])
        -- Tables past the depth limit are packed as nil, so start from one round trip.
        local ok, once = pcall(cmsgpack.unpack, cmsgpack.pack(value))
        if not ok then return once:find("index is nil") ~= nil end
        local repacked = cmsgpack.pack(once)
        local offset, again = cmsgpack.unpack_one(repacked)
        return offset == -1 and cmsgpack.pack(again) == repacked"#;
    check(script, &[packed]);
}

/// The first line is a format and the rest is data. Unpacking fails, or stops within the data, and
/// at the size of the format if it has one.
pub fn structs(input: &[u8]) {
    let script = r#"
        local results = { pcall(struct.unpack, ARGV[1], ARGV[2]) }
        if not results[1] then return not results[2]:find("internal") end
        local next_byte = table.remove(results)
        assert(next_byte >= 1 and next_byte <= #ARGV[2] + 1)
        local has_size, size = pcall(struct.size, ARGV[1])
        if not has_size then return true end
        return size == next_byte - 1 and #struct.pack(ARGV[1], unpack(results, 2)) == size"#;
    let mut parts = input.splitn(2, |&byte| byte == b'\n');
    check(script, &[parts.next().unwrap_or_default(), parts.next().unwrap_or_default()]);
}
