// Runs every test, or those whose names contain the argument.
#define _GNU_SOURCE
#include "check.h"

#include <ftw.h>
#include <poll.h>
#include <stdarg.h>
#include <unistd.h>

static struct {
  const char *name;
  void (*run)(hkv_db *);
} tests[128];
static size_t test_count;
static const char *running;
static char folder[256];
static _Thread_local char shown[512];

void add_test(const char *name, void (*run)(hkv_db *)) {
  CHECK(test_count < sizeof tests / sizeof *tests);
  tests[test_count].name = name;
  tests[test_count++].run = run;
}

void fail(const char *file, int line, const char *code, const char *actual) {
  fprintf(stderr, "%s:%d: in %s:\n  %s\n  is: %s\n", file, line, running, code, actual);
  _exit(1);
}

void expect(const char *file, int line, const char *code, hkv_result expected, hkv_result actual) {
  if (actual != expected) fail(file, line, code, hkv_result_message(actual));
}

void expect_text(const char *file, int line, const char *code, const char *expected,
                 const char *actual) {
  if (strcmp(actual, expected) != 0) fail(file, line, code, actual);
}

size_t count_words(const char *text) {
  size_t count = 1;
  while (*text) count += *text++ == ' ';
  return count;
}

hkv_slice *split_words(const char *text, hkv_slice *words) {
  for (size_t i = 0, count = count_words(text); i < count; i++) {
    words[i] = (hkv_slice){text, strcspn(text, " ")};
    text += words[i].len + 1;
  }
  return words;
}

const char *path_of(const char *name) {
  static char path[512];
  snprintf(path, sizeof path, "%s/%s-%s", folder, running, name);
  return path;
}

bool becomes_readable(int fd, int within_ms) {
  struct pollfd watched = {.fd = fd, .events = POLLIN};
  return poll(&watched, 1, within_ms) == 1 && watched.revents == POLLIN;
}

__attribute__((format(printf, 1, 2))) static void show(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(shown + strlen(shown), sizeof shown - strlen(shown), format, arguments);
  va_end(arguments);
}

#define TEXT(slice) (int)(slice).len, (const char *)(slice).data

const char *show_slice(hkv_slice slice) {
  shown[0] = 0;
  show("%.*s", TEXT(slice));
  return shown;
}

const char *show_values(hkv_values *values) {
  shown[0] = 0;
  for (size_t i = 0; i < values->count; i++) show("%s%.*s", i ? " " : "", TEXT(values->items[i]));
  hkv_values_free(values);
  return shown;
}

const char *show_popped(hkv_popped *popped) {
  show_slice(hkv_popped_key(popped));
  show(":");
  for (size_t i = 0; i < hkv_popped_count(popped); i++) {
    show(" %.*s", TEXT(hkv_popped_value_at(popped, i)));
    if (hkv_popped_score_at(popped, i) != 0) show("=%g", hkv_popped_score_at(popped, i));
  }
  hkv_popped_free(popped);
  return shown;
}

const char *show_members(hkv_members *members) {
  shown[0] = 0;
  for (size_t i = 0; i < members->count; i++) {
    show("%s%.*s=%g", i ? " " : "", TEXT(members->items[i].value), members->items[i].score);
  }
  hkv_members_free(members);
  return shown;
}

const char *show_entries(hkv_entries *entries) {
  shown[0] = 0;
  for (size_t i = 0; i < entries->count; i++) {
    hkv_entry entry = entries->items[i];
    show("%s%.*s/%d-%d", i ? " " : "", TEXT(entry.key), (int)entry.id.ms, (int)entry.id.seq);
    for (size_t j = 0; j < entry.field_count; j++) {
      show(",%.*s=%.*s", TEXT(entry.fields[j].name), TEXT(entry.fields[j].value));
    }
  }
  hkv_entries_free(entries);
  return shown;
}

const char *show_list(hkv_db *db, const char *key) {
  hkv_values *values;
  OK(hkv_lrange(db, S(key), 0, -1, &values));
  return show_values(values);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
  (void)status, (void)type, (void)walk;
  return remove(path);
}

int main(int argc, char **argv) {
  snprintf(folder, sizeof folder, "%s/hotkv-XXXXXX", getenv("TMPDIR") ?: "/tmp");
  CHECK(mkdtemp(folder));
  size_t passed = 0;
  for (size_t i = 0; i < test_count; i++) {
    running = tests[i].name;
    if (argc > 1 && !strstr(running, argv[1])) continue;
    alarm(2 * PATIENCE_MS / 1000);
    hkv_db *db;
    OK(hkv_db_open_in_memory(&db));
    tests[i].run(db);
    hkv_db_free(db);
    passed++;
  }
  CHECK(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
  printf("%zu C tests passed\n", passed);
  return passed == 0;
}
