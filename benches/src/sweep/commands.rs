//! Every data command, as a step that leaves the data the size it found it.
//!
//! A step is one or more commands between semicolons: one that removes something is timed
//! together with one that puts it back. [`super::step`] explains the placeholders.

/// Marks a step that may take time in proportion to the collection.
pub const LINEAR: &str = "O(n) ";

pub struct Family {
    pub name: &'static str,
    /// Whether its items are keys, and not the elements of one key.
    pub is_keyspace: bool,
    /// Steps that are run for each item, but at most so many times.
    pub fill: &'static [(&'static str, usize)],
    /// Counts the items, to check that the steps have kept their number.
    pub count: &'static str,
    pub steps: &'static str,
}

const EACH: usize = usize::MAX;

pub const FAMILIES: &[Family] = &[
    Family {
        name: "list",
        is_keyspace: false,
        fill: &[("RPUSH l $item", EACH)],
        count: "LLEN l",
        steps: "LLEN l
            LINDEX l 0
            O(n) LINDEX l #
            O(n) LSET l # $item
            LRANGE l 0 9
            O(n) LRANGE l 0 -1
            O(n) LPOS l $item
            O(n) LINSERT l BEFORE $item $new; LREM l 1 $new
            O(n) RPUSH l $new; LREM l 0 $new
            RPUSH l $new; LREM l -1 $new
            LPUSH l $new; LPOP l
            RPUSH l $new; RPOP l
            LPUSHX l $new; BLPOP l 1
            RPUSHX l $new; BRPOP l 1
            LPUSH l $new $new $new $new; LPOP l 4
            LPUSH l $new; LMPOP 1 l LEFT
            LPUSH l $new; BLMPOP 1 1 l LEFT
            LPUSH l $new; LTRIM l 1 -1
            LMOVE l to LEFT LEFT; BLMOVE to l LEFT LEFT 1
            RPOPLPUSH l l
            BRPOPLPUSH l l 1
            BLMOVEANY 1 2 none l l LEFT RIGHT
            O(n) SORT l ALPHA STORE sorted
            O(n) SORT_RO l ALPHA LIMIT 0 10
            O(n) COPY l copy REPLACE
            RPUSH brief $new; DEL brief
            MULTI; RPUSH l $new; RPOP l; EXEC
            RENAME l brief; RENAME brief l
            MEMORY USAGE l",
    },
    Family {
        name: "zset",
        is_keyspace: false,
        fill: &[("ZADD z # $item", EACH), ("ZADD other # $item", 10_000)],
        count: "ZCARD z",
        steps: "ZCARD z
            ZSCORE z $item
            ZMSCORE z $item $first $new
            ZRANK z $item
            ZREVRANK z $item
            ZCOUNT z # +inf
            ZRANGE z # #
            ZRANGE z 0 9 WITHSCORES
            O(n) ZRANGE z 0 -1
            O(n) ZRANGE z 0 -1 WITHSCORES
            ZREVRANGE z 0 9
            ZRANGEBYSCORE z # +inf LIMIT 0 10
            ZREVRANGEBYSCORE z # -inf LIMIT 0 10
            ZRANGESTORE to z 0 9
            ZRANDMEMBER z
            ZRANDMEMBER z 5 WITHSCORES
            ZSCAN z 0
            ZADD z # $item
            ZADD z GT # $item
            ZINCRBY z 2.5 $item; ZINCRBY z -2.5 $item
            ZREM z $item; ZADD z # $item
            ZREMRANGEBYRANK z # #; ZADD z # $item
            ZREMRANGEBYSCORE z # #; ZADD z # $item
            ZADD z -1 $new; ZPOPMIN z
            ZADD z inf $new; ZPOPMAX z
            ZADD z -1 $new; BZPOPMIN z 1
            ZADD z inf $new; BZPOPMAX z 1
            ZADD z -1 $new; ZMPOP 1 z MIN
            ZADD z -1 $new; BZMPOP 1 1 z MIN
            ZADD z -1 $new; BZPOPDUE 1 1 z
            O(n) ZUNION 2 z other
            O(n) ZUNIONSTORE to 2 z other
            O(n) ZINTER 2 z other
            O(n) ZINTERSTORE to 2 z other
            O(n) ZINTERCARD 2 z other
            O(n) ZDIFF 2 z other
            O(n) ZDIFFSTORE to 2 z none
            O(n) COPY z copy REPLACE
            MEMORY USAGE z",
    },
    // Ranges of members are defined only where all scores are equal.
    Family {
        name: "lex",
        is_keyspace: false,
        fill: &[("ZADD z 0 $item", EACH)],
        count: "ZCARD z",
        steps: "ZLEXCOUNT z [$item +
            ZRANGEBYLEX z [$item + LIMIT 0 10
            ZREVRANGEBYLEX z [$item - LIMIT 0 10
            ZREMRANGEBYLEX z [$item [$item; ZADD z 0 $item",
    },
    Family {
        name: "stream",
        is_keyspace: false,
        fill: &[
            ("XADD x 1-# f $item", EACH),
            ("XGROUP CREATE x g 0; XGROUP CREATE x fresh $", 1),
            ("XREADGROUP GROUP g c COUNT 1000 STREAMS x >", 10_000),
        ],
        count: "XLEN x",
        steps: "XLEN x
            XRANGE x 1-# + COUNT 10
            XREVRANGE x 1-# - COUNT 10
            O(n) XRANGE x - +
            XREAD COUNT 10 STREAMS x 1-#
            XREADGROUP GROUP g c COUNT 10 STREAMS x 1-#
            XPENDING x g
            XPENDING x g 1-# + 10
            XCLAIM x g c 0 1-#
            XAUTOCLAIM x g c 0 1-# COUNT 10
            XACK x g 1-#; XCLAIM x g c 0 1-# FORCE JUSTID
            XNACK x g FAIL IDS 1 1-#; XCLAIM x g c 0 1-# JUSTID
            XINFO STREAM x
            XINFO STREAM x FULL
            XINFO GROUPS x
            XINFO CONSUMERS x g
            XGROUP CREATE x brief $; XGROUP DESTROY x brief
            XGROUP CREATECONSUMER x g brief; XGROUP DELCONSUMER x g brief
            XGROUP SETID x fresh $
            XCFGSET x IDMP-MAXSIZE 100
            MEMORY USAGE x
            O(n) COPY x copy REPLACE
            XSETID x 2-%
            XADD x 2-% f $new; XREADGROUP GROUP fresh c STREAMS x >; XACKDEL x fresh IDS 1 2-%
            XADD x 2-% f $new; XDEL x 2-%
            XADD x 2-% f $new; XDELEX x IDS 1 2-%
            XADD x MAXLEN ~ $count * f $new
            XADD x * f $new; XTRIM x MAXLEN $count",
    },
    Family {
        name: "hash",
        is_keyspace: false,
        fill: &[("HSET h f# $item", EACH)],
        count: "HLEN h",
        steps: "HLEN h
            HGET h f#
            HMGET h f# f0 none
            HEXISTS h f#
            HSTRLEN h f#
            O(n) HGETALL h
            O(n) HKEYS h
            O(n) HVALS h
            HRANDFIELD h
            HRANDFIELD h 5 WITHVALUES
            HSCAN h 0
            HSET h f# $new
            HMSET h f# $item f0 $first
            HDEL h f#; HSETNX h f# $item
            HINCRBY h n 1; HDEL h n
            HINCRBYFLOAT h n 1.5; HDEL h n
            O(n) COPY h copy REPLACE
            MEMORY USAGE h",
    },
    Family {
        name: "set",
        is_keyspace: false,
        fill: &[("SADD s $item", EACH), ("SADD other $item", 10_000)],
        count: "SCARD s",
        steps: "SCARD s
            SISMEMBER s $item
            SMISMEMBER s $item $first $new
            O(n) SMEMBERS s
            SRANDMEMBER s
            SRANDMEMBER s 5
            SSCAN s 0
            SREM s $item; SADD s $item
            SMOVE s brief $item; SMOVE brief s $item
            O(n) SUNION s other
            O(n) SUNIONSTORE to s other
            O(n) SINTER s other
            O(n) SINTERSTORE to s other
            O(n) SINTERCARD 2 s other
            O(n) SDIFF s other
            O(n) SDIFFSTORE to s none
            O(n) COPY s copy REPLACE
            MEMORY USAGE s
            SPOP s; SADD s $unique",
    },
    Family {
        name: "string",
        is_keyspace: true,
        fill: &[("SET k# $item", EACH)],
        count: "DBSIZE",
        steps: "GET k#
            MGET k# k0 none
            STRLEN k#
            GETRANGE k# 1 -2
            SUBSTR k# 0 3
            SET k# $item
            SET k# $item NX
            SETEX k# 1000 $item
            PSETEX k# 1000000 $item
            GETEX k# EX 1000
            GETSET k# $item
            MSET k# $item k0 $first
            GETDEL k#; SETNX k# $item
            DEL k#; MSETNX k# $item
            APPEND k# $item; SET k# $item
            SETRANGE k# 2 abc
            GETBIT k# 9
            SETBIT k# 9 1
            BITCOUNT k#
            BITPOS k# 1
            BITFIELD k# INCRBY u8 8 1
            BITFIELD_RO k# GET u8 8
            BITOP XOR to k# k0; DEL to
            EXISTS k#
            TOUCH k#
            TYPE k#
            OBJECT ENCODING k#
            EXPIRE k# 1000
            PEXPIRE k# 1000000
            EXPIREAT k# 4000000000
            PEXPIREAT k# 4000000000000
            TTL k#
            PTTL k#
            EXPIRETIME k#
            PEXPIRETIME k#
            EXPIRE k# 1000; PERSIST k#
            RENAME k# to; RENAMENX to k#
            COPY k# to; UNLINK to
            MOVE k# 1; SELECT 1; MOVE k# 0; SELECT 0
            RANDOMKEY
            SCAN 0
            O(n) KEYS k1*
            DBSIZE
            MULTI; DBSIZE; EXEC
            SWAPDB 1 2
            WATCH k#; MULTI; SET k# $item; EXEC",
    },
    Family {
        name: "other",
        is_keyspace: false,
        fill: &[("SET k $item; SCRIPT LOAD $script; FUNCTION LOAD $library", 1)],
        count: "",
        steps: "INCR n
            INCRBY n 5
            DECR n
            DECRBY n 5
            INCRBYFLOAT real 1.5
            MSET a resize-image b reprice-item; LCS a b
            PUBLISH news $item
            EVAL $script 1 k
            EVAL_RO $script 1 k
            EVALSHA $sha 1 k
            EVALSHA_RO $sha 1 k
            FCALL get 1 k
            FCALL_RO get 1 k",
    },
    Family {
        name: "flush",
        is_keyspace: false,
        fill: &[],
        count: "",
        steps: "RPUSH k $item; FLUSHDB
            RPUSH k $item; FLUSHALL",
    },
];

pub const SCRIPT: &str = "return(redis.call('GET',KEYS[1]))";
pub const SCRIPT_SHA: &str = "bfef805d9dcd9d3857da9372933ef22c17736f58";
pub const LIBRARY: &str = "#!lua name=sweep
    local function get(keys) return redis.call('GET', keys[1]) end
    redis.register_function{function_name = 'get', callback = get, flags = {'no-writes'}}";
