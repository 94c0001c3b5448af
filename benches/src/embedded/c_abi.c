// The `queue` and `ranked` workloads of workloads.rs, with the same data, through the C ABI.
// For each number that it reads, it does that many jobs and then prints a newline.
#include <hotkv_ffi.h>
#include <stdio.h>
#include <stdlib.h>

enum { BACKLOG = 1000, RANKED_MEMBERS = 20000, PATIENCE_MS = 5000 };

static const char JOB[] =
    "{\"id\":\"job-0000881\",\"task\":\"resize\",\"image\":\"a/881.png\",\"try\":1}";

static hkv_db *db;

static void require(bool holds) {
  if (holds) return;
  fprintf(stderr, "a job failed or came back changed: %s\n", hkv_last_error());
  exit(1);
}

static void push(void) {
  hkv_slice job = hkv_str(JOB);
  require(hkv_rpush(db, hkv_str("jobs"), &job, 1, NULL) == HKV_OK);
}

static void pop(void) {
  hkv_slice key = hkv_str("jobs");
  hkv_popped *popped;
  require(hkv_blpop(db, &key, 1, PATIENCE_MS, &popped) == HKV_OK);
  hkv_slice job = hkv_popped_value(popped);
  require(job.len == strlen(JOB) && memcmp(job.data, JOB, strlen(JOB)) == 0);
  hkv_popped_free(popped);
}

static void add(void) {
  static uint64_t issued, random = 881;
  issued++;
  random = random * 6364136223846793005u + 1;
  uint64_t score = 1000000000 + issued + ((random >> 32) * 2 * RANKED_MEMBERS >> 32);
  const uint64_t nibbles = 0x0f0f0f0f0f0f0f0f, letters = 0x6161616161616161;
  uint64_t name[] = {(issued & nibbles) + letters, (issued >> 4 & nibbles) + letters};
  hkv_member member = {(double)score, {name, sizeof name}};
  require(hkv_zadd(db, hkv_str("ranked"), &member, 1, NULL) == HKV_OK);
}

static void pop_lowest(void) {
  hkv_slice key = hkv_str("ranked");
  hkv_popped *popped;
  require(hkv_bzpopmin(db, &key, 1, PATIENCE_MS, &popped) == HKV_OK);
  require(hkv_popped_value(popped).len == 16);
  hkv_popped_free(popped);
}

int main(int argc, char **argv) {
  bool is_ranked = argc > 1 && strcmp(argv[1], "ranked") == 0;
  require(hkv_db_open_in_memory(&db) == HKV_OK);
  for (int i = 0; i < (is_ranked ? RANKED_MEMBERS : BACKLOG); i++) is_ranked ? add() : push();
  for (size_t jobs; scanf("%zu", &jobs) == 1; puts(""), fflush(stdout)) {
    if (is_ranked) {
      while (jobs--) add(), pop_lowest();
    } else {
      while (jobs--) push(), pop();
    }
  }
  hkv_db_free(db);
}
