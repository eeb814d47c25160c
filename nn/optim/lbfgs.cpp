#include "weft/optim/lbfgs.hpp"

#include <algorithm>
#include <cmath>

#include "nn/optim/line_search.hpp"
#include "nn/optim/step.hpp"
#include "weft/nn/utils.hpp"

namespace weft::optim {
namespace {

double largest_element(const Tensor& vector) { return vector.abs().max().item<double>(); }

// The two-loop recursion: minus the gradient, times the estimate of the inverse Hessian.
Tensor search_direction(const Tensor& gradient, const LBFGSParamState& state) {
  const std::vector<Tensor>& changes = state.old_dirs();
  const std::vector<Tensor>& moves = state.old_stps();
  Tensor direction = -gradient;
  if (moves.empty()) return direction;
  std::vector<Tensor> curvatures(moves.size());
  std::vector<Tensor> shares(moves.size());
  for (size_t i = moves.size(); i-- > 0;) {
    curvatures[i] = changes[i].dot(moves[i]);
    shares[i] = moves[i].dot(direction) / curvatures[i];
    direction = direction - shares[i] * changes[i];
  }
  direction = direction * (curvatures.back() / changes.back().dot(changes.back()));
  for (size_t i = 0; i < moves.size(); ++i)
    direction = direction + (shares[i] - changes[i].dot(direction) / curvatures[i]) * moves[i];
  return direction;
}

// A move along which the loss does not curve upwards would spoil the estimate.
void remember_last_move(const Tensor& gradient, LBFGSParamState& state, int64_t history_size) {
  constexpr double kLeastCurvature = 1e-10;
  const Tensor change = gradient - state.prev_flat_grad();
  const Tensor move = state.d() * state.t();
  const Tensor curvature = change.dot(move);
  eval({change, move, curvature});
  if (!(curvature.item<double>() > kLeastCurvature)) return;
  for (const auto& [list, newest] : {std::pair(&state.old_dirs(), change), std::pair(&state.old_stps(), move)}) {
    list->push_back(newest);
    if (std::ssize(*list) > history_size) list->erase(list->begin(), list->end() - history_size);
  }
}

class Descent {
 public:
  Descent(const std::vector<Tensor>& parameters, const LBFGSOptions& options, LBFGSParamState& state,
          const Optimizer::LossClosure& closure)
      : parameters_(parameters), options_(options), state_(state), closure_(closure) {}

  Tensor run() {
    Tensor first_loss = run_closure(closure_);
    here_ = point_with(first_loss);
    for (int64_t left = options_.max_iter(); left > 0 && largest_element(here_.gradient) > options_.tolerance_grad();
         --left) {
      if (!iterate(left == 1)) break;
    }
    end_step();
    return first_loss;
  }

 private:
  LinePoint point_with(const Tensor& loss) {
    ++calls_;
    ++state_.func_evals();
    std::vector<Tensor> gradients;
    gradients.reserve(parameters_.size());
    for (const Tensor& each : parameters_) gradients.push_back(each.grad().defined() ? each.grad() : zeros_like(each));
    const Tensor gradient = nn::utils::parameters_to_vector(gradients);
    eval({loss, gradient});
    end_step();
    return {.loss = loss.item<double>(), .gradient = gradient};
  }

  void move(const Tensor& start, double distance) const {
    std::vector<int64_t> counts;
    std::ranges::transform(parameters_, std::back_inserter(counts), &Tensor::numel);
    const std::vector<Tensor> pieces = start.add(state_.d(), distance).split_with_sizes(counts);
    for (size_t i = 0; i < pieces.size(); ++i) parameters_[i].copy_(pieces[i].view_as(parameters_[i]));
    end_step();
  }

  // Returns whether to go on.
  bool iterate(bool is_last) {
    const bool is_first = ++state_.n_iter() == 1 || !state_.d().defined() || !state_.prev_flat_grad().defined();
    if (!is_first) remember_last_move(here_.gradient, state_, options_.history_size());
    state_.d(search_direction(here_.gradient, state_)).prev_flat_grad(here_.gradient);
    const Tensor start = nn::utils::parameters_to_vector(parameters_);
    eval({state_.d(), start});
    state_.t(options_.lr() * (is_first ? std::min(1.0, 1 / here_.gradient.abs().sum().item<double>()) : 1));
    here_.distance = 0;
    here_.slope = here_.gradient.dot(state_.d()).item<double>();
    if (here_.slope > -options_.tolerance_change()) return false;

    const double old_loss = here_.loss;
    const double direction_norm = largest_element(state_.d());
    const auto probe = [&](double distance) {
      move(start, distance);
      LinePoint point = point_with(run_closure(closure_));
      point.distance = distance;
      point.slope = point.gradient.dot(state_.d()).item<double>();
      return point;
    };
    if (options_.line_search_fn()) {
      here_ = search_line(here_, state_.t(), direction_norm, probe);
      move(start, state_.t(here_.distance).t());
    } else if (is_last) {
      move(start, state_.t());
    } else {
      here_ = probe(state_.t());
    }
    return calls_ < options_.max_eval().value_or(options_.max_iter() * 5 / 4) &&
           direction_norm * state_.t() > options_.tolerance_change() &&
           std::abs(here_.loss - old_loss) >= options_.tolerance_change();
  }

  const std::vector<Tensor>& parameters_;
  const LBFGSOptions& options_;
  LBFGSParamState& state_;
  const Optimizer::LossClosure& closure_;
  LinePoint here_;
  int64_t calls_ = 0;
};

}  // namespace

std::vector<Field> LBFGSParamState::fields() {
  return {{"func_evals", &func_evals()},
          {"n_iter", &n_iter()},
          {"t", &t()},
          {"d", &d(), Field::Kind::if_defined},
          {"prev_flat_grad", &prev_flat_grad(), Field::Kind::if_defined},
          {"old_dirs", &old_dirs()},
          {"old_stps", &old_stps()}};
}

std::vector<Field> LBFGSOptions::fields() {
  return {{"lr", &lr()},
          {"max_iter", &max_iter()},
          {"max_eval", &max_eval()},
          {"tolerance_grad", &tolerance_grad()},
          {"tolerance_change", &tolerance_change()},
          {"history_size", &history_size()},
          {"line_search_fn", &line_search_fn()}};
}

void LBFGSOptions::inherit(const OptimizerOptions& defaults) {
  const auto& parent = static_cast<const LBFGSOptions&>(defaults);
  lr_.inherit(parent.lr_);
  max_iter_.inherit(parent.max_iter_);
  max_eval_.inherit(parent.max_eval_);
  tolerance_grad_.inherit(parent.tolerance_grad_);
  tolerance_change_.inherit(parent.tolerance_change_);
  history_size_.inherit(parent.history_size_);
  line_search_fn_.inherit(parent.line_search_fn_);
}

void LBFGSOptions::validate() const {
  check_not_negative("LBFGS",
                     {{"lr", lr()}, {"tolerance_grad", tolerance_grad()}, {"tolerance_change", tolerance_change()}});
  WEFT_CHECK(history_size() > 0, "LBFGS: history_size must be positive, but is ", history_size());
  WEFT_CHECK(!line_search_fn() || line_search_fn() == "strong_wolfe",
             "LBFGS: the only line search is strong_wolfe, but '", *line_search_fn(), "' was asked for");
}

LBFGS::LBFGS(const std::vector<OptimizerParamGroup>& param_groups, const LBFGSOptions& defaults)
    : Optimizer(param_groups, defaults.clone()) {}

LBFGS::LBFGS(std::vector<Tensor> params, const LBFGSOptions& defaults)
    : Optimizer(std::move(params), defaults.clone()) {}

std::unique_ptr<OptimizerParamState> LBFGS::new_state() const { return std::make_unique<LBFGSParamState>(); }

std::vector<int64_t> LBFGS::state_shape(const Tensor& /*parameter*/) const {
  int64_t count = 0;
  for (const Tensor& each : param_groups_.front().params()) count += each.numel();
  return {count};
}

Tensor LBFGS::step(LossClosure closure) {
  WEFT_CHECK(closure != nullptr, "LBFGS: step needs a closure that computes the loss and its gradient");
  WEFT_CHECK(param_groups_.size() == 1 && size() > 0, "LBFGS: there must be one group, with at least one parameter");
  const OptimizerParamGroup& group = param_groups_.front();
  std::unique_ptr<OptimizerParamState>& entry = state_[state_key(group.params().front())];
  if (entry == nullptr) entry = new_state();
  auto& state = static_cast<LBFGSParamState&>(*entry);
  WEFT_CHECK(state.old_dirs().size() == state.old_stps().size(), "LBFGS: the state's two histories differ in length");
  const NoGradGuard no_grad;
  return Descent(group.params(), options_of<LBFGSOptions>(group, "LBFGS"), state, closure).run();
}

}  // namespace weft::optim
