// Whether memory stays flat over a long run of changing shapes, and how time and memory grow with a graph's size.
//   weft_endurance [STEPS]
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <random>
#include <weft/weft.hpp>

#include "tests/support/generated_code.hpp"

namespace {

using weft::Tensor;

constexpr double kMiB = 1 << 20;

double resident_mib() {
  double mapped = 0;
  double resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * static_cast<double>(sysconf(_SC_PAGESIZE)) / kMiB;
}

double generated_code_mib() { return static_cast<double>(weft::support::generated_code_bytes()) / kMiB; }

// The batch and the width change on every step. One step in eight also has a chain of ops that is all its own, so the
// caches of plans and loops fill, and must go on dropping entries.
void train(int64_t steps) {
  constexpr int64_t kWidest = 64;
  const Tensor weight = weft::randn({16, 2 * kWidest}).requires_grad_();
  weft::optim::Adam optimizer({weight}, 1e-3);
  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c, cert-msc51-cpp): every run is the same.
  std::printf("%10s %14s %10s %12s\n", "steps", "resident MiB", "code MiB", "plans built");
  for (int64_t step = 1; step <= steps; ++step) {
    const auto rows = static_cast<int64_t>(1 + (random() % 256));
    const auto width = static_cast<int64_t>(1 + (random() % kWidest));
    optimizer.zero_grad();
    const std::vector<Tensor> halves = weft::randn({rows, 16}).mm(weight.narrow(1, 0, 2 * width)).chunk(2, 1);
    Tensor hidden = halves[0] * halves[1].sigmoid();
    for (int op = 0; op < 20 && step % 8 == 0; ++op) hidden = random() % 2 == 0 ? hidden.relu() : hidden - 0.5;
    hidden.square().mean().backward();
    optimizer.step();
    if (step % std::max<int64_t>(1, steps / 10) == 0)
      std::printf("%10ld %14.1f %10.2f %12ld\n", step, resident_mib(), generated_code_mib(), weft::stats().plans_built);
  }
}

Tensor with_ops(const Tensor& x, int64_t count) {
  Tensor y = x;
  for (int64_t op = 0; op < count; op += 2) y = y.tanh() + x;
  return y;
}

Tensor with_pieces(const Tensor& x, int64_t count) {
  std::vector<Tensor> pieces = x.expand({count, -1}).unbind(0);
  for (size_t i = 0; i < pieces.size(); ++i) pieces[i] = (pieces[i] * static_cast<double>(i)).tanh();
  return weft::stack(pieces);
}

Tensor with_elements(const Tensor& x, int64_t count) {
  return (weft::rand({count / x.numel(), x.numel()}) * x).cumsum(1);
}

// The first step of a new process, so planning and compiling count.
void time_first_step(const char* what, Tensor (*forward)(const Tensor&, int64_t), int64_t count) {
  std::fflush(nullptr);
  if (fork() != 0) {
    wait(nullptr);
    return;
  }
  const Tensor x = weft::randn({64}).requires_grad_();
  weft::eval({x});
  const double before = resident_mib();
  const auto start = std::chrono::steady_clock::now();
  forward(x, count).sum().backward();
  weft::eval({x.grad()});
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::printf("%10ld %-9s %10.1f ms %8.1f MiB\n", count, what, time.count(),
              (static_cast<double>(usage.ru_maxrss) / 1024) - before);
  std::fflush(nullptr);
  _exit(0);
}

}  // namespace

int main(int argc, char** argv) try {
  for (const int64_t count : {1'000, 10'000, 100'000}) time_first_step("ops", with_ops, count);
  for (const int64_t count : {1'000, 10'000, 100'000}) time_first_step("pieces", with_pieces, count);
  for (const int64_t count : {1'000'000, 10'000'000, 100'000'000}) time_first_step("elements", with_elements, count);
  train(argc > 1 ? std::stoll(argv[1]) : 100'000);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
