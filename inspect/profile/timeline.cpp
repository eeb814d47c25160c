#include "inspect/profile/timeline.hpp"

#include <algorithm>
#include <iomanip>
#include <locale>
#include <ostream>
#include <set>

#include "inspect/dump/words.hpp"

namespace weft::inspection {
namespace {

using inspection::json_string;

class TraceWriter {
 public:
  TraceWriter(std::ostream& out, std::span<const PlanProfile> plans, std::span<const KernelProfile> kernels)
      : out_(out), plans_(plans), kernels_(kernels) {}

  void write(const Timeline& timeline) {
    out_.imbue(std::locale::classic());
    // Times are in microseconds, so three decimals keep them exact, and spans nest as they should.
    out_ << std::fixed << std::setprecision(3);
    out_ << R"({"displayTimeUnit":"ns","otherData":{"dropped_evaluations":)" << timeline.dropped_evaluations
         << R"(},"traceEvents":[)" << '\n'
         << R"({"ph":"M","pid":1,"name":"process_name","args":{"name":"weft"}})";
    for (const Event& event : timeline.events) {
      if (named_threads_.insert(event.thread).second) name_thread(event.thread);
      write(event);
    }
    out_ << "\n]}\n";
  }

 private:
  static double microseconds(int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e3; }

  void name_thread(int32_t thread) {
    out_ << ",\n"
         << R"({"ph":"M","pid":1,"tid":)" << thread << R"(,"name":"thread_name","args":{"name":"caller"}})";
  }

  void write(const Event& event) {
    switch (event.kind) {
      case Event::Kind::recording:
        open_span(event, "recording", "recording") << R"("ops":)" << event.ops << "}}";
        break;
      case Event::Kind::evaluation:
        open_span(event, "evaluation", event.cause)
            << R"("plan":)" << plans_[event.row].plan << R"(,"ops":)" << event.ops << "}}";
        break;
      case Event::Kind::compiling:
        open_span(event, "compiling", "compiling plan " + std::to_string(plans_[event.row].plan))
            << R"("miss":)" << json_string(plans_[event.row].miss) << "}}";
        break;
      case Event::Kind::kernel: write_kernel(event); break;
    }
  }

  void write_kernel(const Event& event) {
    const KernelProfile& kernel = kernels_[event.row];
    const jit::Work& work = event.work;
    const auto nanoseconds = static_cast<double>(std::max<int64_t>(event.end - event.start, 1));
    const double bytes = static_cast<double>(work.bytes_read) + static_cast<double>(work.bytes_written);
    open_span(event, "kernel", kernel.label)
        << R"("plan":)" << kernel.plan << R"(,"kernel":)" << kernel.kernel << R"(,"bytes_read":)" << work.bytes_read
        << R"(,"bytes_written":)" << work.bytes_written << R"(,"flops":)" << work.flops << R"(,"GB/s":)"
        << bytes / nanoseconds << R"(,"GFLOP/s":)" << static_cast<double>(work.flops) / nanoseconds << "}}";
    if (event.bytes_in_use == bytes_in_use_) return;
    bytes_in_use_ = event.bytes_in_use;
    out_ << ",\n"
         << R"({"ph":"C","pid":1,"name":"memory","ts":)" << microseconds(event.start) << R"(,"args":{"bytes":)"
         << bytes_in_use_ << "}}";
  }

  // The caller adds the arguments, and closes both them and the span.
  std::ostream& open_span(const Event& event, std::string_view category, std::string_view name) {
    return out_ << ",\n"
                << R"({"ph":"X","pid":1,"tid":)" << event.thread << R"(,"cat":")" << category << R"(","name":)"
                << json_string(name) << R"(,"ts":)" << microseconds(event.start) << R"(,"dur":)"
                << microseconds(event.end - event.start) << R"(,"args":{)";
  }

  std::ostream& out_;
  std::span<const PlanProfile> plans_;
  std::span<const KernelProfile> kernels_;
  std::set<int32_t> named_threads_;
  int64_t bytes_in_use_ = -1;
};

}  // namespace

void write_chrome_trace(std::ostream& out, const Timeline& timeline, std::span<const PlanProfile> plans,
                        std::span<const KernelProfile> kernels) {
  TraceWriter(out, plans, kernels).write(timeline);
}

}  // namespace weft::inspection
