// Runs steps of the sweep through the C ABI, in memory or in the folder that it is given.
//
// It reads batches in RESP: an array of the templates of one step, and then an array of commands
// that follow them in turn. For each batch it prints the nanoseconds of CPU that the calls took,
// or a dash if a template has no call.
#include <fnmatch.h>
#include <hotkv_ffi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_WORDS = 10, MOST_COMMANDS = 1024, MOST_BYTES = 16 << 20, SECOND = 1000 };

typedef struct {
  // Its line in c_calls.inc.
  int call;
  size_t len;
  hkv_slice w[MOST_WORDS];
  double n[MOST_WORDS];
  hkv_stream_id id[MOST_WORDS];
} command;

static command batch[MOST_COMMANDS], *next, *end;
static char text[MOST_BYTES];
static size_t text_len;

static void require(bool holds, const char *otherwise) {
  if (holds) return;
  fprintf(stderr, "%s\n", otherwise);
  exit(1);
}

static bool read_header(char kind, size_t *number) {
  return getchar() == kind && scanf("%zu", number) == 1 && getchar() == '\r' && getchar() == '\n';
}

static hkv_stream_id parse_id(const char *word) {
  if (*word == '+' || *word == '$') return HKV_STREAM_END;
  char *rest;
  uint64_t ms = strtoull(word, &rest, 10);
  return (hkv_stream_id){ms, *rest == '-' ? strtoull(rest + 1, NULL, 10) : 0};
}

static bool read_command(command *it) {
  *it = (command){0};
  if (!read_header('*', &it->len)) return false;
  require(it->len <= MOST_WORDS, "too many words");
  for (size_t i = 0, len; i < it->len; i++) {
    char *word = text + text_len;
    require(read_header('$', &len) && (text_len += len + 2) <= MOST_BYTES, "too many bytes");
    require(fread(word, len + 2, 1, stdin) == 1, "a word is cut short");
    word[len] = '\0';
    it->w[i] = (hkv_slice){word, len};
    it->n[i] = strtod(word, NULL);
    it->id[i] = parse_id(word);
  }
  return true;
}

// 0 if there is none.
static int find_call(const char *template) {
#define CALL(pattern, ...) \
  if (fnmatch(pattern, template, 0) == 0) return __LINE__;
#include "c_calls.inc"
#undef CALL
  return 0;
}

static hkv_slice bound(hkv_slice word) {
  return (hkv_slice){(const char *)word.data + 1, word.len - 1};
}

static hkv_result or_nothing(hkv_result result) {
  return result == HKV_TIMED_OUT ? HKV_OK : result;
}

#define RANGE(kind, ...) &(hkv_range){.by = HKV_BY_##kind, __VA_ARGS__}
#define READ(from) &(hkv_stream_read){w[len - 2], HKV_FROM_##from, id[len - 1]}
#define LIMIT(most) &(hkv_xreadgroup_options){.limit = most}
#define XADD(...) \
  hkv_xadd(db, w[1], &(hkv_field){w[len - 2], w[len - 1]}, 1, &(hkv_xadd_options){__VA_ARGS__}, id)

// Makes the calls up to the end of the batch, or of the transaction, and frees what they give.
static hkv_result run(hkv_db *db, __attribute__((unused)) void *context) {
  while (next < end) {
    command *it = next++;
    size_t len = it->len, count;
    hkv_slice *w = it->w;
    double *n = it->n, score;
    hkv_stream_id *id = it->id;
    hkv_deletion deletion;
    hkv_popped *popped = NULL;
    hkv_values *values = NULL;
    hkv_members *members = NULL;
    hkv_entries *entries = NULL;
    hkv_deliveries *deliveries = NULL;
    hkv_groups *groups = NULL;
    hkv_consumers *consumers = NULL;
    hkv_result result = HKV_INTERNAL_ERROR;
    switch (it->call) {
#define CALL(pattern, ...)  \
  case __LINE__:            \
    result = (__VA_ARGS__); \
    break;
#include "c_calls.inc"
    }
    // No call here starts a wait, so this is EXEC.
    if (result == HKV_PENDING) break;
    if (result != HKV_OK) return result;
    if (popped) hkv_popped_free(popped);
    if (values) hkv_values_free(values);
    if (members) hkv_members_free(members);
    if (entries) hkv_entries_free(entries);
    if (deliveries) hkv_deliveries_free(deliveries);
    if (groups) hkv_groups_free(groups);
    if (consumers) hkv_consumers_free(consumers);
  }
  return HKV_OK;
}

static long long cpu_nanos(void) {
  struct timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void require_ok(hkv_result result) { require(result == HKV_OK, hkv_result_message(result)); }

int main(int argc, char **argv) {
  hkv_db *opened, *db;
  hkv_db_options options = {.sync_mode = HKV_SYNC_EVERY_SECOND};
  require_ok(argc > 1 ? hkv_db_open(argv[1], &options, &opened) : hkv_db_open_in_memory(&opened));
  require_ok(hkv_db_unsynced(opened, &db));
  for (command step; read_command(&step); text_len = 0, fflush(stdout)) {
    int calls[MOST_WORDS];
    bool has_calls = true;
    for (size_t i = 0; i < step.len; i++) has_calls &= (calls[i] = find_call(step.w[i].data)) > 0;
    size_t count;
    require(read_header('*', &count) && count <= MOST_COMMANDS, "too many commands");
    for (size_t i = 0; i < count; i++) {
      require(read_command(&batch[i]), "a command is missing");
      batch[i].call = calls[i % step.len];
    }
    if (!has_calls) {
      puts("-");
      continue;
    }
    next = batch, end = batch + count;
    long long start = cpu_nanos();
    require_ok(run(db, NULL));
    printf("%lld\n", cpu_nanos() - start);
  }
  hkv_db_free(db);
  hkv_db_free(opened);
}
