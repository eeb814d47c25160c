// Runs the benchmarks. Choose some with --benchmark_filter=REGEX.
#include <benchmark/benchmark.h>

#include <string>
#include <weft/weft.hpp>

int main(int argc, char** argv) {
  benchmark::SetDefaultTimeUnit(benchmark::kMicrosecond);
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  benchmark::AddCustomContext("weft_isa", weft::current_isa());
  benchmark::AddCustomContext("weft_threads", std::to_string(weft::get_num_threads()));
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
