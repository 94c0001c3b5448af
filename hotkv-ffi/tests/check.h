// The test runner's interface, and helpers for the C tests.
#ifndef CHECK_H
#define CHECK_H

#include <stdio.h>
#include <stdlib.h>

#include "hotkv_ffi.h"

// Defines a test, which gets an empty database in memory.
#define TEST(name)                                                               \
  static void name(hkv_db *db);                                                  \
  __attribute__((constructor)) static void add_##name(void) { add_test(#name, name); } \
  static void name(hkv_db *db __attribute__((unused)))

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition, "false"))
#define IS(expected, call) expect(__FILE__, __LINE__, #call, expected, call)
#define OK(call) expect(__FILE__, __LINE__, #call, HKV_OK, call)
#define SAME(actual, expected) expect_text(__FILE__, __LINE__, #actual, expected, actual)

#define S hkv_str
// An array of slices and its count, from words with spaces between them.
#define WORDS(text) split_words(text, (hkv_slice[8]){{0}}), count_words(text)
#define ID(ms, seq) ((hkv_stream_id){ms, seq})

// Long enough for a loaded machine. A test that passes never waits for it.
enum { PATIENCE_MS = 60000 };

void add_test(const char *name, void (*run)(hkv_db *));
_Noreturn void fail(const char *file, int line, const char *code, const char *actual);
void expect(const char *file, int line, const char *code, hkv_result expected, hkv_result actual);
void expect_text(const char *file, int line, const char *code, const char *expected,
                 const char *actual);

size_t count_words(const char *text);
hkv_slice *split_words(const char *text, hkv_slice *words);

// A path in the test's own temporary folder.
const char *path_of(const char *name);
bool becomes_readable(int fd, int within_ms);

// These describe a result in words, and free it. The text lasts until the thread's next one.
const char *show_slice(hkv_slice slice);
const char *show_values(hkv_values *values);     // "a b"
const char *show_popped(hkv_popped *popped);     // "key: a b=2", where 2 is a score
const char *show_members(hkv_members *members);  // "a=1 b=2"
const char *show_entries(hkv_entries *entries);  // "key/1-0,name=value key/2-0"
const char *show_list(hkv_db *db, const char *key);

#endif
