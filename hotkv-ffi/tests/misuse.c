// Every function, with each kind of bad argument.
#include <math.h>

#include "check.h"

static hkv_db *handle;
static hkv_popped *popped;
static hkv_values *values;
static hkv_entries *entries;
static hkv_wait *wait;
static size_t n;

static hkv_result do_nothing(hkv_db *tx, void *context) {
  (void)tx, (void)context;
  return HKV_OK;
}

// A started wait reports all but unreadable arguments as its result.
static hkv_result finish(hkv_result started) {
  if (started != HKV_OK) return started;
  hkv_result result = hkv_wait_poll(wait, &popped, &entries);
  hkv_wait_free(wait);
  return result;
}

// With `has_room` false, the outputs that these functions must have are NULL.
static void read_everything(hkv_result expected, hkv_db *db, hkv_slice k, bool has_room) {
#define OUT(type) (has_room ? &(type){0} : NULL)
#define WAIT (has_room ? &wait : NULL)
  hkv_stream_id id = {1, 1};
  hkv_stream_read stream = {.key = k};
  hkv_range all = {0};
  IS(expected, hkv_exists(db, &k, 1, OUT(size_t)));
  IS(expected, hkv_type(db, k, OUT(hkv_slice)));
  IS(expected, hkv_pttl(db, k, OUT(uint64_t)));
  IS(expected, hkv_keys(db, k, OUT(hkv_values *)));
  IS(expected, hkv_scan(db, k, 0, OUT(uint64_t), &values));

  IS(expected, hkv_lpop(db, k, OUT(hkv_popped *)));
  IS(expected, hkv_rpop(db, k, OUT(hkv_popped *)));
  IS(expected, hkv_lmpop(db, &k, 1, HKV_LEFT, 1, OUT(hkv_popped *)));
  IS(expected, hkv_lmove(db, k, k, HKV_LEFT, HKV_LEFT, OUT(hkv_popped *)));
  IS(expected, hkv_llen(db, k, OUT(size_t)));
  IS(expected, hkv_lrange(db, k, 0, -1, OUT(hkv_values *)));
  IS(expected, hkv_lpos(db, k, k, OUT(size_t)));
  IS(expected, hkv_blpop(db, &k, 1, 0, OUT(hkv_popped *)));
  IS(expected, hkv_brpop(db, &k, 1, 0, OUT(hkv_popped *)));
  IS(expected, hkv_blmpop(db, &k, 1, HKV_LEFT, 1, 0, OUT(hkv_popped *)));
  IS(expected, hkv_blmove(db, k, k, HKV_LEFT, HKV_LEFT, 0, OUT(hkv_popped *)));
  IS(expected, finish(hkv_blpop_start(db, &k, 1, 0, WAIT)));
  IS(expected, finish(hkv_brpop_start(db, &k, 1, 0, WAIT)));
  IS(expected, finish(hkv_blmpop_start(db, &k, 1, HKV_LEFT, 1, 0, WAIT)));
  IS(expected, finish(hkv_blmove_start(db, k, k, HKV_LEFT, HKV_LEFT, 0, WAIT)));
  IS(expected, hkv_brpoplpush(db, k, k, 0, OUT(hkv_popped *)));
  IS(expected, finish(hkv_brpoplpush_start(db, k, k, 0, WAIT)));
  IS(expected, hkv_blmoveany(db, &k, 1, k, HKV_LEFT, HKV_LEFT, 0, OUT(hkv_popped *)));
  IS(expected, finish(hkv_blmoveany_start(db, &k, 1, k, HKV_LEFT, HKV_LEFT, 0, WAIT)));

  IS(expected, hkv_zpopmin(db, k, OUT(hkv_popped *)));
  IS(expected, hkv_zpopmax(db, k, OUT(hkv_popped *)));
  IS(expected, hkv_zmpop(db, &k, 1, HKV_MIN, 1, OUT(hkv_popped *)));
  IS(expected, hkv_zcard(db, k, OUT(size_t)));
  IS(expected, hkv_zscore(db, k, k, OUT(double)));
  IS(expected, hkv_zrank(db, k, k, OUT(size_t)));
  IS(expected, hkv_zrevrank(db, k, k, OUT(size_t)));
  IS(expected, hkv_zrange(db, k, &all, OUT(hkv_members *)));
  IS(expected, hkv_zcount(db, k, &all, OUT(size_t)));
  IS(expected, hkv_bzpopmin(db, &k, 1, 0, OUT(hkv_popped *)));
  IS(expected, hkv_bzpopmax(db, &k, 1, 0, OUT(hkv_popped *)));
  IS(expected, hkv_bzmpop(db, &k, 1, HKV_MIN, 1, 0, OUT(hkv_popped *)));
  IS(expected, finish(hkv_bzpopmin_start(db, &k, 1, 0, WAIT)));
  IS(expected, finish(hkv_bzpopmax_start(db, &k, 1, 0, WAIT)));
  IS(expected, finish(hkv_bzmpop_start(db, &k, 1, HKV_MIN, 1, 0, WAIT)));
  IS(expected, hkv_bzpopdue(db, &k, 1, 1, 0, 0, OUT(hkv_popped *)));
  IS(expected, finish(hkv_bzpopdue_start(db, &k, 1, 1, 0, 0, WAIT)));

  IS(expected, hkv_xlen(db, k, OUT(size_t)));
  IS(expected, hkv_xrange(db, k, id, id, 0, OUT(hkv_entries *)));
  IS(expected, hkv_xrevrange(db, k, id, id, 0, OUT(hkv_entries *)));
  IS(expected, hkv_xclaim(db, k, k, k, &id, 1, NULL, OUT(hkv_entries *)));
  IS(expected, hkv_xautoclaim(db, k, k, k, 0, 1, OUT(hkv_stream_id), &entries));
  IS(expected, hkv_xpending(db, k, k, id, id, 0, NULL, OUT(hkv_deliveries *)));
  IS(expected, hkv_xinfo_stream(db, k, OUT(hkv_stream_info)));
  IS(expected, hkv_xinfo_groups(db, k, OUT(hkv_groups *)));
  IS(expected, hkv_xinfo_consumers(db, k, k, OUT(hkv_consumers *)));
  IS(expected, hkv_xread(db, &stream, 1, 0, 0, OUT(hkv_entries *)));
  IS(expected, hkv_xreadgroup(db, k, k, &stream, 1, NULL, 0, OUT(hkv_entries *)));
  IS(expected, finish(hkv_xread_start(db, &stream, 1, 0, 0, WAIT)));
  IS(expected, finish(hkv_xreadgroup_start(db, k, k, &stream, 1, NULL, 0, WAIT)));
}

static void write_everything(hkv_result expected, hkv_db *db, hkv_slice k) {
  hkv_stream_id id = {1, 1};
  hkv_member member = {1, k};
  IS(expected, hkv_atomically(db, &k, 1, do_nothing, NULL));
  IS(expected, hkv_del(db, &k, 1, NULL));
  IS(expected, hkv_rename(db, k, k));
  IS(expected, hkv_pexpire(db, k, 1));
  IS(expected, hkv_persist(db, k));

  IS(expected, hkv_lpush(db, k, &k, 1, NULL));
  IS(expected, hkv_rpush(db, k, &k, 1, NULL));
  IS(expected, hkv_lpushx(db, k, &k, 1, NULL));
  IS(expected, hkv_rpushx(db, k, &k, 1, NULL));
  IS(expected, hkv_lset(db, k, 0, k));
  IS(expected, hkv_linsert(db, k, HKV_LEFT, k, k, NULL));
  IS(expected, hkv_lrem(db, k, 0, k, NULL));
  IS(expected, hkv_ltrim(db, k, 0, 0));

  IS(expected, hkv_zadd(db, k, &member, 1, NULL));
  IS(expected, hkv_zadd_if(db, k, HKV_IF_ABSENT, &member, 1, NULL, NULL));
  IS(expected, hkv_zincrby(db, k, 1, k, NULL));
  IS(expected, hkv_zrem(db, k, &k, 1, NULL));
  IS(expected, hkv_zremrange(db, k, &(hkv_range){0}, NULL));

  IS(expected, hkv_xadd(db, k, &(hkv_field){k, k}, 1, NULL, NULL));
  IS(expected, hkv_xcfgset(db, k, 1, 1));
  IS(expected, hkv_xsetid(db, k, id));
  IS(expected, hkv_xtrim(db, k, &(hkv_trim){0}, NULL));
  IS(expected, hkv_xdel(db, k, &id, 1, NULL));
  IS(expected, hkv_xdelex(db, k, &id, 1, HKV_KEEPREF, NULL));
  IS(expected, hkv_xackdel(db, k, k, &id, 1, HKV_KEEPREF, NULL));
  IS(expected, hkv_xgroup_create(db, k, k, id));
  IS(expected, hkv_xgroup_setid(db, k, k, id));
  IS(expected, hkv_xgroup_destroy(db, k, k, NULL));
  IS(expected, hkv_xgroup_createconsumer(db, k, k, k, NULL));
  IS(expected, hkv_xgroup_delconsumer(db, k, k, k, NULL));
  IS(expected, hkv_xack(db, k, k, &id, 1, NULL));
  IS(expected, hkv_xnack(db, k, k, &id, 1, HKV_NACK_FAIL, NULL));
}

static void use_everything(hkv_result expected, hkv_db *db, hkv_slice key) {
  read_everything(expected, db, key, true);
  write_everything(expected, db, key);
}

static void use_the_whole_database(hkv_result expected, hkv_db *db) {
  IS(expected, hkv_dbsize(db, &n));
  IS(expected, hkv_flushdb(db));
  IS(expected, hkv_atomically_any(db, do_nothing, NULL));
  IS(expected, hkv_db_backup(db, path_of("copy")));
  IS(expected, hkv_waitaof(db, 0));
  IS(expected, hkv_sync(db));
  IS(expected, finish(hkv_waitaof_start(db, 0, &wait)));
  IS(expected, finish(hkv_sync_start(db, &wait)));
}

TEST(a_null_handle_is_refused) {
  use_everything(HKV_NULL_POINTER, NULL, S("k"));
  use_the_whole_database(HKV_NULL_POINTER, NULL);
  IS(HKV_NULL_POINTER, hkv_db_select(NULL, 0, &handle));
  IS(HKV_NULL_POINTER, hkv_db_unsynced(NULL, &handle));
  IS(HKV_NULL_POINTER, hkv_db_compact(NULL));
  IS(HKV_NULL_POINTER, hkv_db_close(NULL));
  IS(HKV_NULL_POINTER, hkv_wait_poll(NULL, &popped, &entries));
  IS(HKV_NULL_POINTER, hkv_wait_block(NULL, &popped, &entries));
  IS(HKV_NULL_POINTER, hkv_wait_fd(NULL, &(int){0}));
  IS(HKV_NULL_POINTER, hkv_wait_on_ready(NULL, free, NULL));
  IS(HKV_NULL_POINTER, hkv_wait_cancel(NULL));
  CHECK(!hkv_wait_is_ready(NULL) && hkv_popped_value(NULL).len == 0 && hkv_popped_score(NULL) == 0);
  SAME(show_popped(NULL), ":");
  hkv_db_free(NULL);
  hkv_wait_free(NULL);
  hkv_values_free(NULL);
  hkv_members_free(NULL);
  hkv_entries_free(NULL);
  hkv_groups_free(NULL);
  hkv_consumers_free(NULL);
  hkv_deliveries_free(NULL);
}

TEST(a_closed_database_refuses_everything) {
  OK(hkv_db_close(db));
  use_everything(HKV_CLOSED, db, S("k"));
  use_the_whole_database(HKV_CLOSED, db);
  OK(hkv_db_close(db));
}

TEST(a_bad_slice_is_refused_and_changes_nothing) {
  use_everything(HKV_NULL_POINTER, db, S(NULL));
  use_everything(HKV_INVALID_ARGUMENT, db, (hkv_slice){"k", SIZE_MAX});
  IS(HKV_NULL_POINTER, hkv_rpush(db, S("q"), (hkv_slice[]){S("good"), S(NULL)}, 2, NULL));
  IS(HKV_NULL_POINTER, hkv_rpush(db, S("q"), NULL, 1, NULL));
  IS(HKV_INVALID_ARGUMENT, hkv_rpush(db, S("q"), &(hkv_slice){0}, SIZE_MAX / 4, NULL));
  OK(hkv_rpush(db, S("q"), NULL, 0, NULL));
  OK(hkv_dbsize(db, &n));
  CHECK(n == 0);
}

TEST(nothing_is_taken_without_a_place_for_it) {
  OK(hkv_rpush(db, S("q"), WORDS("job"), NULL));
  read_everything(HKV_NULL_POINTER, db, S("q"), false);
  SAME(show_list(db, "q"), "job");
}

TEST(other_null_pointers_are_refused) {
  IS(HKV_NULL_POINTER, hkv_db_open_in_memory(NULL));
  IS(HKV_NULL_POINTER, hkv_db_open(NULL, NULL, &handle));
  IS(HKV_NULL_POINTER, hkv_db_open(path_of("data"), NULL, NULL));
  IS(HKV_NULL_POINTER, hkv_db_backup(db, NULL));
  IS(HKV_NULL_POINTER, hkv_atomically(db, WORDS("q"), NULL, NULL));
  IS(HKV_NULL_POINTER, hkv_zcount(db, S("z"), NULL, &n));
  IS(HKV_NULL_POINTER, hkv_xtrim(db, S("s"), NULL, NULL));
  OK(hkv_blpop_start(db, WORDS("q"), HKV_FOREVER, &wait));
  IS(HKV_NULL_POINTER, hkv_wait_on_ready(wait, NULL, NULL));
  IS(HKV_NULL_POINTER, hkv_wait_fd(wait, NULL));
  IS(HKV_NULL_POINTER, hkv_wait_block(wait, NULL, NULL));
  hkv_wait_free(wait);
}

TEST(arguments_out_of_range_are_refused) {
  const hkv_result invalid = HKV_INVALID_ARGUMENT;
  hkv_slice k = S("k");
  hkv_stream_read last = {k, .from = HKV_FROM_LAST_ENTRY};
  IS(invalid, hkv_db_open("", NULL, &handle));
  IS(invalid, hkv_db_open(path_of("data"), &(hkv_db_options){.sync_mode = 3}, &handle));
  IS(invalid, hkv_blpop(db, NULL, 0, HKV_FOREVER, &popped));
  IS(invalid, hkv_blmpop(db, &k, 1, HKV_LEFT, 0, HKV_FOREVER, &popped));
  IS(invalid, hkv_blmove(db, k, k, HKV_LEFT, 2, HKV_FOREVER, &popped));
  IS(invalid, hkv_bzmpop(db, &k, 1, -1, 1, HKV_FOREVER, &popped));
  IS(invalid, hkv_zadd(db, k, &(hkv_member){NAN, k}, 1, NULL));
  IS(invalid, hkv_zadd_if(db, k, 7, &(hkv_member){1, k}, 1, NULL, NULL));
  IS(invalid, hkv_zcount(db, k, &(hkv_range){.by = 4}, &n));
  IS(invalid, hkv_xadd(db, k, NULL, 0, NULL, NULL));
  IS(invalid, hkv_xadd(db, k, &(hkv_field){k, k}, 1, &(hkv_xadd_options){.id_kind = 4}, NULL));
  IS(invalid, hkv_xread(db, NULL, 0, 0, HKV_FOREVER, &entries));
  IS(invalid, hkv_xreadgroup(db, k, k, &last, 1, NULL, HKV_FOREVER, &entries));
  IS(invalid, hkv_xnack(db, k, k, NULL, 0, 3, NULL));
  OK(hkv_rpush(db, k, &k, 1, NULL));
  IS(HKV_WRONG_TYPE, hkv_bzpopmin(db, &k, 1, HKV_FOREVER, &popped));
}

TEST(every_result_has_a_message) {
  const char *unknown = hkv_result_message(UINT32_MAX);
  for (uint32_t code = 0; code < 200; code++) {
    bool is_known = code <= HKV_CANCELLED || (code >= 100 && code <= HKV_INTERNAL_ERROR);
    CHECK(is_known == (strcmp(hkv_result_message(code), unknown) != 0));
  }
  IS(HKV_INVALID_ARGUMENT, hkv_lmpop(db, WORDS("q"), HKV_LEFT, 0, &popped));
  IS(HKV_NOT_FOUND, hkv_lpop(db, S("q"), &popped));
  SAME(hkv_last_error(), "count should be greater than 0");
  SAME(hkv_version(), VERSION);
}
