//! All the data in a server as text, which is the same for hotkv, Redis and Valkey.

use super::{Client, Value};

/// Fields that describe a server's own structures, or that only Redis 8 reports.
const PARTICULAR: &[&str] = &["radix-tree-", "idmp-", "pids-", "iids-", "nacked-count"];

/// A line for each key and each function library.
pub fn contents(mut client: Client) -> String {
    client.run("HELLO 3");
    let libraries = sorted(&client.run("FUNCTION LIST WITHCODE"));
    let mut lines: Vec<_> = libraries.into_iter().map(|it| portable(it).to_string()).collect();
    for database in 0..16 {
        assert_eq!(client.run(&format!("SELECT {database}")), "+OK");
        for key in sorted(&client.run("KEYS *")) {
            lines.push(format!("{database} {key} {}", describe(&mut client, &key)));
        }
    }
    lines.join("\n") + "\n"
}

fn describe(client: &mut Client, key: &Value) -> String {
    let Value::Bulk(key) = key else { panic!("{key} is not a key") };
    let mut ask = |command: &str| {
        let words =
            command.split(' ').map(|word| if word == "KEY" { key } else { word.as_bytes() });
        client.call(&Vec::from_iter(words))
    };
    let value = match ask("TYPE KEY").text().as_str() {
        "string" => ask("GET KEY"),
        "list" => ask("LRANGE KEY 0 -1"),
        "set" => ask("SMEMBERS KEY"),
        "hash" => ask("HGETALL KEY"),
        "zset" => ask("ZRANGE KEY 0 -1 WITHSCORES"),
        "stream" => ask("XINFO STREAM KEY FULL COUNT 0"),
        other => panic!("a key has the type {other}"),
    };
    format!("expiry{} {}", ask("PEXPIRETIME KEY"), portable(value))
}

fn sorted(list: &Value) -> Vec<Value> {
    let mut items = list.items().to_vec();
    items.sort();
    items
}

fn portable(value: Value) -> Value {
    match value {
        Value::Array(items) => Value::Array(items.into_iter().map(portable).collect()),
        Value::Set(_) => Value::Set(sorted(&value)),
        Value::Double(text) => {
            Value::Double(format!("{:e}", text.parse::<f64>().expect("a score")))
        }
        Value::Map(mut pairs) => {
            pairs.retain(|(name, _)| !PARTICULAR.iter().any(|it| name.text().starts_with(it)));
            pairs.sort();
            Value::Map(pairs.into_iter().map(|(name, value)| (name, portable(value))).collect())
        }
        other => other,
    }
}
