#include "inspect/process_dump.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <iostream>

#include "inspect/dump/build_report.hpp"
#include "inspect/dump/plan_folder.hpp"
#include "inspect/profile/observation.hpp"

namespace weft::inspection {
namespace {

struct ProcessDump {
  PlanFolder folder{dump_folder()};
  pid_t process = getpid();
};

ProcessDump& process_dump();

void add_times_at_exit() {
  // A forked child would write over its parent's files.
  if (getpid() != process_dump().process) return;
  try {
    process_dump().folder.add_times();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
  }
}

// Never destroyed, since static tensors may be evaluated during exit.
ProcessDump& process_dump() {
  static ProcessDump* const dump = [] {
    auto made = std::make_unique<ProcessDump>();
    WEFT_CHECK(std::atexit(add_times_at_exit) == 0, "WEFT_DUMP: cannot register with atexit");
    return made.release();
  }();
  return *dump;
}

}  // namespace

jit::CompiledTrace compile_and_dump(const trace::Graph& trace, const jit::Arguments& arguments,
                                    const jit::Options& options) {
  static constinit std::atomic<int64_t> plans_begun{0};
  const int64_t number = plans_begun++;
  Observer* const observer = dump_folder().empty() ? nullptr : Observer::current();
  if (observer != nullptr && number == PlanFolder::kMostPlans) {
    std::cerr << "WEFT_DUMP: only the first " << PlanFolder::kMostPlans << " plans are written\n";
    process_dump().folder.note_overflow();
  }
  const bool is_dumped = observer != nullptr && number < PlanFolder::kMostPlans;
  jit::Intermediates intermediates;
  jit::CompiledTrace compiled = jit::compile(trace, arguments, options, is_dumped ? &intermediates : nullptr);
  compiled.number = number;
  if (!is_dumped) return compiled;

  const Clock::time_point start = Clock::now();
  Report report = report_of(trace, arguments.scalars, observer->node_notes());
  report.title = str("plan ", number);
  report.cause = observer->observation().cause;
  report.miss = observer->observation().miss;
  add_plan(report, trace, compiled, intermediates);
  process_dump().folder.add(number, std::move(report), compiled.meter);
  observer->leave_out(Clock::now() - start);
  return compiled;
}

}  // namespace weft::inspection
