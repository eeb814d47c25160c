// Trains, and saves after every step, until rank 1 fails in the way that is named.
//   failing_job throws|returns|exits|dies|skips|writes|differs_last|forks|none|own_mpi|check CHECKPOINT
#include <mpi.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <weft/distributed.hpp>
#include <weft/weft.hpp>

namespace {

namespace distributed = weft::distributed;

constexpr int64_t kSteps = 6;
constexpr int64_t kFailingStep = 3;

// Returns whether to go on with the step.
bool misbehave(const std::string& how) {
  if (how == "throws") throw std::runtime_error("nothing catches this");
  if (how == "returns") weft::fail("main catches this");
  if (how == "exits") std::exit(0);
  if (how == "dies") std::raise(SIGKILL);
  return how != "skips";
}

void train(const std::string& how, const std::string& path) {
  const weft::Tensor weight = weft::zeros({100'000}, weft::requires_grad());
  int64_t step = 0;
  weft::Tensor saved = weight;
  weft::Checkpoint run;
  run.add("weight", saved).add("step", step);
  if (how == "check") {
    weft::load(run, path);
    WEFT_CHECK((weight == step).all().item<bool>(), "the checkpoint is torn");
    std::cout << "whole at step " << step << '\n';
    return;
  }
  const distributed::DataParallel parallel({weight});
  weft::optim::SGD optimizer({weight}, 1);
  while (step < kSteps) {
    ++step;
    if (distributed::rank() != 1 || step != kFailingStep || misbehave(how)) {
      optimizer.zero_grad();
      (-weight).sum().backward();
      parallel.average_gradients();
      if (how != "writes") {
        optimizer.step();
      } else if (distributed::rank() != 1 || step != kFailingStep) {
        weight.detach().sub_(weight.grad());
      }
    }
    distributed::save(run, path);
  }
  // A result that no rank reads must not keep any from ending.
  distributed::all_reduce(weight.detach().slice(0, how == "differs_last" ? distributed::rank() : 0));
  if (how != "forks" || distributed::rank() != 1) return;
  const pid_t child = fork();
  if (child == 0) std::exit(0);
  waitpid(child, nullptr, 0);
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): that is one of the ways to fail.
int main(int argc, char** argv) try {
  WEFT_CHECK(argc == 3, "give a way to fail, and a file");
  const bool owns_mpi = std::string(argv[1]) == "own_mpi";
  if (owns_mpi) MPI_Init(&argc, &argv);
  train(argv[1], argv[2]);
  if (owns_mpi) MPI_Finalize();
} catch (const weft::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
