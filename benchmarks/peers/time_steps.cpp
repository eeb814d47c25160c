// Times a model's training steps in a new process, and prints the figures as JSON. scripts/compare-peers runs it.
//   time_steps MODEL            for example: time_steps lstm:batch=3
//   time_steps MODEL FOLDER     saves the problem there instead, for time_steps.py
#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "benchmarks/peers/training.hpp"

namespace {

constexpr int kFirstSteps = 12;
// Training on much longer would fit the batches, and then time arithmetic on vanishing gradients.
constexpr size_t kMostRounds = 100;
constexpr size_t kFewestRounds = 3;
constexpr double kSeconds = 1.5;

template <class Work>
double seconds_for(int times, const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  for (int done = 0; done < times; ++done) work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// getrusage() would count the parent's memory at the fork too.
int64_t peak_kib() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  int64_t kib = 0;
  status >> kib;
  return kib;
}

void time_steps(const std::string& description) {
  peers::Training training(description);
  std::vector<float> losses;
  const double first_steps = seconds_for(kFirstSteps, [&] { losses.push_back(training.step()); });

  std::vector<double> rounds;
  for (double spent = 0; rounds.size() < kFewestRounds || (spent < kSeconds && rounds.size() < kMostRounds);)
    spent += rounds.emplace_back(seconds_for(peers::kBatches, [&] { training.step(); }));
  std::ranges::sort(rounds);
  nlohmann::json figures{{"step", rounds[rounds.size() / 2] / peers::kBatches},
                         {"first_steps", first_steps},
                         {"peak_kib", peak_kib()},
                         {"first_loss", losses.front()},
                         {"last_loss", losses.back()}};
#ifndef BUILT_ON_LIBTORCH
  figures["peak_tensor_bytes"] = weft::stats().peak_bytes;
#endif
  std::cout << figures << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc == 2) {
    time_steps(argv[1]);
  } else if (argc == 3) {
    peers::Problem problem(argv[1]);
    peers::make_model(problem);
    problem.save(argv[2]);
  } else {
    throw std::invalid_argument("give a model, such as lstm or lstm:batch=3");
  }
} catch (const std::exception& error) {
  std::cerr << argv[0] << ": " << error.what() << '\n';
  return 1;
}
