//! The interpreter without a server. The libraries' expected values are those of Redis 7.2.

use std::cell::Cell;

use proptest::prelude::*;

use super::bridge::State;
use super::fuzzing::{self, evaluate};
use super::session::{Host, NoHost};
use super::vm::{Entry, Vm};
use crate::resp::{Args, Reply};

fn run(script: &str) -> String {
    String::from_utf8_lossy(&evaluate(script, &[])).into_owned()
}

/// Checks what each expression prints.
#[track_caller]
fn assert_values(cases: &[(&str, &str)]) {
    for (expression, expected) in cases {
        let script = format!(
            "local function hex(s) return (s:gsub('.', function(c) return ('%02x'):format(c:byte()) end)) end
             local function show(...)
               local all = {{...}}
               for i = 1, select('#', ...) do all[i] = tostring(all[i]) end
               return table.concat(all, ' ')
             end
             return {{ok = show({expression})}}"
        );
        assert_eq!(run(&script), format!("+{expected}\r\n"), "{expression}");
    }
}

#[track_caller]
fn assert_errors(cases: &[(&str, &str)]) {
    for (script, expected) in cases {
        let reply = run(script);
        assert!(reply.starts_with("-ERR ") && reply.contains(expected), "{script}: {reply}");
    }
}

#[test]
fn results_become_replies() {
    for (script, reply) in [
        ("return", "$-1\r\n"),
        ("return -3.99", ":-3\r\n"),
        ("return {true, false, 'a', {}, nil, 6}", "*4\r\n:1\r\n$-1\r\n$1\r\na\r\n*0\r\n"),
        ("local t = {} t[3] = 3 t[2] = 2 t[1] = 1 t.x = 0 return t", "*3\r\n:1\r\n:2\r\n:3\r\n"),
        ("return {ok = 'a\\r\\nb'}", "+a  b\r\n"),
        ("return {1, {err = 'MY a\\n:1'}}", "*2\r\n:1\r\n-MY a :1\r\n"),
        ("return redis.error_reply('oops')", "-ERR oops\r\n"),
        ("return {double = 0.5}", "$3\r\n0.5\r\n"),
        ("return {map = {a = 1}}", "*2\r\n$1\r\na\r\n:1\r\n"),
        ("return {set = {a = 1}}", "*1\r\n$1\r\na\r\n"),
        ("redis.setresp(3) return false", ":0\r\n"),
        ("return false", "$-1\r\n"),
        ("return setmetatable({}, {__index = error})", "*0\r\n"),
    ] {
        assert_eq!(run(script), reply, "{script}");
    }
}

#[test]
fn a_cyclic_result_is_cut_short() {
    let reply = run("local t = {} t[1] = t t[2] = t return t");
    assert!(reply.ends_with("-ERR reached lua stack limit\r\n") && reply.len() < 40_000);
}

#[test]
fn cjson_encodes() {
    assert_values(&[
        (
            "cjson.encode({}), cjson.encode({1, nil, 5.0}), cjson.encode(cjson.null)",
            "{} [1,null,5] null",
        ),
        (r#"cjson.encode('a/"\\\n\1\127é')"#, r#""a\/\"\\\n\u0001\u007fé""#),
        (
            "cjson.encode({0.1, 1e14, 1e14 - 1, 1/3, 1e-5, 7368330286096385})",
            "[0.1,1e+14,99999999999999,0.33333333333333,1e-05,7.3683302860964e+15]",
        ),
        (
            "cjson.encode({c = {z = 1, y = 2}, a = true, [1] = 0})",
            r#"{"1":0,"a":true,"c":{"y":2,"z":1}}"#,
        ),
        ("cjson.encode_sparse_array(true), cjson.encode({[20] = 1})", r#"true {"20":1}"#),
        ("cjson.new().encode_number_precision(3), cjson.encode(math.pi)", "3 3.1415926535898"),
    ]);
    assert_errors(&[
        ("cjson.encode({[20] = 1})", "Cannot serialise table: excessively sparse array"),
        ("cjson.encode(0/0)", "Cannot serialise number: must not be NaN or Inf"),
        ("cjson.encode({type})", "Cannot serialise function: type not supported"),
        ("local t = {} t.t = t cjson.encode(t)", "Cannot serialise, excessive nesting (1001)"),
    ]);
}

#[test]
fn cjson_decodes() {
    assert_values(&[
        (
            "unpack(cjson.decode('[0, -5e3, 0.3e-3, 0x1F, +7, -inf, 12345678901234567890, true]'))",
            "0 -5000 0.0003 31 7 -inf 1.2345678901235e+19 true",
        ),
        (r#"cjson.decode([["\u00e9\ud83d\ude00\/\t"]])"#, "é😀/\t"),
        (r#"cjson.decode(' {"a": 1, "a": {"b": null}} ').a.b == cjson.null"#, "true"),
        ("#cjson.decode(('['):rep(1000) .. (']'):rep(1000))", "1"),
    ]);
    assert_errors(&[
        ("cjson.decode('')", "user_script:1: Expected value but found T_END at character 1"),
        ("cjson.decode('[1 2]')", "Expected comma or array end but found T_NUMBER at character 4"),
        ("cjson.decode('{1:2}')", "Expected object key string but found T_NUMBER at character 2"),
        (r#"cjson.decode([["\ud800"]])"#, "found invalid unicode escape code at character 2"),
        ("cjson.decode('1 x')", "Expected the end but found invalid token at character 3"),
        ("cjson.decode_invalid_numbers(false) cjson.decode('01')", "invalid number"),
        ("cjson.decode(('['):rep(1001))", "too many nested data structures (1001)"),
        (
            "cjson.decode_max_depth(1e9) cjson.decode(('['):rep(1e6))",
            "too many nested data structures",
        ),
    ]);
}

#[test]
fn cmsgpack_packs_and_unpacks() {
    assert_values(&[
        (
            "hex(cmsgpack.pack(1, -33, 256, 2^32, -2^40, 0.5, 0.1))",
            "01d0dfcd0100cf0000000100000000d3ffffff0000000000ca3f000000cb3fb999999999999a",
        ),
        (
            "hex(cmsgpack.pack({}, {true, 'a'}, {b = 1, a = 2}, {[2] = 0}, nil))",
            "9092c3a16182a16102a16201810200c0",
        ),
        (r"unpack(cmsgpack.unpack('\147\1\192\3'), 1, 3)", "1 nil 3"),
        (r"cmsgpack.unpack('\222\0\1\161k\203\63\248\0\0\0\0\0\0').k", "1.5"),
        (r"cmsgpack.unpack_limit('\1\2\3\4', 2, 1)", "3 2 3"),
        (r"cmsgpack.unpack_one('\1\2', 1)", "-1 2"),
    ]);
    assert_errors(&[
        (r"cmsgpack.unpack('\221\255\255\255\255')", "Missing bytes in input."),
        (r"cmsgpack.unpack('\193')", "Bad data format in input."),
        (r"cmsgpack.unpack(('\145'):rep(1e6))", "Too many nested"),
        (r"cmsgpack.unpack(('\1'):rep(9000))", "too many return values"),
    ]);
}

#[test]
fn struct_packs_and_unpacks() {
    assert_values(&[
        ("hex(struct.pack('>Hi3<hxc2s', 1, -2, 3, 'abc', 'z'))", "0001fffffe03000061627a00"),
        (
            "struct.unpack('>bBc0sd', struct.pack('>bBc0sd', -1, 2, 'hi', 'yo', 0.25))",
            "-1 hi yo 0.25 16",
        ),
        ("struct.size('!bdbi'), struct.size('bdbi')", "24 14"),
    ]);
    assert_errors(&[
        ("struct.unpack('i', 'abc')", "data string too short"),
        ("struct.unpack('b', 'a', 2^62)", "data string too short"),
        ("struct.pack('i33', 1)", "integral size 33 is larger than limit of 32"),
        ("struct.size('c99999999999')", "integral size overflow"),
    ]);
}

#[test]
fn the_standard_library_behaves_as_in_redis() {
    assert_values(&[
        ("2^53, 10 / 2, 1e15", "9.007199254741e+15 5 1e+15"),
        ("bit.tohex(65535, -2^31), bit.bxor(1, 3)", "0000FFFF 2"),
        (
            "(function() math.randomseed(10) return math.random(1000), math.random(5, 9) end)()",
            "879 8",
        ),
        ("redis.sha1hex('')", "da39a3ee5e6b4b0d3255bfef95601890afd80709"),
        ("xpcall(function() error('a', 0) end, string.upper)", "false A"),
        ("xpcall(function() return 1, nil, 3 end, error)", "true 1 nil 3"),
        ("xpcall(error, error)", "false error in error handling"),
        ("pcall(error, {err = 'X y'})", "false X y"),
        ("rawget(redis, 'LOG_WARNING'), rawget(_G, 'os'), loadstring('return 4')()", "3 nil 4"),
        ("(function() local n = 0 for _ in pairs(struct) do n = n + 1 end return n end)()", "3"),
        ("coroutine.wrap(function(a) coroutine.yield(a + 1) end)(1)", "2"),
    ]);
}

#[test]
fn nothing_outside_the_sandbox_can_be_named() {
    for name in
        "debug dofile ffi getfenv io jit loadfile module newproxy os package print require setfenv"
            .split(' ')
    {
        let missing = format!("nonexistent global variable '{name}'");
        assert_errors(&[
            (&format!("return {name}"), &missing),
            (&format!("loadstring('return {name}')()"), &missing),
        ]);
    }
    assert_values(&[
        ("(loadstring(string.dump(function() end)))", "nil"),
        (
            "(load(coroutine.wrap(function() coroutine.yield(string.dump(function() end)) end)))",
            "nil",
        ),
    ]);
    // LuaJIT's literals for C numbers are all that is left of its FFI, and they lead nowhere.
    assert_values(&[
        ("getmetatable(1LL), rawget(_G, 'ffi')", "ffi nil"),
        ("(pcall(function() return (1LL)[0] end)), (pcall(1LL))", "false false"),
    ]);
    assert_errors(&[("\x1bLJ\x02", "Error compiling script")]);
}

/// Walks everything that a script can reach, and tries every way to change each table.
#[test]
fn no_shared_table_can_be_changed() {
    let script = r#"
        local seen, count = { [KEYS] = true, [ARGV] = true }, 0
        local function visit(t)
          if type(t) ~= "table" or seen[t] then return end
          seen[t], count = true, count + 1
          for _, change in ipairs({
            function() t.leak = 1 end,
            function() t[pairs(t)(t)] = 1 end,
            function() rawset(t, "leak", 1) end,
            function() table.insert(t, 1) end,
            function() setmetatable(t, {}) end,
          }) do
            assert(select(2, pcall(change)):find("readonly table"))
          end
          visit(getmetatable(t))
          visit((select(2, pairs(t))))
          for _, value in pairs(t) do visit(value) end
        end
        visit(_G)
        for _, value in ipairs({ "", 1, true, type, cjson.null, coroutine.create(type) }) do visit(getmetatable(value)) end
        return count"#;
    assert_eq!(run(script), ":13\r\n");
}

/// A script that assigns to no global runs without the proxy, so no assignment may be missed.
#[test]
fn every_assignment_to_a_global_is_refused() {
    // Enough constants and instructions that their counts take more than one byte.
    let long: String = (0..300).map(|number| format!("type('s{number}', {number}.5) ")).collect();
    for assignment in [
        "redis = 1",
        "leak = 1",
        "local a; a, KEYS = 1, 2",
        "function tostring() end",
        "pcall(type); (function() return function() cjson = nil end end)()()",
        "loadstring('redis = 1')()",
        "_G.redis = 1",
    ] {
        for script in
            [assignment.to_owned(), format!("(function() {long} end)() {long} {assignment}")]
        {
            assert_errors(&[(&script, "Attempt to modify a readonly table")]);
        }
    }
}

#[test]
fn settings_end_with_the_run() {
    run("cjson.encode_number_precision(1) math.randomseed(10) collectgarbage('stop') error('now')");
    assert_values(&[("cjson.encode(1.25)", "1.25")]);
    let draw_after_seeding = || {
        run("math.randomseed(10)");
        run("return tostring(math.random())")
    };
    assert_ne!(draw_after_seeding(), draw_after_seeding());
}

#[test]
fn memory_is_limited_inside_and_outside_the_heap() {
    let many = "local s, t = ('x'):rep(2^22), {} for i = 1, 100 do t[i] = s end";
    let call_again = "function(failure) redis.pcall('ping') return failure end";
    for script in [
        "local t = {} for i = 1, 1e9 do t[i] = ('x'):rep(2^20) .. i end".to_owned(),
        format!("{many} return t"),
        format!("{many} cjson.encode(t)"),
        format!("{many} cmsgpack.pack(t)"),
        format!("{many} struct.pack(('s'):rep(100), unpack(t))"),
        format!("{many} redis.call(unpack(t))"),
        format!(
            "{many} error(select(2, xpcall(function() redis.call(unpack(t)) end, {call_again})))"
        ),
    ] {
        assert_errors(&[(&script, "not enough memory")]);
        assert_eq!(run("return collectgarbage('count') < 8192"), ":1\r\n", "{script}");
    }
}

/// Fails the allocations of a varied script one size at a time.
#[test]
fn running_out_of_memory_anywhere_leaves_the_interpreter_sound() {
    let mut vm = Vm::new().unwrap();
    let script = br#"
        local value = cjson.decode('{"a": [1, "\\n' .. ('b'):rep(300) .. '"], "c": {}}')
        value = coroutine.wrap(cmsgpack.unpack)(cmsgpack.pack(value))
        return { redis.pcall('x'), #cjson.encode(value), (struct.unpack('s', 'text\0')) }"#;
    let entry = Entry::Script(vm.compile_script(script).unwrap());
    let succeeds_within = |spare: &usize| {
        vm.collect_garbage();
        let used = vm.memory_used();
        vm.set_memory_limit(used + spare);
        let mut out = Reply::default();
        let outcome = vm.run(&mut NoHost, entry, Default::default(), &mut out);
        outcome
            .inspect_err(|error| {
                assert!(error.is_out_of_memory() && out.bytes.is_empty(), "{error:?}")
            })
            .is_ok()
    };
    assert!((0..20_000).step_by(16).find(succeeds_within) > Some(1000));
    // LuaJIT miscounts a closure whose upvalues it failed to allocate. That is harmless, but its
    // debug build asserts on the count when it closes.
    std::mem::forget(vm);
}

#[test]
fn recursion_cannot_overflow_the_native_stack() {
    for recurse in [
        "return 1 + f()",
        "return string.gsub('a', '.', f)",
        "pcall(string.gsub, 'a', '.', f) return string.gsub('a', '.', f)",
        "table.sort({1, 2}, f)",
        "coroutine.wrap(f)()",
        "coroutine.resume(coroutine.create(f)) f()",
        "string.format('%s', setmetatable({}, {__tostring = f}))",
        "assert(load(f))",
        "local g = type for i = 1, 2e4 do g = coroutine.wrap(g) end g(1)",
    ] {
        assert_errors(&[(&format!("local function f() {recurse} end f()"), "stack overflow")]);
    }
}

struct Impatient;

impl Host for Impatient {
    fn check_in(&mut self) -> Option<&'static str> {
        Some("enough")
    }

    fn call(&mut self, _: Args, _: &mut Reply) {
        panic!("a faulty handler");
    }
}

fn run_impatiently(vm: &mut Vm, script: &str) -> Option<Vec<u8>> {
    let entry = Entry::Script(vm.compile_script(script.as_bytes()).unwrap());
    vm.run(&mut Impatient, entry, Default::default(), &mut Reply::default())
        .err()
        .map(|error| error.message)
}

#[test]
fn no_loop_survives_a_kill() {
    let mut vm = Vm::new().unwrap();
    for script in [
        "spin()",
        "while true do pcall(spin) end",
        "while true do xpcall(spin, spin) end",
        "while true do xpcall(error, spin) end",
        "while true do coroutine.resume(coroutine.create(spin)) end",
        "while true do load(spin) end",
        "local t = {} for i = 1, 60 do t = {t, t} end return t",
    ] {
        let script = format!("local function spin() while true do end end {script}");
        assert_eq!(run_impatiently(&mut vm, &script).unwrap(), b"ERR enough", "{script}");
    }
}

#[test]
fn a_handlers_panic_passes_through_lua() {
    let mut vm = Vm::new().unwrap();
    let call = std::panic::AssertUnwindSafe(|| {
        run_impatiently(&mut vm, "pcall(redis.call, 'ping') return 1")
    });
    let panic = std::panic::catch_unwind(call).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"a faulty handler"));
    assert_eq!(run_impatiently(&mut vm, "cjson.encode(1)"), None);
}

/// The bridge's soundness rests on this, and it depends on how LuaJIT was built for the platform.
#[test]
fn lua_errors_run_destructors() {
    struct Guard<'a>(&'a Cell<bool>);
    impl Drop for Guard<'_> {
        fn drop(&mut self) {
            self.0.set(true);
        }
    }
    let dropped = Cell::new(false);
    let outcome = State::new().unwrap().enter(&mut NoHost, |lua| {
        let _guard = Guard(&dropped);
        lua.raise("stop")
    });
    assert!(outcome.is_err() && dropped.get());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(4), ..ProptestConfig::default() })]

    #[test]
    fn decoders_take_any_input(
        json in r#"([\[\]{},:" ]|"a"|-?[0-9]{1,17}|[.ex]|\\u00e9|\\|null|inf){0,12}"#,
        format in "[bBhHlifdxcs<>! 0-4]{0,6}",
        bytes in prop::collection::vec(any::<u8>(), 0..24),
    ) {
        fuzzing::cjson(json.as_bytes());
        fuzzing::cmsgpack(&bytes);
        fuzzing::structs(&[format.as_bytes(), b"\n", &bytes].concat());
    }

    #[test]
    fn cjson_gives_back_any_string(text in prop::collection::vec(any::<u8>(), 0..40)) {
        let script = "return cjson.decode(cjson.encode(ARGV))[1] == ARGV[1]";
        prop_assert_eq!(evaluate(script, &[&text]), b":1\r\n");
    }

    /// Lua's own `%.14g` is the reference.
    #[test]
    fn cjson_prints_numbers_as_c_does(mantissa in any::<i64>(), shift in 0..64, exponent in -40..20) {
        let script = "local n = tonumber(ARGV[1]) return cjson.encode(n) == ('%.14g'):format(n) or ARGV[1]";
        // LuaJIT rounds exact ties differently, and a last digit of 1 rules them out.
        let number = format!("{}1e{exponent}", mantissa >> shift);
        prop_assert_eq!(evaluate(script, &[number.as_bytes()]), b":1\r\n");
    }
}
