// Adds observations up into a profile, in bounded memory. Safe to use from many threads.
#pragma once

#include <iosfwd>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "inspect/profile/observation.hpp"
#include "inspect/profile/timeline.hpp"
#include "weft/profiler.hpp"

namespace weft::inspection {

class Recorder final : public Listener {
 public:
  struct Limits {
    size_t launches = 20'000;
    size_t events = 200'000;
  };

  explicit Recorder(const Limits& limits);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() override { stop(); }

  void stop();
  Profile profile() const;
  void write_trace(std::ostream& out) const;

 private:
  struct Rows {
    size_t plan = 0;
    size_t first_launch = 0;
  };

  void add(const Observation& observation) override;

  // These need the lock.
  void add_to_totals(const Observation& observation);
  void add_to_cause(const Observation& observation);
  const Rows* rows_for(const Observation& observation);
  void add_events(const Observation& observation, const Rows& rows);

  const Limits limits_;
  const int64_t bytes_at_start_;
  const Clock::time_point start_ = Clock::now();

  mutable std::mutex mutex_;
  std::optional<Clock::time_point> end_;
  Profile profile_;                         // Its lists are in order of first sight.
  std::unordered_map<int64_t, Rows> rows_;  // By a plan's number.
  Timeline timeline_;
};

}  // namespace weft::inspection
