// Waits against other threads.
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#include "check.h"

enum { ROUNDS = 100, WORKERS = 4 };

static pthread_t spawn(void *(*body)(void *), void *argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, body, argument) == 0);
  return thread;
}

static intptr_t join(pthread_t thread) {
  void *result;
  CHECK(pthread_join(thread, &result) == 0);
  return (intptr_t)result;
}

static void *push(void *db) { return (void *)hkv_rpush(db, S("q"), WORDS("job"), NULL); }
static void *cancel(void *wait) { return (void *)hkv_wait_cancel(wait); }

static size_t drain(hkv_db *db) {
  size_t length;
  OK(hkv_llen(db, S("q"), &length));
  OK(hkv_del(db, WORDS("q"), NULL));
  return length;
}

TEST(a_push_and_a_cancel_have_one_winner) {
  for (int round = 0; round < ROUNDS; round++) {
    hkv_wait *wait;
    OK(hkv_blpop_start(db, WORDS("q"), HKV_FOREVER, &wait));
    pthread_t pusher, canceller;
    if (round % 2) pusher = spawn(push, db), canceller = spawn(cancel, wait);
    else canceller = spawn(cancel, wait), pusher = spawn(push, db);
    hkv_popped *popped = NULL;
    hkv_result result = hkv_wait_block(wait, &popped, NULL);
    OK(join(pusher));
    bool was_cancelled = join(canceller) == HKV_OK;
    IS(was_cancelled ? HKV_CANCELLED : HKV_OK, result);
    CHECK(drain(db) == was_cancelled);
    hkv_popped_free(popped);
    hkv_wait_free(wait);
  }
}

static void scribble(void *byte) { *(char *)byte = 1; }

TEST(a_push_and_a_free_lose_no_job) {
  for (int round = 0; round < ROUNDS; round++) {
    hkv_wait *wait;
    int fd;
    char *byte = malloc(1);
    OK(hkv_blpop_start(db, WORDS("q"), round % 3, &wait));
    OK(hkv_wait_on_ready(wait, scribble, byte));
    OK(hkv_wait_fd(wait, &fd));
    pthread_t pusher = spawn(push, db);
    for (int turn = 0; turn < round % 8; turn++) sched_yield();
    hkv_wait_free(wait);
    free(byte);
    OK(join(pusher));
    CHECK(drain(db) == 1);
  }
}

static sem_t progress;

static void dawdle(void *has_returned) {
  sem_post(&progress);
  usleep(50000);
  atomic_store((atomic_bool *)has_returned, true);
}

TEST(freeing_waits_for_a_running_callback) {
  hkv_wait *wait;
  atomic_bool has_returned = false;
  sem_init(&progress, 0, 0);
  OK(hkv_blpop_start(db, WORDS("q"), HKV_FOREVER, &wait));
  OK(hkv_wait_on_ready(wait, dawdle, &has_returned));
  pthread_t pusher = spawn(push, db);
  sem_wait(&progress);
  hkv_wait_free(wait);
  CHECK(has_returned);
  OK(join(pusher));
}

static hkv_db *durable;

static void collect_and_write(void *wait) {
  hkv_popped *popped;
  OK(hkv_wait_poll(wait, &popped, NULL));
  hkv_slice job = hkv_popped_value(popped);
  OK(hkv_rpush(durable, S("done"), &job, 1, NULL));
  hkv_popped_free(popped);
  hkv_wait_free(wait);
  sem_post(&progress);
}

TEST(a_callback_comes_after_the_disk_and_may_write) {
  sem_init(&progress, 0, 0);
  for (hkv_sync_mode mode = HKV_SYNC_ALWAYS; mode <= HKV_SYNC_NEVER; mode++) {
    hkv_db *unsynced;
    OK(hkv_db_open(path_of("data"), &(hkv_db_options){.sync_mode = mode}, &durable));
    OK(hkv_db_unsynced(durable, &unsynced));
    for (int round = 0; round < 4; round++) {
      hkv_wait *wait;
      OK(hkv_blpop_start(durable, WORDS("q"), HKV_FOREVER, &wait));
      OK(hkv_wait_on_ready(wait, collect_and_write, wait));
      OK((intptr_t)push(round % 2 ? unsynced : durable));
      sem_wait(&progress);
    }
    SAME(show_list(durable, "done"), "job job job job");
    OK(hkv_flushdb(durable));
    OK(hkv_db_close(durable));
    hkv_db_free(unsynced);
    hkv_db_free(durable);
  }
}

static void *work_until_closed(void *db) {
  intptr_t taken = 0;
  hkv_popped *popped;
  hkv_result result;
  while ((result = hkv_blpop(db, WORDS("q"), HKV_FOREVER, &popped)) == HKV_OK) {
    hkv_popped_free(popped);
    taken++;
  }
  IS(HKV_CLOSED, result);
  return (void *)taken;
}

TEST(closing_wakes_the_workers_and_keeps_every_job) {
  for (int round = 0; round < ROUNDS / 10; round++) {
    hkv_db_options options = {.sync_mode = HKV_SYNC_NEVER};
    OK(hkv_db_open(path_of("data"), &options, &durable));
    pthread_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++) workers[i] = spawn(work_until_closed, durable);
    size_t pushed = 5 * round, taken = 0;
    for (size_t i = 0; i < pushed; i++) OK((intptr_t)push(durable));
    OK(hkv_db_close(durable));
    for (int i = 0; i < WORKERS; i++) taken += join(workers[i]);
    hkv_db_free(durable);

    OK(hkv_db_open(path_of("data"), &options, &durable));
    CHECK(taken + drain(durable) == pushed);
    hkv_db_free(durable);
  }
}
