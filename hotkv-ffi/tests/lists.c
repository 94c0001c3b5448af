#include "check.h"

static hkv_popped *popped;
static size_t n;

TEST(pushes_and_pops_work_at_both_ends) {
  OK(hkv_lpushx(db, S("q"), WORDS("x"), &n));
  CHECK(n == 0);
  OK(hkv_rpushx(db, S("q"), WORDS("x"), NULL));
  OK(hkv_rpush(db, S("q"), WORDS("d e"), NULL));
  OK(hkv_lpush(db, S("q"), WORDS("c b"), &n));
  CHECK(n == 4);
  OK(hkv_lpushx(db, S("q"), WORDS("a"), NULL));
  OK(hkv_rpushx(db, S("q"), WORDS("f"), NULL));
  SAME(show_list(db, "q"), "a b c d e f");

  OK(hkv_lpop(db, S("q"), &popped));
  SAME(show_popped(popped), ": a");
  OK(hkv_rpop(db, S("q"), &popped));
  SAME(show_popped(popped), ": f");
  OK(hkv_lmove(db, S("q"), S("other"), HKV_LEFT, HKV_RIGHT, &popped));
  SAME(show_popped(popped), ": b");
  OK(hkv_lmpop(db, WORDS("none q other"), HKV_RIGHT, 2, &popped));
  SAME(show_popped(popped), "q: e d");
  OK(hkv_llen(db, S("q"), &n));
  CHECK(n == 1);
  SAME(show_list(db, "other"), "b");
}

TEST(an_empty_list_gives_nothing) {
  popped = NULL;
  IS(HKV_NOT_FOUND, hkv_lpop(db, S("q"), &popped));
  IS(HKV_NOT_FOUND, hkv_lmpop(db, WORDS("q"), HKV_LEFT, 1, &popped));
  IS(HKV_NOT_FOUND, hkv_lmove(db, S("q"), S("other"), HKV_LEFT, HKV_LEFT, &popped));
  IS(HKV_NOT_FOUND, hkv_linsert(db, S("q"), HKV_LEFT, S("a"), S("b"), NULL));
  IS(HKV_TIMED_OUT, hkv_blpop(db, WORDS("q"), HKV_NO_WAIT, &popped));
  CHECK(popped == NULL);
  SAME(show_list(db, "q"), "");
}

TEST(lists_can_be_edited) {
  OK(hkv_rpush(db, S("q"), WORDS("a x b x"), NULL));
  OK(hkv_lpos(db, S("q"), S("b"), &n));
  CHECK(n == 2);
  IS(HKV_NOT_FOUND, hkv_lpos(db, S("q"), S("z"), &n));
  OK(hkv_lrem(db, S("q"), -1, S("x"), &n));
  CHECK(n == 1);
  OK(hkv_lset(db, S("q"), -1, S("c")));
  IS(HKV_NOT_FOUND, hkv_lset(db, S("q"), 3, S("z")));
  OK(hkv_linsert(db, S("q"), HKV_LEFT, S("c"), S("b"), NULL));
  OK(hkv_linsert(db, S("q"), HKV_RIGHT, S("c"), S("d"), &n));
  CHECK(n == 5);
  IS(HKV_NOT_FOUND, hkv_linsert(db, S("q"), HKV_LEFT, S("z"), S("y"), NULL));
  OK(hkv_ltrim(db, S("q"), 1, INT64_MAX));
  SAME(show_list(db, "q"), "x b c d");
}

TEST(blocking_list_calls_take_what_is_there) {
  OK(hkv_rpush(db, S("q"), WORDS("a b c d e"), NULL));
  OK(hkv_blpop(db, WORDS("none q"), HKV_FOREVER, &popped));
  SAME(show_popped(popped), "q: a");
  OK(hkv_brpop(db, WORDS("q"), UINT64_MAX, &popped));
  SAME(show_popped(popped), "q: e");
  OK(hkv_blmpop(db, WORDS("q"), HKV_LEFT, 2, HKV_NO_WAIT, &popped));
  SAME(show_popped(popped), "q: b c");
  OK(hkv_rpush(db, S("busy"), WORDS("z"), NULL));
  OK(hkv_blmove(db, S("q"), S("busy"), HKV_RIGHT, HKV_LEFT, 1, &popped));
  SAME(show_popped(popped), ": d");
  SAME(show_list(db, "busy"), "d z");
  OK(hkv_brpoplpush(db, S("busy"), S("busy"), HKV_FOREVER, &popped));
  SAME(show_popped(popped), ": z");
  SAME(show_list(db, "busy"), "z d");
}

TEST(a_move_from_several_lists_names_its_source) {
  hkv_wait *wait;
  OK(hkv_blmoveany_start(db, WORDS("high low"), S("busy"), HKV_LEFT, HKV_RIGHT, 0, &wait));
  OK(hkv_rpush(db, S("low"), WORDS("a b"), NULL));
  hkv_wait_free(wait);
  OK(hkv_rpush(db, S("high"), WORDS("c d"), NULL));
  OK(hkv_blmoveany(db, WORDS("high low"), S("busy"), HKV_RIGHT, HKV_LEFT, 0, &popped));
  SAME(show_popped(popped), "high: d");
  SAME(show_list(db, "busy"), "d a");
}

TEST(keys_and_values_are_any_bytes) {
  hkv_slice key = {"k\0\xff", 3}, values[] = {{"\0a\0", 3}, {NULL, 0}};
  OK(hkv_rpush(db, key, values, 2, NULL));
  IS(HKV_NOT_FOUND, hkv_lpop(db, S("k"), &popped));
  OK(hkv_blmpop(db, &key, 1, HKV_LEFT, SIZE_MAX, HKV_NO_WAIT, &popped));
  CHECK(hkv_popped_key(popped).len == 3 && !memcmp(hkv_popped_key(popped).data, key.data, 3));
  CHECK(hkv_popped_value(popped).len == 3 && !memcmp(hkv_popped_value(popped).data, "\0a\0", 3));
  CHECK(hkv_popped_count(popped) == 2 && hkv_popped_value_at(popped, 1).len == 0);
  CHECK(hkv_popped_value_at(popped, 2).len == 0 && hkv_popped_score_at(popped, SIZE_MAX) == 0);
  hkv_popped_free(popped);
}
