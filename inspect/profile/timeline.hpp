// The events of a profile, and their form in Chrome's trace format.
#pragma once

#include <cstdint>
#include <deque>
#include <iosfwd>
#include <span>

#include "jit/meter.hpp"
#include "weft/profiler.hpp"

namespace weft::inspection {

struct Event {
  enum class Kind : uint8_t { recording, evaluation, compiling, launch };

  Kind kind = Kind::launch;
  int32_t thread = 0;
  int64_t start = 0;  // In nanoseconds, from the start of the profile.
  int64_t end = 0;
  size_t row = 0;          // Among the launches if it is one, and otherwise among the plans.
  const char* cause = "";  // Of an evaluation.
  int64_t ops = 0;         // Of an evaluation, and of the recording before it.
  jit::Work work{};        // Of a launch.
  int64_t bytes_in_use = 0;
};

struct Timeline {
  std::deque<Event> events;
  int64_t dropped_evaluations = 0;
};

void write_chrome_trace(std::ostream& out, const Timeline& timeline, std::span<const PlanProfile> plans,
                        std::span<const KernelProfile> launches);

}  // namespace weft::inspection
