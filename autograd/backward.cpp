#include "autograd/backward.hpp"

#include <algorithm>
#include <memory_resource>
#include <mutex>
#include <numeric>
#include <unordered_map>

#include "autograd/callbacks.hpp"
#include "autograd/gradient_sum.hpp"
#include "autograd/rules.hpp"

namespace weft::autograd {
namespace {

constexpr int32_t kNone = -1;

// Histories may be shared between threads, so a pass keeps its marks to itself.
class BackwardPass {
 public:
  struct Step {
    Step(History* history, size_t first_edge) : history(history), first_edge(first_edge) {}

    History* history;
    size_t first_edge;       // Where its operands' steps are, in `edges_`.
    bool is_target = false;  // Its gradient is a result.
    bool is_needed = false;  // A target is here, or behind it.
    GradientSum sum;
    Traced gradient;  // Of a target, after run(). A custom rule may have left it none.
  };

  // With no targets, every leaf is one.
  BackwardPass(std::span<const Seed> seeds, std::span<const Ref<History>> targets, const BackwardOptions& options)
      : options_(options), targets_are_leaves_(targets.empty()) {
    // A training step's pass is as long as the last one, and moving the steps to grow the list is costly.
    static thread_local constinit size_t last_length = 0;
    steps_.reserve(last_length);
    edges_.reserve(2 * last_length);
    shared_.reserve(last_length);
    for (const Ref<History>& target : targets) shared_.emplace(target.get(), Mark{.is_target = true});
    for (const Seed& seed : seeds) {
      const int32_t step = visit(*seed.history);
      steps_[step].sum.add(with_history(seed.gradient));
    }
    last_length = steps_.size();
  }

  void run() {
    if (calls_.size() < 2) {
      for (auto id = static_cast<int32_t>(steps_.size()) - 1; id >= 0; --id) run_step(id);
    } else {
      for (const int32_t id : latest_call_first()) run_step(id);
    }
    for (const auto& [sink, gradient] : retained_) sink->accumulate(gradient);
  }

  std::span<const Step> steps() const { return steps_; }

  Traced gradient_of(const History& target) const {
    const int32_t step = shared_.at(&target).step;
    return step == kNone ? Traced() : steps_[step].gradient;
  }

 private:
  struct Mark {
    int32_t step = kNone;
    bool is_target = false;
  };

  // It is built where it stays, since copying words that were just written stalls the processor.
  struct Frame {
    Frame(History* history, Mark* mark, size_t first_edge) : history(history), mark(mark), first_edge(first_edge) {}

    History* history;
    Mark* mark;  // Null if the history has one owner, and so is met only once.
    size_t first_edge;
    size_t next_operand = 0;
  };

  Traced with_history(const Traced& variable) const { return options_.create_graph ? variable : variable.detached(); }

  // The history's step if it has one. Otherwise it is now on top of the stack.
  int32_t enter(History& history) {
    Mark* const mark = history.references() > 1 ? &shared_[&history] : nullptr;
    if (mark != nullptr && mark->step != kNone) return mark->step;
    stack_.emplace_back(&history, mark, edges_.size());
    for (size_t operand = 0; operand < history.operands.size(); ++operand) edges_.push_back(kNone);
    return kNone;
  }

  // Gives the top of the stack its step, now that its operands have theirs.
  int32_t leave() {
    const Frame& frame = stack_.back();
    History* const history = frame.history;
    const auto id = static_cast<int32_t>(steps_.size());
    Step& step = steps_.emplace_back(history, frame.first_edge);
    step.is_target = targets_are_leaves_ ? history->is_leaf() : frame.mark != nullptr && frame.mark->is_target;
    step.is_needed = step.is_target || has_needed_operand(step);
    if (frame.mark != nullptr) frame.mark->step = id;
    if (is_call(*history)) calls_[id].resize(history->callbacks->rule->output_count());
    stack_.pop_back();
    return id;
  }

  int32_t visit(History& root) {
    int32_t step = enter(root);
    while (!stack_.empty()) {
      Frame& frame = stack_.back();
      if (step != kNone) edges_[frame.first_edge + frame.next_operand - 1] = step;
      if (frame.next_operand == frame.history->operands.size()) {
        step = leave();
      } else {
        History* const operand = frame.history->operands[frame.next_operand++].history.get();
        step = operand != nullptr ? enter(*operand) : kNone;
      }
    }
    return step;
  }

  bool is_needed(const Step& step, size_t operand) const {
    const int32_t source = edges_[step.first_edge + operand];
    return source != kNone && steps_[source].is_needed;
  }

  bool has_needed_operand(const Step& step) const {
    for (size_t operand = 0; operand < step.history->operands.size(); ++operand) {
      if (is_needed(step, operand)) return true;
    }
    return false;
  }

  Traced take_saved(Value& value, History* history) const {
    if (!value) return {};
    return Traced(options_.retain_graph ? value : std::move(value), options_.create_graph ? history : nullptr);
  }

  void take_saved_values(History& history, Application& application) const {
    if (!saved_values(history).any()) return;
    const std::scoped_lock lock(history.lock);
    WEFT_CHECK(!history.was_released,
               "backward: an earlier pass through this graph freed its saved values; give that pass retain_graph");
    for (size_t i = 0; i < history.operands.size(); ++i) {
      application.saved[i] = take_saved(history.operands[i].value, history.operands[i].history.get());
    }
    application.result = take_saved(history.result, &history);
    history.was_released = !options_.retain_graph;
  }

  // An order in which custom rules run in the reverse of their calls' order, whatever the graph's shape. Processes
  // whose rules talk to each other then agree on it.
  std::vector<int32_t> latest_call_first() const {
    std::vector<int64_t> latest(steps_.size(), -1);  // The last call at or behind each step.
    for (size_t id = 0; id < steps_.size(); ++id) {
      const History& history = *steps_[id].history;
      if (is_call(history)) latest[id] = history.op.detail;
      for (size_t operand = 0; operand < history.operands.size(); ++operand) {
        const int32_t source = edges_[steps_[id].first_edge + operand];
        if (source != kNone) latest[id] = std::max(latest[id], latest[source]);
      }
    }
    std::vector<int32_t> order(steps_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, std::greater(), [&](int32_t id) { return std::pair(latest[id], id); });
    return order;
  }

  void run_step(int32_t id) {
    Step& step = steps_[id];
    if (!step.is_needed) return;
    History& history = *step.history;
    const trace::BackwardScope scope(history.site);
    if (is_call(history)) return propagate_through_call(id);

    Traced gradient = step.sum.take(history.shape);
    if (!gradient) return;
    if (history.is_watched.load(std::memory_order_relaxed)) [[unlikely]] {
      gradient = with_history(run_hooks(history, std::move(gradient), options_.create_graph));
      if (auto sink = retaining_sink(history)) retained_.emplace_back(std::move(sink), gradient);
    }
    if (options_.on_gradient) options_.on_gradient(gradient.value);
    if (step.is_target) step.gradient = gradient;
    if (has_needed_operand(step)) propagate(step, std::move(gradient));
  }

  void propagate_through_call(int32_t id) {
    const Step& step = steps_[id];
    CustomRequest request{.call = *step.history,
                          .outputs = std::move(calls_.at(id)),
                          .is_needed = {},
                          .retain_graph = options_.retain_graph,
                          .create_graph = options_.create_graph};
    const size_t count = step.history->operands.size();
    for (size_t operand = 0; operand < count; ++operand) request.is_needed.push_back(is_needed(step, operand));
    const std::vector<Traced> gradients = step.history->callbacks->rule->gradients(request);
    for (size_t operand = 0; operand < count; ++operand) {
      if (!request.is_needed[operand] || !gradients[operand]) continue;
      steps_[edges_[step.first_edge + operand]].sum.add(with_history(gradients[operand]));
    }
  }

  void propagate_by_formula(const Step& step, const Application& application) {
    const size_t count = step.history->operands.size();
    std::bitset<3> needed;
    for (size_t operand = 0; operand < count; ++operand) needed[operand] = is_needed(step, operand);
    Gradients gradients = step.history->callbacks->formula(application, needed);
    // What the formula holds goes with the saved values. Any later pass stops at those.
    if (!options_.retain_graph) step.history->callbacks->formula = nullptr;
    for (size_t operand = 0; operand < count; ++operand) {
      if (!needed[operand]) continue;
      Traced& contribution = gradients[operand];
      contribution.value = trace::placed(std::move(contribution.value), application.gradient.value.node().device);
      steps_[edges_[step.first_edge + operand]].sum.add(std::move(contribution));
    }
  }

  void propagate(const Step& step, Traced gradient) {
    History& history = *step.history;
    if (history.op.primitive == trace::Primitive::external_result) {
      CustomOutput& output = calls_.at(edges_[step.first_edge])[history.op.detail];
      output.history = &history;
      output.gradient = output.gradient ? add_gradients(output.gradient, gradient) : std::move(gradient);
      return;
    }
    const trace::DeviceId device = gradient.value.node().device;
    Application application{.history = history, .saved = {}, .result = {}, .gradient = std::move(gradient)};
    take_saved_values(history, application);
    if (history.rule != nullptr && history.rule->gradient == nullptr) return propagate_by_formula(step, application);
    for (size_t operand = 0; operand < history.operands.size(); ++operand) {
      if (!is_needed(step, operand)) continue;
      GradientSum& sum = steps_[edges_[step.first_edge + operand]].sum;
      Traced contribution = operand_gradient(application, operand);
      // A gradient of zeros is made from no tensor.
      if (contribution) contribution.value = trace::placed(std::move(contribution.value), device);
      if (history.op.primitive == trace::Primitive::piece) {
        sum.add_piece(history.ranges[0], std::move(contribution));
      } else if (history.op.primitive == trace::Primitive::slice) {
        sum.add_slice(history.ranges[0], std::move(contribution));
      } else {
        sum.add(std::move(contribution));
      }
    }
  }

  const BackwardOptions& options_;
  bool targets_are_leaves_;
  std::vector<Step> steps_;  // Operands come before their users.
  std::vector<int32_t> edges_;
  std::vector<Frame> stack_;
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_map<const History*, Mark> shared_{&arena_};
  std::unordered_map<int32_t, std::vector<CustomOutput>> calls_;  // By step.
  std::vector<std::pair<std::shared_ptr<GradientSink>, Traced>> retained_;
};

// Whether a pass through it only records.
bool can_be_rehearsed(History* history) {
  const std::scoped_lock lock(history->lock);
  return !history->is_watched.load(std::memory_order_relaxed) && !is_call(*history) && !history->was_released;
}

void list_saved_values(History& history, std::vector<Value>& saved) {
  const std::scoped_lock lock(history.lock);
  for (const Traced& operand : history.operands) {
    if (operand.value) saved.push_back(operand.value);
  }
  if (history.result) saved.push_back(history.result);
}

void release_saved_values(History& history) {
  if (!saved_values(history).any()) return;
  const std::scoped_lock lock(history.lock);
  for (Traced& operand : history.operands) operand.value = {};
  history.result = {};
  if (history.callbacks) history.callbacks->formula = nullptr;
  history.was_released = true;
}

void hand_to_sink(const History& leaf, const Traced& gradient) {
  const trace::BackwardScope scope(trace::kUnknownSite);
  if (const std::shared_ptr<GradientSink> sink = leaf.sink.lock()) sink->accumulate(gradient);
}

}  // namespace

Rehearsed rehearse(const Seed& seed) {
  const BackwardOptions options{.retain_graph = true, .create_graph = false, .on_gradient = {}};
  BackwardPass pass({&seed, 1}, {}, options);
  auto rehearsal = std::make_unique<Rehearsal>();
  for (const BackwardPass::Step& step : pass.steps()) rehearsal->histories.push_back(step.history);
  if (!std::ranges::all_of(rehearsal->histories, can_be_rehearsed)) return {};
  try {
    pass.run();
  } catch (const Error&) {
    return {};  // The real pass will say why, if there is one.
  }

  Rehearsed result;
  for (const BackwardPass::Step& step : pass.steps()) {
    list_saved_values(*step.history, result.saved);
    if (!step.gradient) continue;
    result.gradients.push_back(step.gradient.value);
    rehearsal->leaf_gradients.emplace_back(step.history, step.gradient);
  }
  History& root = *seed.history;
  const std::scoped_lock lock(root.lock);
  if (!root.callbacks) root.callbacks = std::make_unique<Callbacks>();
  root.callbacks->rehearsal = std::move(rehearsal);
  return result;
}

bool accumulate_rehearsed(History& root, bool retain_graph) {
  std::unique_ptr<Rehearsal> rehearsal;
  if (const std::scoped_lock lock(root.lock); root.callbacks) rehearsal = std::move(root.callbacks->rehearsal);
  if (!rehearsal || !std::ranges::all_of(rehearsal->histories, can_be_rehearsed)) return false;
  if (!retain_graph) {
    for (History* const history : rehearsal->histories) release_saved_values(*history);
  }
  for (const auto& [leaf, gradient] : rehearsal->leaf_gradients) hand_to_sink(*leaf, gradient);
  return true;
}

void accumulate_gradients(std::span<const Seed> seeds, const BackwardOptions& options) {
  BackwardPass pass(seeds, {}, options);
  pass.run();
  for (const BackwardPass::Step& step : pass.steps()) {
    if (step.gradient) hand_to_sink(*step.history, step.gradient);
  }
}

std::vector<Traced> gradients(std::span<const Seed> seeds, std::span<const Ref<History>> targets,
                              const BackwardOptions& options) {
  BackwardPass pass(seeds, targets, options);
  pass.run();
  std::vector<Traced> results;
  results.reserve(targets.size());
  for (const Ref<History>& target : targets) results.push_back(pass.gradient_of(*target));
  return results;
}

}  // namespace weft::autograd
