#include "check.h"

static hkv_entries *entries;
static size_t n;

#define ADD(...) hkv_xadd(db, S("s"), &field, 1, &(hkv_xadd_options){__VA_ARGS__}, &id)
#define READ(consumer, ...)                                                                   \
  hkv_xreadgroup(db, S("g"), S(consumer), &(hkv_stream_read){.key = S("s")}, 1,               \
                 &(hkv_xreadgroup_options){__VA_ARGS__}, HKV_NO_WAIT, &entries)

static const hkv_field field = {{"f", 1}, {"v", 1}};
static hkv_stream_id id;

// Makes the stream "s" with the entries 1-0 to `count`-0, and the group "g" before them.
static void fill(hkv_db *db, uint64_t count) {
  OK(hkv_xgroup_create(db, S("s"), S("g"), HKV_STREAM_START));
  for (uint64_t ms = 1; ms <= count; ms++) OK(ADD(HKV_ID_EXACTLY, .id = ID(ms, 0)));
}

// Each pending entry as its millisecond, its consumer and its count of deliveries.
static const char *show_pending(hkv_db *db, const hkv_xpending_options *options) {
  static char shown[256];
  hkv_deliveries *pending;
  OK(hkv_xpending(db, S("s"), S("g"), HKV_STREAM_START, HKV_STREAM_END, 0, options, &pending));
  shown[0] = 0;
  for (size_t i = 0; i < pending->count; i++) {
    hkv_delivery it = pending->items[i];
    const char *holder = it.is_released ? "released" : show_slice(it.consumer);
    sprintf(shown + strlen(shown), "%s%d:%s:%lld", i ? " " : "", (int)it.id.ms, holder,
            (long long)it.deliveries);
  }
  hkv_deliveries_free(pending);
  return shown;
}

TEST(entries_get_their_ids_in_four_ways) {
  IS(HKV_NOT_FOUND, ADD(.only_if_exists = true));
  OK(ADD(HKV_ID_EXACTLY, .id = ID(5, 1)));
  IS(HKV_ID_TOO_SMALL, ADD(HKV_ID_EXACTLY, .id = ID(5, 1)));
  OK(hkv_xsetid(db, S("s"), ID(5, 7)));
  OK(ADD(HKV_ID_IN_MILLISECOND, .id.ms = 5));
  CHECK(id.ms == 5 && id.seq == 8);
  OK(hkv_xadd(db, S("s"), &field, 1, NULL, &id));
  CHECK(id.ms > 1000000000000);

  OK(hkv_xcfgset(db, S("s"), 0, 1));
  const char *tokens[] = {"one", "one", "two", "one"};
  for (int i = 0; i < 4; i++) OK(ADD(HKV_ID_IDEMPOTENT, .producer = S("p"), .token = S(tokens[i])));
  for (int i = 0; i < 2; i++) OK(ADD(HKV_ID_IDEMPOTENT, .producer = S("by content")));
  OK(hkv_xlen(db, S("s"), &n));
  CHECK(n == 3 + 3 + 1);
}

TEST(streams_are_read_by_range_or_position) {
  fill(db, 3);
  hkv_field fields[] = {{S("a"), S("1")}, {S("b"), S("")}};
  OK(hkv_xadd(db, S("t"), fields, 2, &(hkv_xadd_options){HKV_ID_EXACTLY, .id = ID(9, 9)}, NULL));
  OK(hkv_xrange(db, S("s"), ID(2, 0), HKV_STREAM_END, 0, &entries));
  SAME(show_entries(entries), "s/2-0,f=v s/3-0,f=v");
  OK(hkv_xrevrange(db, S("s"), HKV_STREAM_START, ID(2, 0), 1, &entries));
  SAME(show_entries(entries), "s/2-0,f=v");
  OK(hkv_xrange(db, S("s"), HKV_STREAM_END, HKV_STREAM_START, 0, &entries));
  SAME(show_entries(entries), "");

  hkv_stream_read streams[] = {
      {S("t"), .from = HKV_FROM_LAST_ENTRY}, {S("s"), HKV_FROM_ID, ID(1, 0)}, {.key = S("s")}};
  OK(hkv_xread(db, streams, 2, 1, HKV_FOREVER, &entries));
  SAME(show_entries(entries), "t/9-9,a=1,b= s/2-0,f=v");
  IS(HKV_TIMED_OUT, hkv_xread(db, &streams[2], 1, 0, 1, &entries));
}

TEST(streams_are_trimmed) {
  fill(db, 6);
  OK(hkv_xtrim(db, S("s"), &(hkv_trim){0}, &n));
  CHECK(n == 0);
  OK(hkv_xtrim(db, S("s"), &(hkv_trim){HKV_TRIM_MAX_LEN, 1, .approximate = true}, &n));
  CHECK(n == 0);
  OK(hkv_xtrim(db, S("s"), &(hkv_trim){HKV_TRIM_MAX_LEN, 1, .references = HKV_ACKED}, &n));
  CHECK(n == 0);
  OK(hkv_xtrim(db, S("s"), &(hkv_trim){HKV_TRIM_MIN_ID, .min_id = ID(3, 0)}, &n));
  CHECK(n == 2);
  OK(ADD(HKV_ID_EXACTLY, ID(7, 0), .trim = {HKV_TRIM_MAX_LEN, .max_len = 2}));
  hkv_stream_info info;
  OK(hkv_xinfo_stream(db, S("s"), &info));
  CHECK(info.length == 2 && info.entries_added == 7 && info.last_id.ms == 7 && info.groups == 1);
}

TEST(deleting_entries_heeds_the_groups) {
  fill(db, 4);
  OK(READ("ann", 0));
  hkv_entries_free(entries);
  hkv_stream_id ids[] = {{1, 0}, {2, 0}, {3, 0}, {4, 0}, {0, 1}};
  hkv_deletion outcomes[2];
  OK(hkv_xdelex(db, S("s"), &ids[3], 2, HKV_ACKED, outcomes));
  CHECK(outcomes[0] == HKV_ENTRY_STILL_NEEDED && outcomes[1] == HKV_ENTRY_NOT_FOUND);
  OK(hkv_xackdel(db, S("s"), S("g"), &ids[3], 1, HKV_ACKED, outcomes));
  CHECK(outcomes[0] == HKV_ENTRY_DELETED);
  OK(hkv_xdelex(db, S("s"), &ids[2], 1, HKV_DELREF, NULL));
  OK(hkv_xdel(db, S("s"), ids, 1, &n));
  CHECK(n == 1);

  hkv_stream_read own = {S("s"), HKV_FROM_ID, HKV_STREAM_START};
  OK(hkv_xreadgroup(db, S("g"), S("ann"), &own, 1, NULL, HKV_FOREVER, &entries));
  SAME(show_entries(entries), "s/1-0 s/2-0,f=v");
}

TEST(a_group_tracks_what_it_delivered) {
  fill(db, 4);
  OK(READ("ann", .limit = 2));
  SAME(show_entries(entries), "s/1-0,f=v s/2-0,f=v");
  OK(READ("bob", .limit = 1, .no_ack = true));
  SAME(show_entries(entries), "s/3-0,f=v");
  OK(hkv_xack(db, S("s"), S("g"), (hkv_stream_id[]){{1, 0}, {3, 0}}, 2, &n));
  CHECK(n == 1);
  SAME(show_pending(db, NULL), "2:ann:1");
  SAME(show_pending(db, &(hkv_xpending_options){.consumer = S("bob")}), "");
  SAME(show_pending(db, &(hkv_xpending_options){.min_idle_ms = UINT64_MAX}), "");

  hkv_groups *groups;
  OK(hkv_xinfo_groups(db, S("s"), &groups));
  hkv_group group = groups->items[0];
  SAME(show_slice(group.name), "g");
  CHECK(groups->count == 1 && group.consumers == 2 && group.pending == 1);
  CHECK(group.last_delivered_id.ms == 3 && group.lag == 1);
  hkv_groups_free(groups);

  hkv_consumers *consumers;
  OK(hkv_xinfo_consumers(db, S("s"), S("g"), &consumers));
  CHECK(consumers->count == 2 && consumers->items[0].pending == 1);
  SAME(show_slice(consumers->items[1].name), "bob");
  hkv_consumers_free(consumers);
}

TEST(groups_and_consumers_come_and_go) {
  fill(db, 2);
  IS(HKV_GROUP_EXISTS, hkv_xgroup_create(db, S("s"), S("g"), HKV_STREAM_END));
  OK(hkv_xgroup_setid(db, S("s"), S("g"), HKV_STREAM_END));
  IS(HKV_TIMED_OUT, READ("ann", 0));
  OK(ADD(HKV_ID_EXACTLY, .id = ID(3, 0)));
  OK(READ("ann", 0));
  SAME(show_entries(entries), "s/3-0,f=v");

  bool flag;
  OK(hkv_xgroup_createconsumer(db, S("s"), S("g"), S("ann"), &flag));
  CHECK(!flag);
  OK(hkv_xgroup_delconsumer(db, S("s"), S("g"), S("ann"), &n));
  CHECK(n == 1);
  OK(hkv_xgroup_destroy(db, S("s"), S("g"), &flag));
  CHECK(flag);
  IS(HKV_NO_GROUP, READ("ann", 0));
  CHECK(strstr(hkv_last_error(), "'g'"));
}

TEST(pending_entries_are_released_and_claimed) {
  fill(db, 4);
  OK(READ("ann", .limit = 3));
  hkv_entries_free(entries);
  OK(hkv_xnack(db, S("s"), S("g"), &ID(1, 0), 1, HKV_NACK_FAIL, &n));
  CHECK(n == 1);
  OK(hkv_xnack(db, S("s"), S("g"), &ID(2, 0), 1, HKV_NACK_SILENT, NULL));
  OK(hkv_xnack(db, S("s"), S("g"), &ID(3, 0), 1, HKV_NACK_FATAL, NULL));
  SAME(show_pending(db, NULL), "1:released:1 2:released:0 3:released:9223372036854775807");
  OK(hkv_xack(db, S("s"), S("g"), &ID(3, 0), 1, NULL));

  OK(READ("bob", .limit = 1, .claim = true, .min_idle_ms = PATIENCE_MS));
  CHECK(entries->items[0].deliveries == 1 && entries->items[0].idle_ms >= PATIENCE_MS);
  SAME(show_entries(entries), "s/1-0,f=v");

  hkv_stream_id ids[] = {{1, 0}, {2, 0}, {4, 0}};
  hkv_xclaim_options options = {.min_idle_ms = 10 * PATIENCE_MS};
  OK(hkv_xclaim(db, S("s"), S("g"), S("cy"), ids, 3, &options, &entries));
  SAME(show_entries(entries), "s/2-0,f=v");
  options = (hkv_xclaim_options){.force = true, .just_ids = true};
  OK(hkv_xclaim(db, S("s"), S("g"), S("cy"), &ids[2], 1, &options, &entries));
  SAME(show_entries(entries), "s/4-0");

  hkv_stream_id cursor = HKV_STREAM_START;
  OK(hkv_xautoclaim(db, S("s"), S("g"), S("di"), 0, 2, &cursor, &entries));
  SAME(show_entries(entries), "s/1-0,f=v s/2-0,f=v");
  OK(hkv_xautoclaim(db, S("s"), S("g"), S("ed"), 0, 2, &cursor, &entries));
  SAME(show_entries(entries), "s/4-0,f=v");
  CHECK(cursor.ms == 0 && cursor.seq == 0);
  SAME(show_pending(db, NULL), "1:di:3 2:di:2 4:ed:2");
}
