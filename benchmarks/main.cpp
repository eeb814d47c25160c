// Runs the benchmarks. Choose some with --benchmark_filter=REGEX, and a GPU with --device=cuda.
#include <benchmark/benchmark.h>

#include <string>
#include <weft/weft.hpp>

#include "examples/support/command_line.hpp"

int main(int argc, char** argv) {
  benchmark::SetDefaultTimeUnit(benchmark::kMicrosecond);
  benchmark::Initialize(&argc, argv);  // It removes its own flags.
  weft::Device device = weft::kCPU;
  return examples::run(argc, argv, "Runs the benchmarks.", {{"--device", &device, "cpu, cuda or cuda:N"}}, [&] {
    const weft::DefaultDeviceGuard guard(device);
    if (device.is_cuda()) benchmark::AddCustomContext("weft_gpu", weft::cuda::device_name(device.index()));
    benchmark::AddCustomContext("weft_isa", weft::current_isa());
    benchmark::AddCustomContext("weft_threads", std::to_string(weft::get_num_threads()));
    benchmark::RunSpecifiedBenchmarks();
    benchmark::Shutdown();
  });
}
