// The throughput of data-parallel ranks of one thread each, against one such rank alone, and a model of more machines.
//   mpirun -np 2 weft_data_parallel [MODEL]      a model of benchmarks/peers, by default gpt
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <thread>
#include <weft/distributed.hpp>

#include "benchmarks/peers/problem.hpp"

namespace {

namespace distributed = weft::distributed;
using Clock = std::chrono::steady_clock;

constexpr int kTurns = 15;
constexpr int kStepsInTurn = 8;

// Each rank has the model's whole batch.
class Trainer {
 public:
  explicit Trainer(const std::string& model)
      : problem_(model),
        loss_on_(make_model(problem_)),
        parallel_(problem_.parameters()),
        optimizer_(problem_.parameters(), 1e-4) {}

  double seconds_per_step(bool together) {
    const Clock::time_point start = Clock::now();
    for (int step = 0; step < kStepsInTurn; ++step) {
      optimizer_.zero_grad();
      const weft::Tensor loss = loss_on_((step + distributed::rank()) % peers::kBatches);
      loss.backward();
      if (together) parallel_.average_gradients();
      optimizer_.step();
      loss.item<float>();
    }
    return std::chrono::duration<double>(Clock::now() - start).count() / kStepsInTurn;
  }

  double gradient_bytes() const {
    size_t bytes = 0;
    for (const weft::Tensor& parameter : problem_.parameters()) bytes += parameter.nbytes();
    return static_cast<double>(bytes);
  }

 private:
  peers::Problem problem_;
  peers::Loss loss_on_;
  distributed::DataParallel parallel_;
  weft::optim::Adam optimizer_;
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// A ring sends 2(n - 1) parts, each an nth of the gradients, and nothing overlaps with computing.
void print_model(double compute_seconds, double bytes) {
  struct Network {
    double bytes_per_second;
    double latency;
  };
  std::puts("\nA model, not a measurement: the speed-up with one rank on each machine.\n");
  std::puts("| Machines | 10 Gbit/s, 30 µs | 100 Gbit/s, 2 µs |\n|---|---|---|");
  for (const int machines : {2, 4, 8, 16, 32, 64}) {
    std::printf("| %d |", machines);
    for (const auto& [rate, latency] : {Network{1.25e9, 30e-6}, Network{12.5e9, 2e-6}}) {
      const double agreeing = std::log2(machines) * latency;
      const double sending = 2 * (machines - 1) * (latency + (bytes / machines / rate));
      std::printf(" %.1f |", machines * compute_seconds / (compute_seconds + agreeing + sending));
    }
    std::puts("");
  }
}

}  // namespace

int main(int argc, char** argv) try {
  Trainer trainer(argc > 1 ? argv[1] : "gpt");
  weft::set_num_threads(1);
  trainer.seconds_per_step(false);
  std::vector<double> together;
  std::vector<double> alone;
  for (int turn = 0; turn < kTurns; ++turn) {
    distributed::barrier();
    together.push_back(trainer.seconds_per_step(true));
    // The others sleep, since a rank that waits in MPI keeps its core busy.
    if (distributed::rank() == 0) {
      alone.push_back(trainer.seconds_per_step(false));
    } else {
      std::this_thread::sleep_for(std::chrono::duration<double>(together.back() * kStepsInTurn));
    }
  }
  if (distributed::rank() != 0) return 0;
  const int ranks = distributed::world_size();
  std::printf(
      "a step takes %.2f ms alone, and %.2f ms on %d ranks, which average %.0f bytes: %.2f times the throughput\n",
      1e3 * median(alone), 1e3 * median(together), ranks, trainer.gradient_bytes(),
      ranks * median(alone) / median(together));
  print_model(median(alone), trainer.gradient_bytes());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
  return 1;
}
