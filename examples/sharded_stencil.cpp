// Learns a stencil from what several steps of it do to a field. Each process holds only a slab of the field's rows, and
// gets its neighbours' borders at each step. Gradients flow back across them.
//   mpirun -np 2 sharded_stencil
#include <cinttypes>
#include <cstdio>
#include <numeric>
#include <weft/distributed.hpp>
#include <weft/weft.hpp>

#include "examples/support/command_line.hpp"

namespace {

namespace distributed = weft::distributed;
using weft::Tensor;

constexpr int kRows = 2;
constexpr int kApplications = 3;

struct Flags {
  int64_t side = 256;
  int64_t steps = 300;
};

// The halo pads the rows, and the convolution pads the columns.
Tensor evolve(Tensor slab, const Tensor& stencil) {
  for (int application = 0; application < kApplications; ++application)
    slab = weft::conv2d(distributed::halo_exchange(slab, kRows, 1), stencil, {}, 1, {0, 1});
  return slab;
}

// Noise that depends only on the place, so that the field is the same however it is cut.
Tensor own_slab(int64_t side) {
  const std::vector<int64_t> heights = distributed::even_pieces(side);
  const int64_t top = std::accumulate(heights.begin(), heights.begin() + distributed::rank(), int64_t{0});
  const Tensor places = weft::arange(top * side, (top + heights[distributed::rank()]) * side, weft::kFloat64);
  return ((places.sin() * 1e4).remainder(2) - 1).to(weft::kFloat32).view({1, 1, -1, side});
}

void train(const Flags& flags) {
  const Tensor start = own_slab(flags.side);
  const Tensor drift = weft::tensor({0.0, 0.2, 0.0, 0.1, 0.5, 0.15, 0.0, 0.05, 0.0}).view({1, 1, 3, 3});
  const Tensor goal = evolve(start, drift);
  weft::eval({start, goal});

  const Tensor stencil = weft::tensor({0.0, 0.0, 0.0, 0.0, 0.7, 0.0, 0.0, 0.0, 0.0}).view({1, 1, 3, 3}).clone();
  stencil.requires_grad_();
  const distributed::DataParallel parallel({stencil});
  weft::optim::Adam optimizer({stencil}, 0.01);
  for (int64_t step = 1; step <= flags.steps; ++step) {
    optimizer.zero_grad();
    // The mean of these over the ranks is the mean over the whole field.
    const Tensor loss =
        (evolve(start, stencil) - goal).square().sum() * distributed::world_size() / (flags.side * flags.side);
    loss.backward();
    parallel.average_gradients();
    const Tensor mean_loss = all_reduce(loss.detach(), distributed::Reduce::mean);
    optimizer.step();
    if (distributed::rank() == 0 && (step == 1 || step % 50 == 0))
      std::printf("step %" PRId64 "  loss %.6f\n", step, mean_loss.item<double>());
  }
  if (distributed::rank() == 0)
    std::printf("the stencil is off by at most %.4f\n", (stencil - drift).abs().max().item<double>());
}

}  // namespace

int main(int argc, char** argv) {
  Flags flags;
  return examples::run(
      argc, argv, "Learns a stencil on a field that is cut among the processes that mpirun starts.",
      {{"--side", &flags.side, "rows and columns of the field"}, {"--steps", &flags.steps, "of training"}},
      [&] { train(flags); });
}
