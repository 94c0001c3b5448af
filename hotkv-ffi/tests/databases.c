// Keys, transactions, and databases on disk.
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>

#include "check.h"

static hkv_popped *popped;
static hkv_values *values;
static hkv_wait *wait;
static size_t n;

TEST(keys_are_found_renamed_and_deleted) {
  OK(hkv_rpush(db, S("old"), WORDS("x"), NULL));
  OK(hkv_zincrby(db, S("z"), 1, S("m"), NULL));
  OK(hkv_rename(db, S("old"), S("new")));
  IS(HKV_NOT_FOUND, hkv_rename(db, S("old"), S("new")));
  hkv_slice type;
  OK(hkv_type(db, S("z"), &type));
  SAME(show_slice(type), "zset");
  IS(HKV_NOT_FOUND, hkv_type(db, S("old"), &type));
  OK(hkv_keys(db, S("n*"), &values));
  SAME(show_values(values), "new");

  size_t seen = 0;
  uint64_t cursor = 0;
  do {
    OK(hkv_scan(db, S("?"), 1, &cursor, &values));
    seen += strcmp(show_values(values), "z") == 0;
  } while (cursor != 0);
  CHECK(seen == 1);

  OK(hkv_exists(db, WORDS("old new z"), &n));
  CHECK(n == 2);
  OK(hkv_del(db, WORDS("old new"), &n));
  CHECK(n == 1);
  OK(hkv_dbsize(db, &n));
  CHECK(n == 1);
}

TEST(keys_expire) {
  uint64_t left;
  IS(HKV_NOT_FOUND, hkv_pexpire(db, S("q"), 1));
  OK(hkv_rpush(db, S("q"), WORDS("x"), NULL));
  OK(hkv_pexpire(db, S("q"), 2 * PATIENCE_MS));
  OK(hkv_pttl(db, S("q"), &left));
  CHECK(PATIENCE_MS < left && left <= 2 * PATIENCE_MS);
  OK(hkv_persist(db, S("q")));
  IS(HKV_NOT_FOUND, hkv_persist(db, S("q")));
  OK(hkv_pttl(db, S("q"), &left));
  CHECK(left == UINT64_MAX);
  OK(hkv_pexpire(db, S("q"), 0));
  IS(HKV_NOT_FOUND, hkv_pttl(db, S("q"), &left));
}

static hkv_result push_two_and_give_up(hkv_db *tx, void *db) {
  IS(HKV_TIMED_OUT, hkv_blpop(tx, WORDS("q"), HKV_FOREVER, &popped));
  OK(hkv_rpush(tx, S("q"), WORDS("second"), NULL));
  CHECK(!hkv_wait_is_ready(wait));
  OK(hkv_lpush(tx, S("q"), WORDS("first"), NULL));

  IS(HKV_UNDECLARED_KEY, hkv_llen(tx, S("other"), &n));
  IS(HKV_UNDECLARED_KEY, hkv_blpop(tx, WORDS("q other"), HKV_FOREVER, &popped));
  IS(HKV_INSIDE_TRANSACTION, hkv_llen(db, S("q"), &n));
  IS(HKV_INSIDE_TRANSACTION, hkv_atomically(tx, WORDS("q"), push_two_and_give_up, db));
  IS(HKV_INSIDE_TRANSACTION, hkv_db_close(db));
  IS(HKV_INSIDE_TRANSACTION, hkv_db_close(tx));
  IS(HKV_INSIDE_TRANSACTION, hkv_sync(tx));
  hkv_db_free(tx);
  return (hkv_result)77;
}

TEST(a_transaction_is_one_step_and_does_not_roll_back) {
  OK(hkv_blpop_start(db, WORDS("q"), HKV_FOREVER, &wait));
  IS((hkv_result)77, hkv_atomically(db, WORDS("q"), push_two_and_give_up, db));
  OK(hkv_wait_poll(wait, &popped, NULL));
  SAME(show_popped(popped), "q: first");
  SAME(show_list(db, "q"), "second");
  hkv_wait_free(wait);
}

static hkv_result free_the_wait_and_count_keys(hkv_db *tx, void *size) {
  hkv_wait_free(wait);
  return hkv_dbsize(tx, size);
}

TEST(a_wait_freed_in_a_transaction_puts_its_job_back_afterwards) {
  OK(hkv_blpop_start(db, WORDS("q"), HKV_FOREVER, &wait));
  OK(hkv_rpush(db, S("q"), WORDS("job"), NULL));
  n = 9;
  OK(hkv_atomically_any(db, free_the_wait_and_count_keys, &n));
  CHECK(n == 0);
  SAME(show_list(db, "q"), "job");
}

TEST(data_outlives_the_database_in_every_mode) {
  const char *expected[] = {"job", "job job", "job job job"};
  for (hkv_sync_mode mode = HKV_SYNC_ALWAYS; mode <= HKV_SYNC_NEVER; mode++) {
    hkv_db *durable, *other;
    OK(hkv_db_open(path_of("data"), &(hkv_db_options){mode, .databases = 2}, &durable));
    IS(HKV_FOLDER_IN_USE, hkv_db_open(path_of("data"), NULL, &other));
    CHECK(strstr(hkv_last_error(), path_of("data")));
    IS(HKV_INVALID_ARGUMENT, hkv_db_select(durable, 2, &other));
    OK(hkv_db_select(durable, 1, &other));
    OK(hkv_rpush(other, S("q"), WORDS("job"), NULL));
    OK(hkv_waitaof(durable, HKV_FOREVER));
    OK(hkv_db_compact(durable));
    SAME(show_list(durable, "q"), "");
    hkv_db_free(durable);
    SAME(show_list(other, "q"), expected[mode]);
    hkv_db_free(other);
  }
}

TEST(an_unsynced_handle_waits_for_the_disk_when_asked) {
  hkv_db *durable, *unsynced;
  OK(hkv_db_open(path_of("data"), NULL, &durable));
  OK(hkv_db_unsynced(durable, &unsynced));
  OK(hkv_rpush(unsynced, S("q"), WORDS("a"), NULL));
  OK(hkv_sync(unsynced));
  OK(hkv_waitaof(unsynced, HKV_NO_WAIT));
  for (int round = 0; round < 2; round++) {
    OK(hkv_rpush(unsynced, S("q"), WORDS("b"), NULL));
    OK(round ? hkv_sync_start(unsynced, &wait) : hkv_waitaof_start(unsynced, HKV_FOREVER, &wait));
    int fd;
    OK(hkv_wait_fd(wait, &fd));
    CHECK(becomes_readable(fd, PATIENCE_MS));
    OK(hkv_wait_poll(wait, NULL, NULL));
    OK(hkv_waitaof(unsynced, HKV_NO_WAIT));
    hkv_wait_free(wait);
  }
  hkv_db_free(durable);
  hkv_db_free(unsynced);
}

TEST(a_backup_opens_unless_it_is_damaged) {
  IS(HKV_NOT_DURABLE, hkv_waitaof(db, HKV_FOREVER));
  IS(HKV_NOT_DURABLE, hkv_db_compact(db));
  OK(hkv_rpush(db, S("q"), WORDS("job"), NULL));
  OK(hkv_db_backup(db, path_of("copy")));
  hkv_db *copy;
  OK(hkv_db_open(path_of("copy"), NULL, &copy));
  SAME(show_list(copy, "q"), "job");
  hkv_db_free(copy);

  glob_t found;
  CHECK(glob(path_of("copy/*snapshot*"), 0, NULL, &found) == 0);
  FILE *file = fopen(found.gl_pathv[0], "r+");
  CHECK(fseek(file, -12, SEEK_END) == 0 && fputs("scribble", file) >= 0 && fclose(file) == 0);
  IS(HKV_FOLDER_DAMAGED, hkv_db_open(path_of("copy"), NULL, &copy));
  IS(HKV_STORAGE_ERROR, hkv_db_open(found.gl_pathv[0], NULL, &copy));
  globfree(&found);
}

TEST(a_failed_log_refuses_writes) {
  hkv_db *durable;
  OK(hkv_db_open(path_of("data"), NULL, &durable));
  struct rlimit usual;
  CHECK(getrlimit(RLIMIT_FSIZE, &usual) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
  CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, usual.rlim_max}) == 0);
  hkv_result result = hkv_rpush(durable, S("q"), WORDS("job"), NULL);
  CHECK(setrlimit(RLIMIT_FSIZE, &usual) == 0);
  IS(HKV_OUTCOME_UNKNOWN, result);
  IS(HKV_LOG_FAILED, hkv_rpush(durable, S("q"), WORDS("job"), NULL));
  hkv_db_free(durable);
}
