// The wait handle, on one thread.
#include <fcntl.h>
#include <time.h>

#include "check.h"

static hkv_popped *popped;
static hkv_entries *entries;

static hkv_wait *join_line(hkv_db *db) {
  hkv_wait *wait;
  OK(hkv_blpop_start(db, WORDS("q"), HKV_FOREVER, &wait));
  return wait;
}

static const char *collect(hkv_wait *wait) {
  popped = NULL;
  OK(hkv_wait_poll(wait, &popped, &entries));
  hkv_wait_free(wait);
  return popped ? show_popped(popped) : show_entries(entries);
}

static void count_call(void *calls) { ++*(int *)calls; }

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

TEST(every_kind_of_wait_is_served_in_order) {
  hkv_wait *waits[9];
  hkv_stream_read stream = {.key = S("s")};
  OK(hkv_xgroup_create(db, S("s"), S("g"), HKV_STREAM_END));
  OK(hkv_blpop_start(db, WORDS("q"), HKV_FOREVER, &waits[0]));
  OK(hkv_brpop_start(db, WORDS("none q"), UINT64_MAX, &waits[1]));
  OK(hkv_blmove_start(db, S("q"), S("busy"), HKV_LEFT, HKV_RIGHT, HKV_FOREVER, &waits[2]));
  OK(hkv_blmpop_start(db, WORDS("q"), HKV_RIGHT, 2, HKV_FOREVER, &waits[3]));
  OK(hkv_bzpopmin_start(db, WORDS("z"), HKV_FOREVER, &waits[4]));
  OK(hkv_bzpopmax_start(db, WORDS("z"), HKV_FOREVER, &waits[5]));
  OK(hkv_bzmpop_start(db, WORDS("z"), HKV_MAX, 2, HKV_FOREVER, &waits[6]));
  OK(hkv_xread_start(db, &stream, 1, 0, HKV_FOREVER, &waits[7]));
  OK(hkv_xreadgroup_start(db, S("g"), S("ann"), &stream, 1, NULL, HKV_FOREVER, &waits[8]));
  for (int i = 0; i < 9; i++) IS(HKV_PENDING, hkv_wait_poll(waits[i], &popped, &entries));

  OK(hkv_rpush(db, S("q"), WORDS("a b c d e"), NULL));
  OK(hkv_zadd(db, S("z"), (hkv_member[]){{1, S("a")}, {2, S("b")}, {3, S("c")}, {4, S("d")}}, 4,
              NULL));
  hkv_xadd_options options = {HKV_ID_EXACTLY, .id = ID(1, 0)};
  OK(hkv_xadd(db, S("s"), &(hkv_field){S("f"), S("v")}, 1, &options, NULL));
  const char *expected[] = {"q: a",   "q: e",       ": b",       "q: d c",   "z: a=1",
                            "z: d=4", "z: c=3 b=2", "s/1-0,f=v", "s/1-0,f=v"};
  for (int i = 8; i >= 0; i--) SAME(collect(waits[i]), expected[i]);
}

TEST(a_wait_signals_once_and_gives_its_result_once) {
  hkv_wait *wait = join_line(db);
  int fd, same_fd, calls = 0;
  OK(hkv_wait_fd(wait, &fd));
  OK(hkv_wait_fd(wait, &same_fd));
  OK(hkv_wait_on_ready(wait, count_call, &calls));
  IS(HKV_INVALID_ARGUMENT, hkv_wait_on_ready(wait, count_call, &calls));
  CHECK(fd == same_fd && fcntl(fd, F_GETFD) == FD_CLOEXEC);
  CHECK(!becomes_readable(fd, 0) && !hkv_wait_is_ready(wait) && calls == 0);

  OK(hkv_rpush(db, S("q"), WORDS("a b"), NULL));
  CHECK(becomes_readable(fd, 0) && hkv_wait_is_ready(wait) && calls == 1);
  IS(HKV_WAIT_ENDED, hkv_wait_cancel(wait));
  IS(HKV_NULL_POINTER, hkv_wait_poll(wait, NULL, &entries));
  OK(hkv_wait_poll(wait, &popped, NULL));
  SAME(show_popped(popped), "q: a");
  IS(HKV_WAIT_ENDED, hkv_wait_poll(wait, &popped, NULL));
  IS(HKV_WAIT_ENDED, hkv_wait_block(wait, &popped, NULL));
  hkv_wait_free(wait);
  CHECK(fcntl(fd, F_GETFD) == -1 && calls == 1);
}

TEST(a_wait_that_is_ready_at_once_still_signals) {
  OK(hkv_rpush(db, S("q"), WORDS("job"), NULL));
  hkv_wait *wait = join_line(db);
  int fd, calls = 0;
  OK(hkv_wait_fd(wait, &fd));
  OK(hkv_wait_on_ready(wait, count_call, &calls));
  CHECK(becomes_readable(fd, 0) && calls == 1);
  SAME(collect(wait), "q: job");
}

TEST(freeing_a_wait_loses_no_job) {
  hkv_wait *unserved = join_line(db), *served = join_line(db), *next = join_line(db);
  int calls = 0;
  OK(hkv_wait_on_ready(unserved, count_call, &calls));
  hkv_wait_free(unserved);
  OK(hkv_rpush(db, S("q"), WORDS("job"), NULL));
  CHECK(hkv_wait_is_ready(served) && !hkv_wait_is_ready(next) && calls == 0);
  hkv_wait_free(served);
  CHECK(hkv_wait_is_ready(next));
  hkv_wait_free(next);
  hkv_wait_free(join_line(db));
  SAME(show_list(db, "q"), "job");
}

TEST(a_cancelled_wait_signals_and_takes_nothing) {
  hkv_wait *wait = join_line(db);
  OK(hkv_wait_cancel(wait));
  IS(HKV_WAIT_ENDED, hkv_wait_cancel(wait));
  OK(hkv_rpush(db, S("q"), WORDS("job"), NULL));
  CHECK(hkv_wait_is_ready(wait));
  IS(HKV_CANCELLED, hkv_wait_block(wait, &popped, NULL));
  hkv_wait_free(wait);
  SAME(show_list(db, "q"), "job");
}

TEST(timeouts_never_end_early) {
  double start = now_ms();
  IS(HKV_TIMED_OUT, hkv_blpop(db, WORDS("q"), 30, &popped));
  CHECK(now_ms() - start >= 30);

  start = now_ms();
  hkv_wait *wait;
  int fd;
  OK(hkv_blpop_start(db, WORDS("q"), 30, &wait));
  OK(hkv_wait_fd(wait, &fd));
  CHECK(becomes_readable(fd, PATIENCE_MS) && now_ms() - start >= 30);
  IS(HKV_TIMED_OUT, hkv_wait_poll(wait, &popped, NULL));
  hkv_wait_free(wait);
}

TEST(waits_and_results_outlive_their_database) {
  hkv_db *durable;
  OK(hkv_db_open(path_of("data"), NULL, &durable));
  hkv_wait *waits[] = {join_line(durable), join_line(durable), join_line(durable)};
  OK(hkv_rpush(durable, S("q"), WORDS("collected uncollected"), NULL));
  hkv_popped *collected;
  OK(hkv_wait_block(waits[0], &collected, NULL));
  hkv_db_free(durable);
  for (int i = 1; i < 3; i++) IS(HKV_CLOSED, hkv_wait_block(waits[i], &popped, NULL));
  for (int i = 0; i < 3; i++) hkv_wait_free(waits[i]);
  SAME(show_popped(collected), "q: collected");

  OK(hkv_db_open(path_of("data"), NULL, &durable));
  SAME(show_list(durable, "q"), "uncollected");
  hkv_db_free(durable);
}

struct chain {
  hkv_db *db;
  hkv_wait *wait;
  int taken, depth;
};

static void take_and_wait_again(void *context) {
  struct chain *chain = context;
  CHECK(++chain->depth == 1);
  SAME(collect(chain->wait), "q: job");
  chain->taken++;
  chain->wait = join_line(chain->db);
  OK(hkv_wait_on_ready(chain->wait, take_and_wait_again, chain));
  chain->depth--;
}

TEST(callbacks_may_free_their_wait_and_never_nest) {
  struct chain chain = {db, .wait = join_line(db)};
  OK(hkv_wait_on_ready(chain.wait, take_and_wait_again, &chain));
  OK(hkv_rpush(db, S("q"), WORDS("job job job job"), NULL));
  CHECK(chain.taken == 4);
  hkv_wait_free(chain.wait);
}
