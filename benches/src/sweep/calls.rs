//! The method of the Rust API that does what a command of the sweep does.
//!
//! Commands that are another's alias or mirror image, or that only the server has, are left out.

use std::hint::black_box;
use std::time::Duration;

use anyhow::{Context, Result};
use hotkv_core::End::{Left, Right};
use hotkv_core::stream::{
    AddOptions, ClaimOptions, GroupStart, Nack, PendingFilter, References, StreamId, Trim,
};
use hotkv_core::{BitOp, BitRange, Extreme, ListSearch, Scan, Side, Sort, Unsynced, ZRange};

/// Takes the command's words.
pub type Call = fn(&Unsynced, &[Vec<u8>]) -> Result<()>;

const SECOND: Duration = Duration::from_secs(1);
const LONG: Duration = Duration::from_secs(1_000);

/// Makes a function that finds the call for a command's template.
macro_rules! calls {
    (|$db:ident, $words:ident| $($template:pat => $call:expr,)*) => {
        pub fn find(template: &[&str]) -> Option<Call> {
            match template {
                $($template => Some(|$db, $words| {
                    black_box(($words, $call?));
                    Ok(())
                }),)*
                _ => None,
            }
        }
    };
}

calls! { |db, w|
    ["LLEN", ..] => db.llen(&w[1]),
    ["LINDEX", ..] => db.lindex(&w[1], number(&w[2])?),
    ["LSET", ..] => db.lset(&w[1], number(&w[2])?, &w[3]),
    ["LRANGE", ..] => db.lrange(&w[1], number(&w[2])?, number(&w[3])?),
    ["LPOS", ..] => db.lpos(&w[1], &w[2], ListSearch::default()),
    ["LINSERT", ..] => db.linsert(&w[1], Side::Before, &w[3], &w[4]),
    ["LREM", ..] => db.lrem(&w[1], number(&w[2])?, &w[3]),
    ["LPUSH", ..] => db.lpush(&w[1], &w[2..]),
    ["RPUSH", ..] => db.rpush(&w[1], &w[2..]),
    ["LPUSHX", ..] => db.lpushx(&w[1], &w[2..]),
    ["LPOP", _] => db.lpop(&w[1]),
    ["LPOP", _, "4"] => db.lpop_count(&w[1], 4),
    ["RPOP", _] => db.rpop(&w[1]),
    ["BLPOP", ..] => db.blpop([&w[1]], SECOND).wait(),
    ["LMPOP", ..] => db.lmpop([&w[2]], Left, 1),
    ["BLMPOP", ..] => db.blmpop([&w[3]], Left, 1, SECOND).wait(),
    ["LTRIM", ..] => db.ltrim(&w[1], number(&w[2])?, number(&w[3])?),
    ["LMOVE", ..] => db.lmove(&w[1], &w[2], Left, Left),
    ["BLMOVE", ..] => db.blmove(&w[1], &w[2], Left, Left, SECOND).wait(),
    ["BLMOVEANY", ..] => db.blmoveany(&w[3..5], &w[5], Left, Right, SECOND).wait(),
    ["SORT_RO", ..] => db.sort(&w[1], Sort { alpha: true, count: 10, ..Sort::default() }),

    ["ZCARD", ..] => db.zcard(&w[1]),
    ["ZSCORE", ..] => db.zscore(&w[1], &w[2]),
    ["ZMSCORE", ..] => db.zmscore(&w[1], &w[2..]),
    ["ZRANK", ..] => db.zrank(&w[1], &w[2]),
    ["ZCOUNT", ..] => db.zcount(&w[1], ZRange::scores(score(&w[2])?..)),
    ["ZRANGE", ..] => db.zrange(&w[1], ranks(&w[2..])?),
    ["ZRANGEBYSCORE", ..] => db.zrange(&w[1], ZRange::scores(score(&w[2])?..).limit(0, 10)),
    ["ZRANGEBYLEX", ..] => db.zrange(&w[1], ZRange::members(&w[2][1..]..).limit(0, 10)),
    ["ZRANGESTORE", ..] => db.zrangestore(&w[1], &w[2], ranks(&w[3..])?),
    ["ZRANDMEMBER", _] => db.zrandmember(&w[1]),
    ["ZSCAN", ..] => db.zscan(&w[1], 0, Scan::default()),
    ["ZADD", _, _, _] => db.zadd(&w[1], [(score(&w[2])?, &w[3])]),
    ["ZINCRBY", ..] => db.zincrby(&w[1], score(&w[2])?, &w[3]),
    ["ZREM", ..] => db.zrem(&w[1], &w[2..]),
    ["ZREMRANGEBYRANK", ..] => db.zremrange(&w[1], ranks(&w[2..])?),
    ["ZPOPMIN", ..] => db.zpopmin(&w[1], 1),
    ["BZPOPMIN", ..] => db.bzpopmin([&w[1]], SECOND).wait(),
    ["ZMPOP", ..] => db.zmpop([&w[2]], Extreme::Min, 1),
    ["BZPOPDUE", ..] => db.bzpopdue([&w[3]], 1, None, SECOND).wait(),
    ["ZUNION", ..] => db.zunion(&w[2..], Default::default()),
    ["ZUNIONSTORE", ..] => db.zunionstore(&w[1], &w[3..], Default::default()),
    ["ZINTER", ..] => db.zinter(&w[2..], Default::default()),
    ["ZINTERCARD", ..] => db.zintercard(&w[2..], None),
    ["ZDIFF", ..] => db.zdiff(&w[2..]),

    ["XLEN", ..] => db.xlen(&w[1]),
    ["XRANGE", _, "-", "+"] => db.xrange(&w[1], .., None),
    ["XRANGE", ..] => db.xrange(&w[1], id(&w[2])?.., Some(10)),
    ["XREVRANGE", ..] => db.xrevrange(&w[1], ..=id(&w[2])?, Some(10)),
    ["XREADGROUP", .., ">"] =>
        db.xreadgroup(&w[2], &w[3], [&w[w.len() - 2]], Some(1_000), SECOND).try_take().transpose(),
    ["XPENDING", _, _] => db.xpending(&w[1], &w[2]),
    ["XPENDING", ..] => db.xpending_range(&w[1], &w[2], id(&w[3])?.., 10, PendingFilter::default()),
    ["XCLAIM", .., "JUSTID"] => db.xclaim_justid(&w[1], &w[2], &w[3], [id(&w[5])?], forced()),
    ["XCLAIM", ..] => db.xclaim(&w[1], &w[2], &w[3], [id(&w[5])?], Duration::ZERO),
    ["XAUTOCLAIM", ..] => db.xautoclaim(&w[1], &w[2], &w[3], Duration::ZERO, id(&w[5])?, 10),
    ["XACK", ..] => db.xack(&w[1], &w[2], [id(&w[3])?]),
    ["XNACK", ..] => db.xnack(&w[1], &w[2], [id(&w[6])?], Nack::Fail),
    ["XINFO", "STREAM", _] => db.xinfo_stream(&w[2]),
    ["XINFO", "GROUPS", _] => db.xinfo_groups(&w[2]),
    ["XGROUP", "CREATE", .., "0"] => db.xgroup_create(&w[2], &w[3], StreamId::MIN),
    ["XGROUP", "CREATE", ..] => db.xgroup_create(&w[2], &w[3], GroupStart::End),
    ["XGROUP", "DESTROY", ..] => db.xgroup_destroy(&w[2], &w[3]),
    ["XADD", _, "*", ..] => db.xadd(&w[1], [(&w[3], &w[4])]),
    ["XADD", _, _, _, _] => db.xadd_with(&w[1], [(&w[3], &w[4])], AddOptions::from(id(&w[2])?)),
    ["XACKDEL", ..] => db.xackdel(&w[1], &w[2], [id(&w[5])?], References::Keep),
    ["XDEL", ..] => db.xdel(&w[1], [id(&w[2])?]),
    ["XTRIM", ..] => db.xtrim(&w[1], Trim::max_len(number(&w[3])?.try_into()?)),

    ["HLEN", ..] => db.hlen(&w[1]),
    ["HGET", ..] => db.hget(&w[1], &w[2]),
    ["HMGET", ..] => db.hmget(&w[1], &w[2..]),
    ["HEXISTS", ..] => db.hexists(&w[1], &w[2]),
    ["HGETALL", ..] => db.hgetall(&w[1]),
    ["HRANDFIELD", _] => db.hrandfield(&w[1], -1),
    ["HSCAN", ..] => db.hscan(&w[1], 0, Scan::default()),
    ["HSET", ..] => db.hset(&w[1], [(&w[2], &w[3])]),
    ["HSETNX", ..] => db.hsetnx(&w[1], &w[2], &w[3]),
    ["HDEL", ..] => db.hdel(&w[1], &w[2..]),
    ["HINCRBY", ..] => db.hincrby(&w[1], &w[2], 1),
    ["HINCRBYFLOAT", ..] => db.hincrbyfloat(&w[1], &w[2], 1.5),

    ["SCARD", ..] => db.scard(&w[1]),
    ["SISMEMBER", ..] => db.sismember(&w[1], &w[2]),
    ["SMEMBERS", ..] => db.smembers(&w[1]),
    ["SRANDMEMBER", _] => db.srandmember(&w[1]),
    ["SSCAN", ..] => db.sscan(&w[1], 0, Scan::default()),
    ["SADD", ..] => db.sadd(&w[1], &w[2..]),
    ["SREM", ..] => db.srem(&w[1], &w[2..]),
    ["SMOVE", ..] => db.smove(&w[1], &w[2], &w[3]),
    ["SPOP", _] => db.spop(&w[1]),
    ["SUNION", ..] => db.sunion(&w[1..]),
    ["SUNIONSTORE", ..] => db.sunionstore(&w[1], &w[2..]),
    ["SINTER", ..] => db.sinter(&w[1..]),
    ["SINTERCARD", ..] => db.sintercard(&w[2..], None),
    ["SDIFF", ..] => db.sdiff(&w[1..]),

    ["GET", ..] => db.get(&w[1]),
    ["MGET", ..] => db.mget(&w[1..]),
    ["GETRANGE", ..] => db.getrange(&w[1], number(&w[2])?, number(&w[3])?),
    ["SET", _, _] => db.set(&w[1], &w[2]),
    ["SETEX", ..] => db.setex(&w[1], LONG, &w[3]),
    ["SETNX", ..] => db.setnx(&w[1], &w[2]),
    ["GETSET", ..] => db.getset(&w[1], &w[2]),
    ["GETDEL", ..] => db.getdel(&w[1]),
    ["MSET", ..] => db.mset([(&w[1], &w[2]), (&w[3], &w[4])]),
    ["APPEND", ..] => db.append(&w[1], &w[2]),
    ["SETRANGE", ..] => db.setrange(&w[1], 2, &w[3]),
    ["SETBIT", ..] => db.setbit(&w[1], 9, true),
    ["BITCOUNT", ..] => db.bitcount(&w[1], BitRange::default()),
    ["BITOP", ..] => db.bitop(BitOp::Xor, &w[2], &w[3..]),

    ["DEL" | "UNLINK", ..] => db.del(&w[1..]),
    ["EXISTS", ..] => db.exists(&w[1..]),
    ["EXPIRE", ..] => db.expire(&w[1], LONG),
    ["TTL", ..] => db.ttl(&w[1]),
    ["PERSIST", ..] => db.persist(&w[1]),
    ["RENAME", ..] => db.rename(&w[1], &w[2]),
    ["RENAMENX", ..] => db.renamenx(&w[1], &w[2]),
    ["COPY", ..] => db.copy(&w[1], &w[2], None, true),
    ["RANDOMKEY"] => db.randomkey(),
    ["SCAN", ..] => db.scan(0, Scan::default(), None),
    ["KEYS", ..] => db.keys(&w[1]),
    ["DBSIZE"] => db.dbsize(),
}

fn forced() -> ClaimOptions {
    ClaimOptions { force: true, ..ClaimOptions::default() }
}

fn number(word: &[u8]) -> Result<i64> {
    hotkv_core::number::parse_i64(word).context("not an integer")
}

fn score(word: &[u8]) -> Result<f64> {
    Ok(str::from_utf8(word)?.parse()?)
}

fn ranks(words: &[Vec<u8>]) -> Result<ZRange<'static>> {
    Ok(ZRange::ranks(number(&words[0])?, number(&words[1])?))
}

fn id(word: &[u8]) -> Result<StreamId> {
    StreamId::parse(word, 0).context("not an id")
}
