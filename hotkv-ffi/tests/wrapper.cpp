// The C++ wrapper.
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "hotkv_ffi.hpp"

using namespace std::chrono_literals;
using std::chrono::steady_clock;

#define CHECK(...) \
  ((__VA_ARGS__) ? void() : (std::printf("line %d: %s\n", __LINE__, #__VA_ARGS__), std::exit(1)))

static hkv_result code_thrown(auto action) {
  try {
    action();
  } catch (const hkv::Error &error) {
    CHECK(*error.what());
    return error.code();
  }
  return HKV_OK;
}

static void no_duration_becomes_forever(const hkv::Db &db) {
  using Seconds = std::chrono::duration<double>;
  const auto ms = [](hkv::Timeout time) { return time.ms(); };
  CHECK(ms(hkv::forever) == HKV_FOREVER && ms(5s) == 5000 && ms(1001us) == 2);
  CHECK(ms(1ns) == 1 && ms(Seconds(1e-300)) == 1);
  for (const hkv::Timeout none : std::initializer_list<hkv::Timeout>{
           0s, -1ns, std::chrono::hours::min(), Seconds(std::nan("")), steady_clock::now(),
           steady_clock::time_point::min()}) {
    CHECK(none.ms() == HKV_NO_WAIT && !db.blpop("q", none));
  }
  for (const hkv::Timeout ages : std::initializer_list<hkv::Timeout>{
           std::chrono::hours::max(), Seconds(INFINITY), steady_clock::time_point::max()}) {
    CHECK(ages.ms() > 1'000'000'000'000 && !db.blpop_start("q", ages).is_ready());
  }
  const auto deadline = steady_clock::now() + 20ms;
  CHECK(!db.blpop("q", deadline) && steady_clock::now() >= deadline);
}

static void lists(const hkv::Db &db) {
  const std::string binary("c\0c", 3);
  CHECK(db.rpush("q", {"b", binary}) == 2 && db.lpush("q", "a") == 3);
  CHECK(db.rpush("q", std::vector<std::string>{"d", "e", "f", "g", "h", "i"}) == 9);
  CHECK(hkv::view(db.lrange("q")[2]) == binary && db.lrange("none").size() == 0);
  CHECK(db.lpop("q")->value() == "a" && db.rpop("q")->value() == "i" && !db.lpop("none"));
  CHECK(db.blpop({"none", "q"}, 1s)->key() == "q" && db.brpop("q", 1s)->value() == "h");
  CHECK(db.blmpop("q", HKV_LEFT, 2, 1s)->value(1) == "d");
  CHECK(db.blmove("q", "busy", HKV_LEFT, HKV_RIGHT, 1s)->value() == "e");
  CHECK(db.lrem("busy", 1, "e") == 1 && db.llen("q") == 2);
  CHECK(db.brpop_start("q", 1s).get()->value() == "g");
  CHECK(db.blmove_start("q", "busy", HKV_LEFT, HKV_RIGHT, 1s).get()->value() == "f");
  CHECK(db.blmpop_start({"q", "busy"}, HKV_LEFT, 9, 1s).get()->size() == 1);
  CHECK(db.exists({"q", "busy"}) == 0);

  auto moving = db.blmoveany_start({"high", "low"}, "busy", HKV_LEFT, HKV_RIGHT, hkv::forever);
  db.rpush("low", {"a", "b"});
  CHECK(moving.get()->key() == "low");
  CHECK(db.blmoveany({"high", "low"}, "busy", HKV_LEFT, HKV_RIGHT, 1s)->value() == "b");
}

static void sorted_sets(const hkv::Db &db) {
  for (char name = 'a'; name <= 'h'; name++) CHECK(db.zadd("z", name - 'a', std::string(1, name)));
  CHECK(db.zscore("z", "b") == 1 && !db.zscore("z", "none") && db.zrange("z")[7].score == 7);
  CHECK(db.bzpopmin("z", 1s)->value() == "a" && db.bzpopmin_start("z", 1s).get()->score() == 1);
  CHECK(db.bzpopmax("z", 1s)->value() == "h" && db.bzpopmax_start("z", 1s).get()->score() == 6);
  CHECK(db.bzmpop("z", HKV_MAX, 1, 1s)->value() == "f");
  CHECK(db.bzmpop_start("z", HKV_MIN, 1, 1s).get()->value() == "c");
  CHECK(db.zrem("z", "d") == 1 && db.zcard("z") == 1);
  CHECK(code_thrown([&] { db.llen("z"); }) == HKV_WRONG_TYPE && db.del("z") == 1);
}

static void delayed_jobs(const hkv::Db &db) {
  db.zadd("z", 0, "job");
  CHECK(db.bzpopdue("z", 1, 1ns, 1s)->score() > 0 && db.zcard("z") == 1);
  CHECK(db.bzpopdue("z", 1, -1s, hkv::forever) && db.zcard("z") == 1);
  CHECK(db.bzpopdue_start("z", 1, std::nullopt, hkv::forever).get()->value() == "job");
  CHECK(db.zcard("z") == 0);
}

static void streams(const hkv::Db &db) {
  db.xgroup_create("s", "g", HKV_STREAM_END);
  auto reader = db.xread_start({hkv::from_new("s")}, 0, hkv::forever);
  auto worker = db.xreadgroup_start("g", "ann", {hkv::from_new("s")}, {}, hkv::forever);
  const hkv_stream_id id = db.xadd("s", {{"task", "resize"}, {"image", "881"}}).value();
  const hkv::Entries entries = reader.get().value();
  CHECK(hkv::field(entries[0], "image") == "881" && !hkv::field(entries[0], "none"));
  CHECK(worker.get()->size() == 1 && db.xnack("s", "g", {id}) == 1 && db.xack("s", "g", {id}) == 1);
  CHECK(db.xlen("s") == 1 && !db.xread({hkv::from_id("s", id)}, 0, 0s));
  CHECK(!db.xreadgroup("g", "ann", {hkv::from_new("s")}, {}, 0s));
}

static void a_stop_request_takes_nothing(const hkv::Db &db) {
  std::jthread worker([&](std::stop_token stop) { CHECK(!db.blpop("q", hkv::forever, stop)); });
  std::this_thread::sleep_for(20ms);
  const std::stop_token stop = worker.get_stop_token();
  worker = {};
  db.rpush("q", "job");
  CHECK(!db.blpop("q", hkv::forever, stop) && db.llen("q") == 1);
  const std::stop_source unused;
  CHECK(db.blpop("q", hkv::forever, unused.get_token())->value() == "job");
}

static void waits_own_their_callbacks(const hkv::Db &db) {
  auto replaced = db.blpop_start("q", hkv::forever);
  replaced.on_ready([] { CHECK(false); });
  replaced = db.blpop_start("q", hkv::forever);
  CHECK(replaced.fd() >= 0 && replaced.cancel() && replaced.is_ready() && !replaced.get());

  std::optional wait = db.blpop_start("q", hkv::forever);
  std::string seen;
  wait->on_ready([&, suffix = std::string(100, '!')] {
    seen = wait->get()->value();
    wait.reset();
    seen += suffix.back();
  });
  db.rpush("q", "job");
  CHECK(seen == "job!");
}

static void a_transaction_rethrows(const hkv::Db &db) {
  const auto body = [](const hkv::Db &tx) {
    tx.rpush("q", "kept");
    tx.rpush("undeclared", "refused");
  };
  CHECK(code_thrown([&] { db.atomically("q", body); }) == HKV_UNDECLARED_KEY);
  CHECK(db.llen("q") == 1);
}

static void durable(const hkv::Db &) {
  std::string folder = std::filesystem::temp_directory_path() / "hotkv-XXXXXX";
  CHECK(mkdtemp(folder.data()));
  const hkv::Db db = hkv::Db::open(folder), unsynced = db.unsynced();
  CHECK(code_thrown([&] { hkv::Db::open(folder); }) == HKV_FOLDER_IN_USE);
  unsynced.rpush("q", "job");
  unsynced.sync();
  CHECK(unsynced.waitaof(0s) && unsynced.sync_start().get());
  db.close();
  CHECK(code_thrown([&] { db.blpop("q", hkv::forever); }) == HKV_CLOSED);
  CHECK(hkv::Db::open(folder).llen("q") == 1);
  std::filesystem::remove_all(folder);
}

int main() {
  const auto tests = {no_duration_becomes_forever, lists, sorted_sets, streams, durable,
                      delayed_jobs, a_stop_request_takes_nothing, waits_own_their_callbacks,
                      a_transaction_rethrows};
  for (const auto test : tests) test(hkv::Db::in_memory());
  std::printf("%zu C++ tests passed\n", tests.size());
}
