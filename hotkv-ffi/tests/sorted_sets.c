#include <math.h>
#include <time.h>

#include "check.h"

static hkv_popped *popped;
static size_t n;

static void add_four(hkv_db *db) {
  hkv_member members[] = {{3, S("c")}, {1, S("a")}, {4, S("d")}, {2, S("b")}};
  OK(hkv_zadd(db, S("z"), members, 4, &n));
  CHECK(n == 4);
}

#define RANGE(...) show_range(db, (hkv_range){__VA_ARGS__})

static const char *show_range(hkv_db *db, hkv_range range) {
  hkv_members *members;
  OK(hkv_zrange(db, S("z"), &range, &members));
  OK(hkv_zcount(db, S("z"), &range, &n));
  CHECK(n == members->count);
  return show_members(members);
}

TEST(members_have_scores_and_ranks) {
  add_four(db);
  double score;
  OK(hkv_zincrby(db, S("z"), 10.5, S("a"), &score));
  CHECK(score == 11.5);
  OK(hkv_zscore(db, S("z"), S("b"), &score));
  CHECK(score == 2);
  OK(hkv_zrank(db, S("z"), S("a"), &n));
  CHECK(n == 3);
  OK(hkv_zrevrank(db, S("z"), S("a"), &n));
  CHECK(n == 0);
  OK(hkv_zrem(db, S("z"), WORDS("a none"), &n));
  CHECK(n == 1);
  IS(HKV_NOT_FOUND, hkv_zscore(db, S("z"), S("a"), &score));
  IS(HKV_NOT_FOUND, hkv_zrank(db, S("z"), S("a"), &n));
  OK(hkv_zcard(db, S("z"), &n));
  CHECK(n == 3);
}

TEST(each_condition_picks_its_members) {
  const char *expected[] = {
      [HKV_IF_ALWAYS] = "down=4 new=5 up=6",       [HKV_IF_ABSENT] = "down=5 new=5 up=5",
      [HKV_IF_PRESENT] = "down=4 up=6",            [HKV_IF_GREATER] = "down=5 new=5 up=6",
      [HKV_IF_LESS] = "down=4 new=5 up=5",         [HKV_IF_PRESENT_AND_GREATER] = "down=5 up=6",
      [HKV_IF_PRESENT_AND_LESS] = "down=4 up=5",
  };
  hkv_member before[] = {{5, S("down")}, {5, S("up")}};
  hkv_member after[] = {{4, S("down")}, {6, S("up")}, {5, S("new")}};
  for (hkv_add_if condition = 0; condition <= HKV_IF_PRESENT_AND_LESS; condition++) {
    OK(hkv_flushdb(db));
    OK(hkv_zadd(db, S("z"), before, 2, NULL));
    size_t added, updated;
    OK(hkv_zadd_if(db, S("z"), condition, after, 3, &added, &updated));
    const char *shown = RANGE(0);
    SAME(shown, expected[condition]);
    CHECK(added == n - 2 && updated == (size_t)!!strchr(shown, '4') + !!strchr(shown, '6'));
  }
}

TEST(ranges_go_by_rank_score_or_value) {
  add_four(db);
  SAME(RANGE(HKV_BY_RANK, .start = 1, .stop = -2), "b=2 c=3");
  SAME(RANGE(HKV_BY_SCORE, .min = 2, .max = INFINITY, .exclude_min = true), "c=3 d=4");
  SAME(RANGE(HKV_BY_SCORE, .min = 2, .max = 3, .exclude_max = true), "b=2");
  SAME(RANGE(HKV_BY_VALUE, .max_value = S("b")), "a=1 b=2");
  SAME(RANGE(HKV_BY_VALUE, .min_value = S("d")), "d=4");
  SAME(RANGE(.reversed = true, .offset = 1, .limit = 2), "c=3 b=2");
  OK(hkv_zremrange(db, S("z"), &(hkv_range){HKV_BY_RANK, .stop = 2}, &n));
  CHECK(n == 3);
  SAME(RANGE(0), "d=4");
}

TEST(sorted_sets_pop_at_both_ends) {
  add_four(db);
  OK(hkv_zpopmin(db, S("z"), &popped));
  CHECK(hkv_popped_score(popped) == 1);
  SAME(show_popped(popped), ": a=1");
  OK(hkv_zpopmax(db, S("z"), &popped));
  SAME(show_popped(popped), ": d=4");
  OK(hkv_zmpop(db, WORDS("none z"), HKV_MAX, 9, &popped));
  SAME(show_popped(popped), "z: c=3 b=2");
  IS(HKV_NOT_FOUND, hkv_zpopmin(db, S("z"), &popped));

  add_four(db);
  OK(hkv_bzpopmin(db, WORDS("z"), HKV_FOREVER, &popped));
  SAME(show_popped(popped), "z: a=1");
  OK(hkv_bzpopmax(db, WORDS("z"), HKV_FOREVER, &popped));
  SAME(show_popped(popped), "z: d=4");
  OK(hkv_bzmpop(db, WORDS("z"), HKV_MIN, 9, HKV_FOREVER, &popped));
  SAME(show_popped(popped), "z: b=2 c=3");
  IS(HKV_TIMED_OUT, hkv_bzpopmin(db, WORDS("z"), 1, &popped));
}

static double unix_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

TEST(a_due_job_is_never_early_and_comes_again_after_its_lease) {
  double due = unix_ms() + 30;
  OK(hkv_zadd(db, S("z"), (hkv_member[]){{due, S("soon")}, {INFINITY, S("never")}}, 2, NULL));
  OK(hkv_bzpopdue(db, WORDS("z"), 9, 30, HKV_FOREVER, &popped));
  double lease_end = hkv_popped_score(popped);
  CHECK(unix_ms() >= due && hkv_popped_count(popped) == 1 && lease_end >= due + 30);
  hkv_popped_free(popped);

  hkv_wait *wait;
  OK(hkv_bzpopdue_start(db, WORDS("z"), 9, 0, HKV_FOREVER, &wait));
  OK(hkv_wait_block(wait, &popped, NULL));
  CHECK(unix_ms() >= lease_end);
  SAME(show_slice(hkv_popped_value(popped)), "soon");
  hkv_popped_free(popped);
  hkv_wait_free(wait);
  SAME(RANGE(0), "never=inf");
}
