// Workers that keep each job in a second list until it is done, and stop through a stop_token.
#include <hotkv_ffi.hpp>
#include <iostream>
#include <thread>

using namespace std::chrono_literals;

static void work(std::stop_token stop, const hkv::Db &db) {
  while (const auto job = db.blmove("jobs", "jobs:busy", HKV_LEFT, HKV_RIGHT, hkv::forever, stop)) {
    const std::string result = "resized " + std::string(job->value());
    // One step, so that no job is both finished and still in hand.
    db.atomically({"jobs:busy", "results"}, [&](const hkv::Db &tx) {
      tx.lrem("jobs:busy", 1, job->value());
      tx.rpush("results", result);
    });
  }
}

int main() {
  const hkv::Db db = hkv::Db::in_memory();
  // Their destructors request the stop, which ends their waits.
  std::vector<std::jthread> workers;
  for (int i = 0; i < 3; i++) workers.emplace_back(work, std::cref(db));

  const size_t jobs = db.rpush("jobs", {"img-881", "img-882", "img-883", "img-884"});
  for (size_t i = 0; i < jobs; i++) {
    const auto result = db.blpop("results", 30s);
    if (!result) return 1;
    std::cout << result->value() << '\n';
  }
  return db.exists({"jobs", "jobs:busy", "results"}) == 0 ? 0 : 1;
}
