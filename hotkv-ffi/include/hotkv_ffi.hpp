// hotkv for C++20: a thin layer over hotkv_ffi.h, which documents each operation.
//
// Errors are thrown as hkv::Error. A result that is absent, timed out or stopped is std::nullopt.
// For an operation that has no method here, pass Db::get() to the C function, through hkv::check.

#ifndef HOTKV_FFI_HPP
#define HOTKV_FFI_HPP

#include <algorithm>
#include <chrono>
#include <cmath>
#include <exception>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "hotkv_ffi.h"

namespace hkv {

class Error : public std::runtime_error {
 public:
  explicit Error(hkv_result code) : std::runtime_error(hkv_last_error()), code_(code) {}
  hkv_result code() const noexcept { return code_; }

 private:
  hkv_result code_;
};

// Throws an error, and otherwise says whether the result is HKV_OK.
inline bool check(hkv_result result) {
  if (result >= HKV_NULL_POINTER) throw Error(result);
  return result == HKV_OK;
}

inline hkv_slice slice(std::string_view text) noexcept { return {text.data(), text.size()}; }

inline std::string_view view(hkv_slice slice) noexcept {
  return {static_cast<const char *>(slice.data), slice.len};
}

// A duration, a time point or hkv::forever. It is rounded up to a millisecond, and one that is
// zero, negative or past does not wait at all.
class Timeout {
 public:
  template <class Rep, class Period>
  Timeout(std::chrono::duration<Rep, Period> duration) {
    // In floating point, where no duration overflows.
    const double ms = std::ceil(std::chrono::duration<double, std::milli>(duration).count());
    ms_ = ms > 0 ? static_cast<uint64_t>(std::min(ms, 1e18)) : HKV_NO_WAIT;
  }

  template <class Clock, class Duration>
  Timeout(std::chrono::time_point<Clock, Duration> deadline)
      : Timeout(Exact(deadline.time_since_epoch()) - Exact(Clock::now().time_since_epoch())) {}

  static constexpr Timeout forever() noexcept { return Timeout(); }
  constexpr uint64_t ms() const noexcept { return ms_; }

 private:
  using Exact = std::chrono::duration<long double, std::nano>;
  constexpr Timeout() = default;
  uint64_t ms_ = HKV_FOREVER;
};

inline constexpr Timeout forever = Timeout::forever();

// An argument that is one string, several in braces, or a container of them. It borrows them.
class Strings {
 public:
  template <std::convertible_to<std::string_view> Text>
  Strings(const Text &text) : one_(slice(text)) {}

  Strings(std::initializer_list<std::string_view> texts) { gather(texts); }

  // A range that makes strings as it goes would leave nothing to borrow.
  template <std::ranges::forward_range Range, class Text = std::ranges::range_reference_t<Range>>
    requires std::convertible_to<Text, std::string_view> &&
             (std::is_lvalue_reference_v<Text> || std::same_as<Text, std::string_view>)
  Strings(const Range &texts) {
    gather(texts);
  }

  const hkv_slice *data() const noexcept { return one_ ? &*one_ : many_.data(); }
  size_t size() const noexcept { return one_ ? 1 : many_.size(); }

 private:
  void gather(const auto &texts) {
    for (std::string_view text : texts) many_.push_back(slice(text));
  }

  std::optional<hkv_slice> one_;
  std::vector<hkv_slice> many_;
};

namespace detail {

template <auto free>
struct Free {
  void operator()(auto *object) const noexcept { free(object); }
};

template <class T, auto free>
using Owned = std::unique_ptr<T, Free<free>>;

// Calls a C function whose last argument is its output, and returns that.
template <class T>
std::optional<T> find(auto function, auto... arguments) {
  T output{};
  return check(function(arguments..., &output)) ? std::optional(output) : std::nullopt;
}

template <class T>
T get(auto function, auto... arguments) {
  return find<T>(function, arguments...).value();
}

// Like find, for an output that an Owner must free.
template <class Owner>
std::optional<Owner> take(auto function, auto... arguments) {
  const auto raw = find<typename Owner::Raw *>(function, arguments...);
  return raw ? std::optional<Owner>(std::in_place, *raw) : std::nullopt;
}

}  // namespace detail

// What a pop or a move took. Its views last as long as it does.
class Popped {
 public:
  using Raw = hkv_popped;
  explicit Popped(Raw *raw) noexcept : raw_(raw) {}
  std::string_view key() const noexcept { return view(hkv_popped_key(raw_.get())); }
  size_t size() const noexcept { return hkv_popped_count(raw_.get()); }
  double score(size_t index = 0) const noexcept { return hkv_popped_score_at(raw_.get(), index); }

  std::string_view value(size_t index = 0) const noexcept {
    return view(hkv_popped_value_at(raw_.get(), index));
  }

 private:
  detail::Owned<Raw, hkv_popped_free> raw_;
};

// Owns an array that the C API gave, and is a range of its items.
template <class Listing, auto free>
class Array {
 public:
  using Raw = Listing;
  explicit Array(Raw *raw) noexcept : raw_(raw) {}
  size_t size() const noexcept { return raw_ ? raw_->count : 0; }
  auto begin() const noexcept { return raw_ ? raw_->items : nullptr; }
  auto end() const noexcept { return begin() + size(); }
  const auto &operator[](size_t index) const noexcept { return begin()[index]; }

 private:
  detail::Owned<Raw, free> raw_;
};

using Values = Array<hkv_values, hkv_values_free>;
using Members = Array<hkv_members, hkv_members_free>;
using Entries = Array<hkv_entries, hkv_entries_free>;

// The value of an entry's first field with this name.
inline std::optional<std::string_view> field(const hkv_entry &entry, std::string_view name) {
  for (const hkv_field &field : std::span(entry.fields, entry.field_count)) {
    if (view(field.name) == name) return view(field.value);
  }
  return std::nullopt;
}

// The result of a wait for the disk.
struct Synced {};

// A wait that holds no thread. Destroying it loses no job.
template <class T>
class Wait {
 public:
  explicit Wait(hkv_wait *raw) noexcept : raw_(raw) {}
  bool is_ready() const noexcept { return hkv_wait_is_ready(raw_.get()); }
  int fd() const { return detail::get<int>(hkv_wait_fd, raw_.get()); }

  // Returns false if it comes too late, and the wait then keeps its result.
  bool cancel() noexcept { return hkv_wait_cancel(raw_.get()) == HKV_OK; }

  // Collects the result, blocking unless is_ready(). A stop request cancels the wait.
  std::optional<T> get(std::stop_token stop = {}) {
    const std::stop_callback on_stop(std::move(stop), [this] { cancel(); });
    hkv_popped *popped = nullptr;
    hkv_entries *entries = nullptr;
    if (!check(hkv_wait_block(raw_.get(), &popped, &entries))) return std::nullopt;
    if constexpr (std::same_as<T, Popped>) return T(popped);
    else if constexpr (std::same_as<T, Entries>) return T(entries);
    else return T();
  }

  // See hkv_wait_on_ready. As with std::thread, an exception from it calls std::terminate.
  void on_ready(std::function<void()> callback) {
    const auto call = [](void *context) noexcept {
      // Moved out first, since it may destroy the wait that owns it.
      std::exchange(*static_cast<std::function<void()> *>(context), nullptr)();
    };
    auto &owned = raw_.get_deleter().callback;
    if (owned || !callback) throw std::invalid_argument("a wait takes exactly one callback");
    owned = std::make_unique<std::function<void()>>(std::move(callback));
    check(hkv_wait_on_ready(raw_.get(), call, owned.get()));
  }

 private:
  // The deleter holds the callback, so that it outlives the wait on assignment too.
  struct Free : detail::Free<hkv_wait_free> {
    std::unique_ptr<std::function<void()>> callback;
  };

  std::unique_ptr<hkv_wait, Free> raw_;
};

// A handle to a database, which many threads may use at once. Each method that waits has a
// `_start` form that returns a Wait instead.
class Db {
  using Text = std::string_view;
  using Stop = const std::stop_token &;
  using Streams = const std::vector<hkv_stream_read> &;
  using Ids = const std::vector<hkv_stream_id> &;
  using Lease = std::optional<std::chrono::duration<double, std::milli>>;

  // However short, a lease must not become the zero that means none and removes the job.
  static uint64_t lease_ms(Lease lease) {
    return lease ? Timeout(std::max(Lease::value_type(1), *lease)).ms() : 0;
  }

  template <class T>
  T call(auto function, auto... arguments) const {
    return detail::get<T>(function, get(), arguments...);
  }

  template <class T>
  std::optional<T> take(auto function, auto... arguments) const {
    return detail::take<T>(function, get(), arguments...);
  }

  template <class T>
  Wait<T> start(auto function, auto... arguments) const {
    return Wait<T>(call<hkv_wait *>(function, arguments...));
  }

  template <class T>
  std::optional<T> block(Stop stop, auto plain, auto started, auto... arguments) const {
    if (!stop.stop_possible()) return take<T>(plain, arguments...);
    if (stop.stop_requested()) return std::nullopt;
    return start<T>(started, arguments...).get(stop);
  }

 public:
  explicit Db(hkv_db *raw) noexcept : raw_(raw) {}
  static Db in_memory() { return Db(detail::get<hkv_db *>(hkv_db_open_in_memory)); }

  static Db open(const std::filesystem::path &folder, const hkv_db_options &options = {}) {
    return Db(detail::get<hkv_db *>(hkv_db_open, folder.c_str(), &options));
  }

  hkv_db *get() const noexcept { return raw_.get(); }
  Db unsynced() const { return Db(call<hkv_db *>(hkv_db_unsynced)); }
  void close() const { check(hkv_db_close(get())); }

  // Calls `body(const Db &tx)` as one isolated step. What it throws is rethrown after the step has
  // ended, and what it did until then stays done.
  void atomically(Strings keys, const std::function<void(const Db &)> &body) const {
    std::exception_ptr thrown;
    auto run = [&](hkv_db *tx) noexcept {
      try {
        body(Db(tx));
      } catch (...) {
        thrown = std::current_exception();
      }
      return HKV_OK;
    };
    const auto enter = [](hkv_db *tx, void *it) { return (*static_cast<decltype(run) *>(it))(tx); };
    check(hkv_atomically(get(), keys.data(), keys.size(), enter, &run));
    if (thrown) std::rethrow_exception(thrown);
  }

  void sync() const { check(hkv_sync(get())); }
  Wait<Synced> sync_start() const { return start<Synced>(hkv_sync_start); }
  bool waitaof(Timeout time, Stop stop = {}) const { return !!waitaof_start(time).get(stop); }
  Wait<Synced> waitaof_start(Timeout time) const {
    return start<Synced>(hkv_waitaof_start, time.ms());
  }

  size_t del(Strings keys) const { return call<size_t>(hkv_del, keys.data(), keys.size()); }
  size_t exists(Strings keys) const { return call<size_t>(hkv_exists, keys.data(), keys.size()); }

  // Lists

  size_t lpush(Text key, Strings values) const {
    return call<size_t>(hkv_lpush, slice(key), values.data(), values.size());
  }
  size_t rpush(Text key, Strings values) const {
    return call<size_t>(hkv_rpush, slice(key), values.data(), values.size());
  }
  std::optional<Popped> lpop(Text key) const { return take<Popped>(hkv_lpop, slice(key)); }
  std::optional<Popped> rpop(Text key) const { return take<Popped>(hkv_rpop, slice(key)); }
  size_t llen(Text key) const { return call<size_t>(hkv_llen, slice(key)); }
  Values lrange(Text key, int64_t start = 0, int64_t stop = -1) const {
    return *take<Values>(hkv_lrange, slice(key), start, stop);
  }
  size_t lrem(Text key, int64_t count, Text value) const {
    return call<size_t>(hkv_lrem, slice(key), count, slice(value));
  }
  std::optional<Popped> blpop(Strings keys, Timeout time, Stop stop = {}) const {
    return block<Popped>(stop, hkv_blpop, hkv_blpop_start, keys.data(), keys.size(), time.ms());
  }
  Wait<Popped> blpop_start(Strings keys, Timeout time) const {
    return start<Popped>(hkv_blpop_start, keys.data(), keys.size(), time.ms());
  }
  std::optional<Popped> brpop(Strings keys, Timeout time, Stop stop = {}) const {
    return block<Popped>(stop, hkv_brpop, hkv_brpop_start, keys.data(), keys.size(), time.ms());
  }
  Wait<Popped> brpop_start(Strings keys, Timeout time) const {
    return start<Popped>(hkv_brpop_start, keys.data(), keys.size(), time.ms());
  }
  std::optional<Popped> blmpop(Strings keys, hkv_end from, size_t most, Timeout time,
                               Stop stop = {}) const {
    return block<Popped>(stop, hkv_blmpop, hkv_blmpop_start, keys.data(), keys.size(), from, most,
                         time.ms());
  }
  Wait<Popped> blmpop_start(Strings keys, hkv_end from, size_t most, Timeout time) const {
    return start<Popped>(hkv_blmpop_start, keys.data(), keys.size(), from, most, time.ms());
  }
  std::optional<Popped> blmove(Text source, Text destination, hkv_end from, hkv_end to,
                               Timeout time, Stop stop = {}) const {
    return block<Popped>(stop, hkv_blmove, hkv_blmove_start, slice(source), slice(destination),
                         from, to, time.ms());
  }
  Wait<Popped> blmove_start(Text source, Text destination, hkv_end from, hkv_end to,
                            Timeout time) const {
    return start<Popped>(hkv_blmove_start, slice(source), slice(destination), from, to, time.ms());
  }
  std::optional<Popped> blmoveany(Strings sources, Text destination, hkv_end from, hkv_end to,
                                  Timeout time, Stop stop = {}) const {
    return block<Popped>(stop, hkv_blmoveany, hkv_blmoveany_start, sources.data(), sources.size(),
                         slice(destination), from, to, time.ms());
  }
  Wait<Popped> blmoveany_start(Strings sources, Text destination, hkv_end from, hkv_end to,
                               Timeout time) const {
    return start<Popped>(hkv_blmoveany_start, sources.data(), sources.size(), slice(destination),
                         from, to, time.ms());
  }

  // Sorted sets

  bool zadd(Text key, double score, Text value) const {
    const hkv_member member{score, slice(value)};
    return call<size_t>(hkv_zadd, slice(key), &member, 1u) > 0;
  }
  size_t zrem(Text key, Strings members) const {
    return call<size_t>(hkv_zrem, slice(key), members.data(), members.size());
  }
  size_t zcard(Text key) const { return call<size_t>(hkv_zcard, slice(key)); }
  std::optional<double> zscore(Text key, Text member) const {
    return detail::find<double>(hkv_zscore, get(), slice(key), slice(member));
  }
  Members zrange(Text key, const hkv_range &range = {}) const {
    return *take<Members>(hkv_zrange, slice(key), &range);
  }
  std::optional<Popped> bzpopmin(Strings keys, Timeout time, Stop stop = {}) const {
    return block<Popped>(stop, hkv_bzpopmin, hkv_bzpopmin_start, keys.data(), keys.size(),
                         time.ms());
  }
  Wait<Popped> bzpopmin_start(Strings keys, Timeout time) const {
    return start<Popped>(hkv_bzpopmin_start, keys.data(), keys.size(), time.ms());
  }
  std::optional<Popped> bzpopmax(Strings keys, Timeout time, Stop stop = {}) const {
    return block<Popped>(stop, hkv_bzpopmax, hkv_bzpopmax_start, keys.data(), keys.size(),
                         time.ms());
  }
  Wait<Popped> bzpopmax_start(Strings keys, Timeout time) const {
    return start<Popped>(hkv_bzpopmax_start, keys.data(), keys.size(), time.ms());
  }
  std::optional<Popped> bzmpop(Strings keys, hkv_extreme from, size_t most, Timeout time,
                               Stop stop = {}) const {
    return block<Popped>(stop, hkv_bzmpop, hkv_bzmpop_start, keys.data(), keys.size(), from, most,
                         time.ms());
  }
  Wait<Popped> bzmpop_start(Strings keys, hkv_extreme from, size_t most, Timeout time) const {
    return start<Popped>(hkv_bzmpop_start, keys.data(), keys.size(), from, most, time.ms());
  }
  std::optional<Popped> bzpopdue(Strings keys, size_t most, Lease lease, Timeout time,
                                 Stop stop = {}) const {
    return block<Popped>(stop, hkv_bzpopdue, hkv_bzpopdue_start, keys.data(), keys.size(), most,
                         lease_ms(lease), time.ms());
  }
  Wait<Popped> bzpopdue_start(Strings keys, size_t most, Lease lease, Timeout time) const {
    return start<Popped>(hkv_bzpopdue_start, keys.data(), keys.size(), most, lease_ms(lease),
                         time.ms());
  }

  // Streams

  // It is absent only if `options.only_if_exists` finds no stream.
  std::optional<hkv_stream_id> xadd(Text key, const std::vector<std::pair<Text, Text>> &pairs,
                                    const hkv_xadd_options &options = {}) const {
    std::vector<hkv_field> fields;
    for (const auto &[name, value] : pairs) fields.push_back({slice(name), slice(value)});
    return detail::find<hkv_stream_id>(hkv_xadd, get(), slice(key), fields.data(), fields.size(),
                                       &options);
  }
  size_t xlen(Text key) const { return call<size_t>(hkv_xlen, slice(key)); }
  void xgroup_create(Text key, Text group, hkv_stream_id after) const {
    check(hkv_xgroup_create(get(), slice(key), slice(group), after));
  }
  size_t xack(Text key, Text group, Ids ids) const {
    return call<size_t>(hkv_xack, slice(key), slice(group), ids.data(), ids.size());
  }
  size_t xnack(Text key, Text group, Ids ids, hkv_nack mode = HKV_NACK_FAIL) const {
    return call<size_t>(hkv_xnack, slice(key), slice(group), ids.data(), ids.size(), mode);
  }
  std::optional<Entries> xread(Streams streams, size_t limit, Timeout time, Stop stop = {}) const {
    return block<Entries>(stop, hkv_xread, hkv_xread_start, streams.data(), streams.size(), limit,
                          time.ms());
  }
  Wait<Entries> xread_start(Streams streams, size_t limit, Timeout time) const {
    return start<Entries>(hkv_xread_start, streams.data(), streams.size(), limit, time.ms());
  }
  std::optional<Entries> xreadgroup(Text group, Text consumer, Streams streams,
                                    const hkv_xreadgroup_options &options, Timeout time,
                                    Stop stop = {}) const {
    return block<Entries>(stop, hkv_xreadgroup, hkv_xreadgroup_start, slice(group), slice(consumer),
                          streams.data(), streams.size(), &options, time.ms());
  }
  Wait<Entries> xreadgroup_start(Text group, Text consumer, Streams streams,
                                 const hkv_xreadgroup_options &options, Timeout time) const {
    return start<Entries>(hkv_xreadgroup_start, slice(group), slice(consumer), streams.data(),
                          streams.size(), &options, time.ms());
  }

 private:
  detail::Owned<hkv_db, hkv_db_free> raw_;
};

// For Db::xread and Db::xreadgroup: the new entries of a stream, or those after an id.
inline hkv_stream_read from_new(std::string_view key) { return {slice(key), HKV_FROM_NEW, {}}; }

inline hkv_stream_read from_id(std::string_view key, hkv_stream_id id) {
  return {slice(key), HKV_FROM_ID, id};
}

}  // namespace hkv

#endif
