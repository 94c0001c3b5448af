// A pool of threads that sleep until there is a job, and stop when the database closes.
#include <hotkv_ffi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { WORKERS = 4, JOBS = 1000 };

static void must(hkv_result result) {
  if (result == HKV_OK) return;
  fprintf(stderr, "hotkv: %s\n", hkv_result_message(result));
  exit(1);
}

static void *square_numbers(void *db) {
  hkv_slice jobs = hkv_str("jobs");
  hkv_popped *job;
  hkv_result result;
  while ((result = hkv_blpop(db, &jobs, 1, HKV_FOREVER, &job)) == HKV_OK) {
    int number;
    memcpy(&number, hkv_popped_value(job).data, sizeof number);
    hkv_popped_free(job);
    int square = number * number;
    must(hkv_rpush(db, hkv_str("results"), &(hkv_slice){&square, sizeof square}, 1, NULL));
  }
  if (result != HKV_CLOSED) must(result);
  return NULL;
}

int main(void) {
  hkv_db *db;
  must(hkv_db_open_in_memory(&db));
  pthread_t workers[WORKERS];
  for (int i = 0; i < WORKERS; i++) {
    if (pthread_create(&workers[i], NULL, square_numbers, db) != 0) return 1;
  }

  for (int number = 1; number <= JOBS; number++) {
    must(hkv_rpush(db, hkv_str("jobs"), &(hkv_slice){&number, sizeof number}, 1, NULL));
  }
  int sum = 0;
  for (int i = 0; i < JOBS; i++) {
    hkv_slice results = hkv_str("results");
    hkv_popped *result;
    must(hkv_blpop(db, &results, 1, 30000, &result));
    int square;
    memcpy(&square, hkv_popped_value(result).data, sizeof square);
    hkv_popped_free(result);
    sum += square;
  }

  // Closing wakes the workers. The handle is freed once none of them uses it.
  must(hkv_db_close(db));
  for (int i = 0; i < WORKERS; i++) pthread_join(workers[i], NULL);
  hkv_db_free(db);
  printf("the first %d squares add up to %d\n", JOBS, sum);
  return sum == JOBS * (JOBS + 1) * (2 * JOBS + 1) / 6 ? 0 : 1;
}
