// A durable consumer group: a worker is killed in the middle of a job, and another finishes it.
#define _GNU_SOURCE
#include <ftw.h>
#include <hotkv_ffi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { JOBS = 3 };
static const char *const IMAGES[JOBS] = {"img-881", "img-882", "img-883"};

static void must(hkv_result result) {
  if (result == HKV_OK) return;
  fprintf(stderr, "hotkv: %s\n", hkv_result_message(result));
  exit(1);
}

// Takes one job: first any that has been pending for 50 ms, and otherwise a new one.
static hkv_entries *take_job(hkv_db *db, const char *consumer) {
  hkv_stream_read stream = {.key = hkv_str("jobs"), .from = HKV_FROM_NEW};
  hkv_xreadgroup_options options = {.limit = 1, .claim = true, .min_idle_ms = 50};
  hkv_entries *taken;
  must(hkv_xreadgroup(db, hkv_str("workers"), hkv_str(consumer), &stream, 1, &options, 30000,
                      &taken));
  return taken;
}

static void queue_jobs_and_crash(const char *folder) {
  hkv_db *db;
  must(hkv_db_open(folder, NULL, &db));
  must(hkv_xgroup_create(db, hkv_str("jobs"), hkv_str("workers"), HKV_STREAM_START));
  for (int i = 0; i < JOBS; i++) {
    hkv_field field = {hkv_str("resize"), hkv_str(IMAGES[i])};
    must(hkv_xadd(db, hkv_str("jobs"), &field, 1, NULL, NULL));
  }
  take_job(db, "first");
  raise(SIGKILL);
}

// Returns how many jobs had been delivered before.
static int finish_jobs(hkv_db *db) {
  int retried = 0;
  for (int i = 0; i < JOBS; i++) {
    hkv_entries *taken = take_job(db, "second");
    const hkv_entry *job = &taken->items[0];
    hkv_slice image = job->fields[0].value;
    printf("resized %.*s%s\n", (int)image.len, (const char *)image.data,
           job->deliveries > 0 ? ", on the second try" : "");
    retried += job->deliveries > 0;
    must(hkv_xackdel(db, job->key, hkv_str("workers"), &job->id, 1, HKV_ACKED, NULL));
    hkv_entries_free(taken);
  }
  return retried;
}

static int remove_file(const char *path, const struct stat *status, int type, struct FTW *walk) {
  (void)status, (void)type, (void)walk;
  return remove(path);
}

int main(void) {
  char folder[] = "/tmp/hotkv-example-XXXXXX";
  if (!mkdtemp(folder)) return 1;
  // A database does not survive fork(), so each process opens its own, one after the other.
  pid_t child = fork();
  if (child == 0) queue_jobs_and_crash(folder);
  int status;
  if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFSIGNALED(status)) return 1;

  hkv_db *db;
  must(hkv_db_open(folder, NULL, &db));
  int retried = finish_jobs(db);
  size_t left;
  must(hkv_xlen(db, hkv_str("jobs"), &left));
  must(hkv_db_close(db));
  hkv_db_free(db);
  nftw(folder, remove_file, 8, FTW_DEPTH | FTW_PHYS);
  return retried == 1 && left == 0 ? 0 : 1;
}
