#include "inspect/profile/timeline.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ostream>
#include <set>

namespace weft::inspection {
namespace {

using nlohmann::json;

double microseconds(int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e3; }

json span_of(const Event& event, std::span<const PlanProfile> plans, std::span<const KernelProfile> launches) {
  const auto span = [&](const char* category, const std::string& name, json arguments) {
    return json{{"ph", "X"},
                {"pid", 1},
                {"tid", event.thread},
                {"cat", category},
                {"name", name},
                {"ts", microseconds(event.start)},
                {"dur", microseconds(event.end - event.start)},
                {"args", std::move(arguments)}};
  };
  switch (event.kind) {
    case Event::Kind::recording: return span("recording", "recording", {{"ops", event.ops}});
    case Event::Kind::evaluation:
      return span("evaluation", event.cause, {{"plan", plans[event.row].plan}, {"ops", event.ops}});
    case Event::Kind::compiling:
      return span("compiling", "compiling plan " + std::to_string(plans[event.row].plan),
                  {{"miss", plans[event.row].miss}});
    case Event::Kind::launch: break;
  }
  const KernelProfile& launch = launches[event.row];
  const jit::Work& work = event.work;
  const auto nanoseconds = static_cast<double>(std::max<int64_t>(event.end - event.start, 1));
  const double bytes = static_cast<double>(work.bytes_read) + static_cast<double>(work.bytes_written);
  return span("launch", launch.label,
              {{"plan", launch.plan},
               {"launch", launch.kernel},
               {"bytes_read", work.bytes_read},
               {"bytes_written", work.bytes_written},
               {"flops", work.flops},
               {"GB/s", bytes / nanoseconds},
               {"GFLOP/s", static_cast<double>(work.flops) / nanoseconds}});
}

}  // namespace

// Events are written one at a time. As a single json value, a full timeline would take hundreds of megabytes.
void write_chrome_trace(std::ostream& out, const Timeline& timeline, std::span<const PlanProfile> plans,
                        std::span<const KernelProfile> launches) {
  const auto write = [&](const json& event) { out << ",\n" << event.dump(); };
  out << R"({"displayTimeUnit":"ns","otherData":)" << json{{"dropped_evaluations", timeline.dropped_evaluations}}
      << R"(,"traceEvents":[)" << json{{"ph", "M"}, {"pid", 1}, {"name", "process_name"}, {"args", {{"name", "weft"}}}};
  std::set<int32_t> named_threads;
  int64_t bytes_in_use = -1;
  for (const Event& event : timeline.events) {
    if (named_threads.insert(event.thread).second)
      write({{"ph", "M"}, {"pid", 1}, {"tid", event.thread}, {"name", "thread_name"}, {"args", {{"name", "caller"}}}});
    write(span_of(event, plans, launches));
    if (event.kind != Event::Kind::launch || event.bytes_in_use == bytes_in_use) continue;
    bytes_in_use = event.bytes_in_use;
    write({{"ph", "C"},
           {"pid", 1},
           {"name", "memory"},
           {"ts", microseconds(event.start)},
           {"args", {{"bytes", bytes_in_use}}}});
  }
  out << "\n]}\n";
}

}  // namespace weft::inspection
