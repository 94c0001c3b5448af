use std::fs;

use tempfile::NamedTempFile;

use super::*;

fn file_with(text: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    file
}

fn load(text: impl AsRef<[u8]>) -> Result<Config, String> {
    Config::from_file(file_with(text)).map_err(|error| error.to_string())
}

#[test]
fn every_setting_reads_what_it_shows() {
    let defaults = Config::default();
    for setting in SETTINGS {
        let shown = (setting.get)(&defaults);
        let read = defaults.clone().set(setting.name(), &shown).unwrap().get(setting.name());
        assert_eq!(read, Some(shown));
        assert_eq!(setting.help.is_empty(), setting.scope == Scope::Inert, "{}", setting.name());
    }
}

#[test]
fn paths_can_be_given_only_at_start_up() {
    for setting in SETTINGS.iter().filter(|setting| setting.placeholder == "path") {
        assert_eq!(setting.scope, Scope::Startup, "{}", setting.name());
    }
}

#[test]
fn sizes_take_redis_units() {
    let mut config = Config::default();
    for (text, bytes) in
        [("2000000", 2_000_000), ("2m", 2_000_000), ("2MB", 2 << 20), ("1Gb", 1 << 30)]
    {
        assert_eq!(config.set("proto-max-bulk-len", text).unwrap().proto_max_bulk_len, bytes);
    }
    for text in ["", "mb", "1kb", "-2mb", "1.5gb", "2 mb", "2tb", "18446744073709551615gb"] {
        assert!(config.set("proto-max-bulk-len", text).is_err(), "{text}");
    }
}

#[test]
fn output_limits_are_set_class_by_class() {
    let config =
        load("client-output-buffer-limit normal 1 2 3\nclient-output-buffer-limit replica 4 5 6");
    let limits = config.unwrap().get("client-output-buffer-limit").unwrap();
    assert_eq!(limits, "normal 1 2 3 slave 4 5 6 pubsub 33554432 8388608 60");
    assert!(load("client-output-buffer-limit master 1 2 3").is_err());
}

#[test]
fn a_file_may_be_saved_as_editors_save_it() {
    let text = b"\xef\xbb\xbfPORT\t7000 \r\n\r\n  # caf\xe9's\r\nrequirepass \"a #b\"\r\nsave ''\r\nProtected-Mode NO";
    let config = load(text).unwrap();
    assert_eq!((config.port, config.requirepass.as_str()), (7000, "a #b"));
    assert!(config.save.is_empty() && !config.protected_mode);
}

#[test]
fn a_line_that_could_be_misread_is_refused_by_number() {
    for (text, complaint) in [
        ("\nrequirepass two words", "line 2: requirepass takes one value, not 2"),
        ("requirepass", "line 1: requirepass takes one value, not 0"),
        ("port 7000 # ours", "give a comment its own line"),
        ("requirepass \"open", "line 1: unbalanced quotes"),
        ("# old Mac\rrequirepass secret\r", "line 1: lines must end with LF or CRLF"),
        ("bind example.com", "\"example.com\" is not an IP address"),
    ] {
        let error = load(text).unwrap_err();
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn a_protection_that_would_be_lost_is_refused_without_its_value() {
    for line in [
        "user worker on >hunter2 ~jobs:* +blpop",
        "user default off",
        "user default on nopass ~* &* +@all -flushall",
        "ACLFILE hunter2.acl",
        "rename-command FLUSHALL \"\"",
        "masteruser hunter2",
        "tls-key-file-pass hunter2",
        "loadmodule hunter2.so",
    ] {
        let error = load(line).unwrap_err();
        assert!(error.contains("not safe to ignore") && !error.contains("hunter2"), "{error}");
    }
    let config = load("aclfile ''\nuser default on nopass ~* &* +@all\nHZ 10\nhz 20").unwrap();
    assert_eq!(Vec::from_iter(config.ignored), ["aclfile", "hz", "user"]);
}

#[test]
fn includes_are_read_in_place_and_cannot_loop() {
    let inner = file_with("port 2\ntimeout 2");
    let include = |file: &NamedTempFile| format!("include {:?}\n", file.path());
    let outer = file_with(format!("port 1\n{}timeout 3", include(&inner)));
    let mut config = Config::from_file(&outer).unwrap();
    assert_eq!((config.port, config.get("timeout")), (2, Some("3".into())));

    config.set("port", "4").unwrap().rewrite(outer.path()).unwrap();
    assert_eq!(Config::from_file(&outer).unwrap().port, 4);

    fs::write(&inner, include(&outer)).unwrap();
    assert!(
        Config::from_file(&outer).unwrap_err().to_string().ends_with("includes nest too deeply")
    );
}

#[test]
fn rewriting_changes_only_the_lines_that_are_wrong() {
    let file = file_with("# Size\r\nproto-max-bulk-len 2mb\r\ntimeout 1\r\n# End\r\nTIMEOUT 2");
    let mut config = Config::from_file(&file).unwrap();
    config.set("timeout", "3").unwrap().set("save", "").unwrap().rewrite(file.path()).unwrap();
    let text = fs::read_to_string(&file).unwrap();
    assert_eq!(text, "# Size\r\nproto-max-bulk-len 2mb\r\ntimeout 3\r\n# End\r\nsave \"\"\r\n");
}

#[test]
fn any_text_survives_a_rewrite() {
    for name in ["metrics-keys", "requirepass"] {
        for text in ["it's", "\"a b\"", "#a \\x41 caf\u{e9}", "a\nport 1", ""] {
            let file = file_with(format!("{name} before"));
            let mut config = Config::from_file(&file).unwrap();
            config.set(name, text).unwrap().rewrite(file.path()).unwrap();
            let reread = Config::from_file(&file).unwrap();
            assert_eq!((reread.get(name), reread.port), (config.get(name), config.port));
        }
    }
}

#[test]
fn debug_output_hides_the_password() {
    let shown = format!("{:?}", Config::default().set("requirepass", "hunter2").unwrap());
    assert!(shown.contains("6379") && !shown.contains("hunter2"));
}
