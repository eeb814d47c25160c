// A physics-informed network. It learns u(x, t) from the heat equation, u_t = k u_xx, and from the values on the edges
// of the unit square alone. The loss holds a second derivative, so its gradient is a third. Run it with --help.
#include <cinttypes>
#include <cstdio>
#include <numbers>
#include <weft/weft.hpp>

#include "examples/support/command_line.hpp"

namespace {

namespace nn = weft::nn;
using std::numbers::pi;
using weft::Tensor;

constexpr double kDiffusivity = 0.1;
constexpr int64_t kWidth = 32;

struct Flags {
  weft::Device device = weft::kCPU;
  int64_t points = 512;
  int64_t adam_steps = 1000;
  int64_t lbfgs_steps = 300;
  int64_t seed = 1;
};

// A rod with cold ends, which starts as half a sine.
Tensor exact(const Tensor& x, const Tensor& t) { return (pi * x).sin() * (-kDiffusivity * pi * pi * t).exp(); }

// Each row of `u` depends only on that row of `variable`, so the gradient of their sum holds every derivative.
Tensor derivative(const Tensor& u, const Tensor& variable) {
  return weft::autograd::grad({u.sum()}, {variable}, {}, /*retain_graph=*/true, /*create_graph=*/true)[0];
}

class Problem {
 public:
  explicit Problem(int64_t points) : x_(column(points)), t_(column(points)) {
    const Tensor along = column((points + 3) / 4);
    const Tensor zeros = weft::zeros_like(along);
    edge_x_ = weft::cat({along, zeros, zeros + 1});
    edge_t_ = weft::cat({zeros, along, along});
    network_->to(weft::kFloat64);
    weft::eval({x_, t_, edge_x_, edge_t_});
  }

  std::vector<Tensor> parameters() const { return network_->parameters(); }

  Tensor loss() {
    const Tensor x = x_.detach().requires_grad_();
    const Tensor t = t_.detach().requires_grad_();
    const Tensor u = predict(x, t);
    const Tensor residual = derivative(u, t) - kDiffusivity * derivative(derivative(u, x), x);
    return residual.square().mean() + weft::mse_loss(predict(edge_x_, edge_t_), exact(edge_x_, edge_t_));
  }

  // Over a grid.
  double largest_error() {
    const weft::NoGradGuard no_grad;
    const Tensor side = weft::linspace(0, 1, 21, weft::kFloat64);
    const std::vector<Tensor> grid = weft::meshgrid({side, side});
    const Tensor x = grid[0].reshape({-1, 1});
    const Tensor t = grid[1].reshape({-1, 1});
    return (predict(x, t) - exact(x, t)).abs().max().item<double>();
  }

 private:
  static Tensor column(int64_t points) { return weft::rand({points, 1}, weft::kFloat64); }
  Tensor predict(const Tensor& x, const Tensor& t) { return network_(weft::cat({x, t}, 1) * 2 - 1); }

  nn::Sequential network_{nn::Linear(2, kWidth), nn::Tanh(), nn::Linear(kWidth, kWidth), nn::Tanh(),
                          nn::Linear(kWidth, 1)};
  Tensor x_, t_;
  Tensor edge_x_, edge_t_;
};

void train(const Flags& flags) {
  const weft::DefaultDeviceGuard device(flags.device);
  weft::manual_seed(flags.seed);
  Problem problem(flags.points);
  const auto loss_and_gradient = [&] {
    for (const Tensor& parameter : problem.parameters()) parameter.mutable_grad().reset();
    Tensor loss = problem.loss();
    loss.backward();
    return loss;
  };
  const auto report = [&](const char* optimizer, int64_t steps) {
    std::printf("%-6s %5" PRId64 " steps  loss %.4e  largest error %.2e\n", optimizer, steps,
                problem.loss().item<double>(), problem.largest_error());
    std::fflush(stdout);
  };

  weft::optim::Adam adam(problem.parameters(), 5e-3);
  for (int64_t step = 0; step < flags.adam_steps; ++step) adam.step(loss_and_gradient);
  report("Adam", flags.adam_steps);

  if (flags.lbfgs_steps == 0) return;
  weft::optim::LBFGSOptions options;
  options.max_iter(flags.lbfgs_steps).history_size(30).tolerance_change(1e-14).line_search_fn("strong_wolfe");
  weft::optim::LBFGS(problem.parameters(), options).step(loss_and_gradient);
  report("L-BFGS", flags.lbfgs_steps);
}

}  // namespace

int main(int argc, char** argv) {
  Flags flags;
  return examples::run(argc, argv, "Solves the heat equation with a network, and compares it with the exact solution.",
                       {{"--device", &flags.device, "cpu, cuda or cuda:N"},
                        {"--points", &flags.points, "where the equation is asked to hold"},
                        {"--adam-steps", &flags.adam_steps, "steps of Adam", 0},
                        {"--lbfgs-steps", &flags.lbfgs_steps, "the most iterations of L-BFGS, after those", 0},
                        {"--seed", &flags.seed, "for the initial weights and the points", 0}},
                       [&] { train(flags); });
}
