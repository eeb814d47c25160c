// Runs the benchmarks. Choose some with --benchmark_filter=REGEX, and a GPU with --device=cuda.
#include <benchmark/benchmark.h>

#include <iostream>
#include <string>
#include <weft/weft.hpp>

int main(int argc, char** argv) try {
  benchmark::SetDefaultTimeUnit(benchmark::kMicrosecond);
  benchmark::Initialize(&argc, argv);
  const std::string device_flag = "--device=";
  const bool names_device = argc > 1 && std::string(argv[argc - 1]).starts_with(device_flag);
  const weft::Device device(names_device ? std::string(argv[--argc]).substr(device_flag.size()) : "cpu");
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;

  const weft::DefaultDeviceGuard guard(device);
  if (device.is_cuda()) benchmark::AddCustomContext("weft_gpu", weft::cuda::device_name(device.index()));
  benchmark::AddCustomContext("weft_isa", weft::current_isa());
  benchmark::AddCustomContext("weft_threads", std::to_string(weft::get_num_threads()));
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
} catch (const weft::Error& error) {
  std::cerr << argv[0] << ": " << error.what() << '\n';
  return 1;
}
