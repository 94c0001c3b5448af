// One thread serves two queues from a poll() loop, where sockets and timers could join them.
#include <hotkv_ffi.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { QUEUES = 2, JOBS_EACH = 3 };
static const char *const QUEUE_NAMES[QUEUES] = {"emails", "thumbnails"};

static void must(hkv_result result) {
  if (result == HKV_OK) return;
  fprintf(stderr, "hotkv: %s\n", hkv_result_message(result));
  exit(1);
}

static void *produce(void *db) {
  for (int i = 0; i < QUEUES * JOBS_EACH; i++) {
    usleep(5000);
    char text[16];
    hkv_slice job = {text, (size_t)snprintf(text, sizeof text, "job-%d", i)};
    must(hkv_rpush(db, hkv_str(QUEUE_NAMES[i % QUEUES]), &job, 1, NULL));
  }
  return NULL;
}

static hkv_wait *watch(hkv_db *db, const char *queue, struct pollfd *slot) {
  hkv_slice key = hkv_str(queue);
  hkv_wait *wait;
  must(hkv_blpop_start(db, &key, 1, HKV_FOREVER, &wait));
  must(hkv_wait_fd(wait, &slot->fd));
  slot->events = POLLIN;
  return wait;
}

int main(void) {
  hkv_db *db;
  must(hkv_db_open_in_memory(&db));
  struct pollfd slots[QUEUES];
  hkv_wait *waits[QUEUES];
  for (int i = 0; i < QUEUES; i++) waits[i] = watch(db, QUEUE_NAMES[i], &slots[i]);
  pthread_t producer;
  if (pthread_create(&producer, NULL, produce, db) != 0) return 1;

  int done[QUEUES] = {0};
  while (done[0] + done[1] < QUEUES * JOBS_EACH) {
    if (poll(slots, QUEUES, 30000) <= 0) return 1;
    for (int i = 0; i < QUEUES; i++) {
      if (!(slots[i].revents & POLLIN)) continue;
      hkv_popped *job;
      must(hkv_wait_poll(waits[i], &job, NULL));
      hkv_slice text = hkv_popped_value(job);
      printf("%s: %.*s\n", QUEUE_NAMES[i], (int)text.len, (const char *)text.data);
      hkv_popped_free(job);
      done[i]++;
      hkv_wait_free(waits[i]);
      waits[i] = watch(db, QUEUE_NAMES[i], &slots[i]);
    }
  }

  // Had a job come for one of these, freeing would put it back.
  for (int i = 0; i < QUEUES; i++) hkv_wait_free(waits[i]);
  pthread_join(producer, NULL);
  hkv_db_free(db);
  return done[0] == JOBS_EACH && done[1] == JOBS_EACH ? 0 : 1;
}
