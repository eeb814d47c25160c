#include "autograd/backward.hpp"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <mutex>
#include <queue>
#include <ranges>
#include <unordered_map>

#include "autograd/callbacks.hpp"
#include "autograd/gradient_sum.hpp"
#include "autograd/vjp.hpp"
#include "trace/subgraph.hpp"

namespace weft::ad {
namespace {

constexpr int32_t kNone = -1;
constexpr const char* kWasReleased =
    "backward: an earlier pass through this graph freed its saved values; give that pass retain_graph";

// A pass through nodes with no side effects only records, so it can be cached or speculated.
bool has_effects(const GradNode& grad_node) {
  return (grad_node.vjp != nullptr && grad_node.vjp->has_effects) ||
         grad_node.has_hooks.load(std::memory_order_relaxed);
}

bool gives_rows(const GradNode& grad_node) { return grad_node.vjp != nullptr && grad_node.vjp->gives_rows; }

int64_t bytes_of(const Value& value) {
  constexpr int64_t kMostCounted = int64_t{1} << 40;
  return std::min(size_hint(trace::numel(value.shape())), kMostCounted) * elementSize(value.dtype());
}

// Zero for a parameter, or a view of one, as far as can be told without a lock: those are in memory anyway.
int64_t activation_bytes(const Value& saved) {
  return is_ready(saved) || saved.node().op.primitive == trace::Primitive::permute ? 0 : bytes_of(saved);
}

void hand_to_sink(const GradNode& leaf, const Variable& gradient, const SharedRows& rows) {
  const trace::ProvenanceScope scope(trace::backward_of(trace::kUnknownSite));
  if (const std::shared_ptr<GradientSink> sink = leaf.sink.lock()) sink->accumulate(gradient, rows);
}

void add_fields(const GradNode& grad_node, trace::Signature& signature) {
  signature.add(grad_node.op);
  if (grad_node.vjp != nullptr) {
    signature.add(reinterpret_cast<uintptr_t>(grad_node.vjp));
    const trace::Composite::Words words = grad_node.callee ? grad_node.callee->words() : trace::Composite::Words();
    signature.add(grad_node.attribute, words.size());
    for (const uint64_t word : words) signature.add(word);
  } else {
    signature.add(0);
  }
  signature.add(grad_node.site, grad_node.shape.size());
  signature.add(grad_node.operands.size(), grad_node.ranges.size());
  for (const Size& extent : grad_node.shape) signature.add_size(extent);
  for (const Range& range : grad_node.ranges) {
    signature.add(range.dim, range.step);
    signature.add_size(range.start);
    signature.add_size(range.length);
  }
}

// GradNodes may be shared between threads, so a pass keeps its state in its own Steps, one for each GradNode.
class BackwardPass {
 public:
  struct Step {
    Step(GradNode* grad_node, size_t first_edge) : grad_node(grad_node), first_edge(first_edge) {}

    GradNode* grad_node;
    size_t first_edge;       // Where its operands' steps are, in `edges_`.
    size_t first_saved = 0;  // Where its saved values are among a cached subgraph's parameters.
    size_t saved_count = 0;
    bool is_target = false;  // Its gradient is a result.
    bool is_needed = false;  // It is a target, or leads to one.
    GradientSum sum;
    Variable gradient;  // Of a target, after run(). Null if a custom VJP returned none.
    SharedRows rows;    // The same, if it is a list of rows.
  };

  // With no targets, every leaf is one.
  // NOLINTNEXTLINE(*-member-init): an arena needs no clearing.
  BackwardPass(std::span<const Seed> seeds, std::span<const Ref<GradNode>> targets, const BackwardOptions& options)
      : seeds_(seeds), options_(options), targets_are_leaves_(targets.empty()) {
    // A training step's pass is as long as the last one, and moving the steps to grow the list is costly.
    static thread_local constinit size_t last_length = 0;
    steps_.reserve(last_length);
    edges_.reserve(2 * last_length);
    shared_.reserve(last_length);
    for (const Ref<GradNode>& target : targets) shared_.emplace(target.get(), Mark{.is_target = true});
    for (const Seed& seed : seeds) seed_steps_.push_back(visit(*seed.grad_node));
    last_length = steps_.size();
  }

  void run() {
    // Caching a shorter pass gains nothing. A longer one must be interruptible by the budget for pending work.
    constexpr size_t kFewestSteps = 8;
    constexpr size_t kMostSteps = 16384;
    const bool suits_cache = options_.may_use_cache && targets_are_leaves_ && !options_.create_graph && !has_effects_ &&
                             !has_rows_ && steps_.size() >= kFewestSteps && steps_.size() <= kMostSteps;
    suits_cache ? run_as_subgraph() : run_steps();
  }

  std::span<const Step> steps() const { return steps_; }

  Variable gradient_of(const GradNode& target) const {
    const int32_t step = shared_.at(&target).step;
    return step == kNone ? Variable() : steps_[step].gradient;
  }

 private:
  struct Mark {
    int32_t step = kNone;
    bool is_target = false;
  };

  // Constructed in place, since copying words that were just written causes a store-forwarding stall.
  struct Frame {
    Frame(GradNode* grad_node, Mark* mark, size_t first_edge)
        : grad_node(grad_node), mark(mark), first_edge(first_edge) {}

    GradNode* grad_node;
    Mark* mark;  // Null if the node has one owner, and so is visited only once.
    size_t first_edge;
    size_t next_operand = 0;
  };

  void run_steps() {
    for (size_t i = 0; i < seeds_.size(); ++i)
      steps_[seed_steps_[i]].sum.add(is_in_subgraph() ? Variable(parameters_[i])
                                                      : detached_unless_create_graph(seeds_[i].gradient));
    if (has_effects_) return run_latest_first();
    for (auto id = static_cast<int32_t>(steps_.size()) - 1; id >= 0; --id) run_step(id);
  }

  bool is_in_subgraph() const { return !parameters_.empty(); }

  // The subgraph takes the seeds and then the saved values, and returns the targets' gradients.
  void run_as_subgraph() {
    constexpr size_t kWordsPerStep = 14;
    trace::Signature signature("backward", kWordsPerStep * steps_.size());
    signature.add(steps_.size(), seeds_.size());
    for (const Step& step : steps_) {
      add_fields(*step.grad_node, signature);
      for (size_t i = 0; i < step.grad_node->operands.size(); ++i) signature.add(edges_[step.first_edge + i]);
    }
    for (const int32_t step : seed_steps_) signature.add(step);
    if (signature.has_symbols()) return run_steps();

    trace::Operands parameters;
    parameters.reserve(seeds_.size() + (2 * steps_.size()));
    for (const Seed& seed : seeds_) parameters.push_back(seed.gradient.value);
    for (Step& step : steps_ | std::views::reverse) {
      step.first_saved = parameters.size();
      if (step.is_needed)
        take_saved_values(*step.grad_node, [&](Value value) { parameters.push_back(std::move(value)); });
      step.saved_count = parameters.size() - step.first_saved;
    }

    auto targets = steps_ | std::views::filter(&Step::is_target);
    const auto record = [&](std::span<const Value> given) {
      parameters_ = given;
      run_steps();
      std::vector<Value> gradients;
      for (Step& target : targets) gradients.push_back(std::move(target.gradient.value));
      return gradients;
    };
    std::vector<Value> gradients = call_subgraph(std::move(signature), std::move(parameters), record);
    for (size_t i = 0; Step & target : targets) target.gradient = Variable(std::move(gradients[i++]));
  }

  Variable detached_unless_create_graph(const Variable& variable) const {
    return options_.create_graph ? variable : variable.detached();
  }

  // Returns the node's step if it has been visited. Otherwise pushes it on the stack, and returns kNone.
  int32_t enter(GradNode& grad_node) {
    Mark* const mark = grad_node.references() > 1 ? &shared_[&grad_node] : nullptr;
    if (mark != nullptr && mark->step != kNone) return mark->step;
    stack_.emplace_back(&grad_node, mark, edges_.size());
    for (size_t operand = 0; operand < grad_node.operands.size(); ++operand) edges_.push_back(kNone);
    return kNone;
  }

  // Gives the top of the stack its step, now that its operands have theirs.
  int32_t leave() {
    const Frame& frame = stack_.back();
    GradNode* const grad_node = frame.grad_node;
    const auto id = static_cast<int32_t>(steps_.size());
    Step& step = steps_.emplace_back(grad_node, frame.first_edge);
    step.is_target = targets_are_leaves_ ? grad_node->is_leaf() : frame.mark != nullptr && frame.mark->is_target;
    step.is_needed = step.is_target || has_needed_operand(step);
    if (frame.mark != nullptr) frame.mark->step = id;
    has_effects_ = has_effects_ || has_effects(*grad_node);
    has_rows_ = has_rows_ || gives_rows(*grad_node);
    stack_.pop_back();
    return id;
  }

  int32_t visit(GradNode& root) {
    int32_t step = enter(root);
    while (!stack_.empty()) {
      Frame& frame = stack_.back();
      if (step != kNone) edges_[frame.first_edge + frame.next_operand - 1] = step;
      if (frame.next_operand == frame.grad_node->operands.size()) {
        step = leave();
      } else {
        GradNode* const operand = frame.grad_node->operands[frame.next_operand++].grad_node.get();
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
    for (size_t operand = 0; operand < step.grad_node->operands.size(); ++operand) {
      if (is_needed(step, operand)) return true;
    }
    return false;
  }

  // Calls `take` on each saved value: the operands in order, and then the result.
  template <class Take>
  void take_saved_values(GradNode& grad_node, const Take& take) const {
    const SavedValues saved = saved_values(grad_node);
    if (!saved.any()) return;
    const std::scoped_lock lock(grad_node.lock);
    WEFT_CHECK(!grad_node.was_released, kWasReleased);
    const bool keeps = options_.retain_graph || grad_node.saves_only_constants;
    const auto take_one = [&](Value& value) {
      if (!keeps && options_.released_bytes != nullptr) *options_.released_bytes += activation_bytes(value);
      take(keeps ? value : std::move(value));
    };
    for (size_t i = 0; i < grad_node.operands.size(); ++i) {
      if (saved.has(i)) take_one(grad_node.operands[i].value);
    }
    if (saved.result) take_one(grad_node.result);
    grad_node.was_released = !keeps;
  }

  void give_saved_values(const Step& step, VjpContext& context) const {
    GradNode& grad_node = *step.grad_node;
    const SavedValues saved = saved_values(grad_node);
    if (!saved.any()) return;
    context.saved.resize(grad_node.operands.size());
    size_t operand = 0;
    const auto give = [&](Value value) {
      while (operand < grad_node.operands.size() && !saved.has(operand)) ++operand;
      const bool is_result = operand == grad_node.operands.size();
      GradNode* const source = is_result ? &grad_node : grad_node.operands[operand].grad_node.get();
      (is_result ? context.result : context.saved[operand++]) =
          Variable(std::move(value), options_.create_graph ? source : nullptr);
    };
    if (!is_in_subgraph()) return take_saved_values(grad_node, give);
    for (const Value& parameter : parameters_.subspan(step.first_saved, step.saved_count)) give(parameter);
  }

  // PyTorch's order, which hooks and custom functions can observe. Of the steps whose gradients are complete, leaves
  // run first, and then the op that was called last. So processes whose VJPs talk to each other agree on the order too.
  void run_latest_first() {
    std::vector<int32_t> users_left(steps_.size());
    for (const int32_t source : edges_) {
      if (source != kNone) ++users_left[source];
    }
    std::priority_queue<std::pair<int32_t, int32_t>> ready;
    const uint32_t origin = steps_.back().grad_node->sequence_number;
    const auto add_if_ready = [&](int32_t id) {
      const GradNode& grad_node = *steps_[id].grad_node;
      const auto lateness = static_cast<int32_t>(grad_node.sequence_number - origin);
      if (users_left[id] == 0) ready.emplace(grad_node.is_leaf() ? INT32_MAX : lateness, id);
    };
    for (int32_t id = 0; id < std::ssize(steps_); ++id) add_if_ready(id);
    while (!ready.empty()) {
      const int32_t id = ready.top().second;
      ready.pop();
      run_step(id);
      Step& step = steps_[id];
      if (targets_are_leaves_ && step.gradient)
        hand_to_sink(*step.grad_node, std::exchange(step.gradient, {}), step.rows);
      for (const int32_t source : std::span(edges_).subspan(step.first_edge, step.grad_node->operands.size())) {
        if (source == kNone) continue;
        --users_left[source];
        add_if_ready(source);
      }
    }
  }

  void run_step(int32_t id) {
    Step& step = steps_[id];
    if (!step.is_needed) return;
    GradNode& grad_node = *step.grad_node;
    const trace::ProvenanceScope scope(trace::backward_of(grad_node.site));
    if (is_tuple(grad_node)) {
      if (has_needed_operand(step)) propagate(step, {}, std::move(tuples_[id]));
      return;
    }

    if (has_rows_ && step.is_target && !options_.create_graph && !grad_node.has_hooks) step.rows = step.sum.only_rows();
    Variable gradient = step.sum.take(grad_node.shape);
    if (!gradient) return;
    if (grad_node.has_hooks.load(std::memory_order_relaxed) && !is_in_subgraph()) [[unlikely]] {
      gradient = detached_unless_create_graph(run_hooks(grad_node, std::move(gradient), options_.create_graph));
      if (const auto sink = retaining_sink(grad_node)) sink->accumulate(gradient, nullptr);
    }
    if (options_.on_gradient && !is_in_subgraph()) options_.on_gradient(gradient.value);
    if (step.is_target && options_.observe) options_.observe(nullptr, gradient);
    if (step.is_target) step.gradient = gradient;
    if (!has_needed_operand(step)) return;
    if (grad_node.op.primitive == trace::Primitive::result) return hand_to_tuple(step, std::move(gradient));
    propagate(step, std::move(gradient), {});
  }

  void hand_to_tuple(const Step& step, Variable gradient) {
    std::vector<ResultGradient>& results = tuples_[edges_[step.first_edge]];
    const auto position = static_cast<size_t>(step.grad_node->op.position());
    if (results.size() <= position) results.resize(position + 1);
    ResultGradient& result = results[position];
    result.grad_node = step.grad_node;
    result.gradient = result.gradient ? add_gradients(result.gradient, gradient) : std::move(gradient);
  }

  void propagate(const Step& step, Variable gradient, std::vector<ResultGradient> results) {
    GradNode& grad_node = *step.grad_node;
    const size_t count = grad_node.operands.size();
    // A gradient of zeros has no device of its own, so it takes that of the result's gradient.
    const trace::DeviceId device = gradient ? gradient.value.node().device : trace::kUnplaced;
    VjpContext context{.grad_node = grad_node,
                       .gradient = std::move(gradient),
                       .results = std::move(results),
                       .retain_graph = options_.retain_graph,
                       .create_graph = options_.create_graph};
    for (size_t operand = 0; operand < count; ++operand) context.is_needed.push_back(is_needed(step, operand));
    give_saved_values(step, context);
    Gradients gradients = grad_node.vjp != nullptr ? grad_node.vjp->apply(context) : Gradients();
    gradients.resize(grad_node.vjp != nullptr ? count : 0);

    for (size_t operand = 0; operand < count; ++operand) {
      if (!context.is_needed[operand]) continue;
      Variable addend = grad_node.vjp != nullptr ? std::move(gradients[operand]) : primitive_gradient(context, operand);
      if (!addend) continue;
      if (!options_.create_graph) addend.grad_node = nullptr;
      if (device != trace::kUnplaced) addend.value = trace::placed(std::move(addend.value), device);
      if (options_.observe) options_.observe(&grad_node, addend);
      GradientSum& sum = steps_[edges_[step.first_edge + operand]].sum;
      if (grad_node.op.primitive == trace::Primitive::piece) {
        sum.add_piece(grad_node.ranges[0], std::move(addend));
      } else if (grad_node.op.primitive == trace::Primitive::slice) {
        sum.add_slice(grad_node.ranges[0], std::move(addend));
      } else if (gives_rows(grad_node)) {
        sum.add_rows({.index = context.saved[1], .values = std::move(addend), .is_sparse = grad_node.attribute != 0});
      } else {
        sum.add(std::move(addend));
      }
    }
  }

  std::span<const Seed> seeds_;
  const BackwardOptions& options_;
  bool targets_are_leaves_;
  bool has_effects_ = false;
  bool has_rows_ = false;              // A cached subgraph would return only the dense form of a list of rows.
  std::span<const Value> parameters_;  // Of the cached subgraph that is being recorded, if one is.
  trace::SmallVector<int32_t, 2> seed_steps_;
  std::vector<Step> steps_;  // Operands come before their users.
  trace::SmallVector<int32_t, 32> edges_;
  trace::SmallVector<Frame, 8> stack_;
  std::array<std::byte, 1024> first_block_;  // Of `arena_`. It is enough for a short pass.
  std::pmr::monotonic_buffer_resource arena_{first_block_.data(), first_block_.size()};
  std::pmr::unordered_map<const GradNode*, Mark> shared_{&arena_};
  std::unordered_map<int32_t, std::vector<ResultGradient>> tuples_;  // By step.
};

bool can_be_speculated(GradNode* grad_node) {
  const std::scoped_lock lock(grad_node->lock);
  return !has_effects(*grad_node) && !grad_node->was_released;
}

void list_saved_values(GradNode& grad_node, std::vector<Value>& saved) {
  if (grad_node.saves_only_constants) return;
  const std::scoped_lock lock(grad_node.lock);
  for (const Variable& operand : grad_node.operands) {
    if (operand.value) saved.push_back(operand.value);
  }
  if (grad_node.result) saved.push_back(grad_node.result);
}

void release_saved_values(GradNode& grad_node) {
  if (!saved_values(grad_node).any() || grad_node.saves_only_constants) return;
  const std::scoped_lock lock(grad_node.lock);
  for (Variable& operand : grad_node.operands) operand.value = {};
  grad_node.result = {};
  grad_node.was_released = true;
}

// A factor is applied to float16 gradients to keep them from underflowing, so it must come before the pass.
bool can_be_scaled_afterwards(const GradNode* grad_node) {
  const ScalarType dtype = grad_node->op.dtype;
  return is_tuple(*grad_node) || dtype == kFloat32 || dtype == kFloat64 || dtype == kBFloat16;
}

Variable scaled(const Variable& gradient, const Variable& factor) {
  const ScalarType wide = gradient.dtype() == kFloat64 ? kFloat64 : kFloat32;
  return cast(cast(gradient, wide) * expand(cast(reshape(factor, {}), wide), gradient.shape()), gradient.dtype());
}

}  // namespace

Speculation speculate_backward(const Seed& seed, bool may_use_cache) {
  const BackwardOptions options{.retain_graph = true, .may_use_cache = may_use_cache, .on_gradient = {}};
  BackwardPass pass({&seed, 1}, {}, options);
  auto speculative = std::make_unique<SpeculativeBackward>();
  for (const BackwardPass::Step& step : pass.steps()) speculative->grad_nodes.push_back(step.grad_node);
  if (!std::ranges::all_of(speculative->grad_nodes, can_be_speculated)) return {};
  try {
    pass.run();
  } catch (const Error&) {
    return {};  // The real pass will say why, if there is one.
  }

  Speculation result;
  for (const BackwardPass::Step& step : pass.steps()) {
    list_saved_values(*step.grad_node, result.saved);
    if (!step.gradient) continue;
    result.gradients.push_back(step.rows ? step.rows->values.value : step.gradient.value);
    speculative->leaf_gradients.emplace_back(step.grad_node, step.gradient, step.rows);
  }
  GradNode& root = *seed.grad_node;
  const std::scoped_lock lock(root.lock);
  if (!root.callbacks) root.callbacks = std::make_unique<Callbacks>();
  root.callbacks->speculative = std::move(speculative);
  return result;
}

bool commit_speculation(const Seed& seed, const Ref<GradNode>& loss, const BackwardOptions& options) {
  std::unique_ptr<SpeculativeBackward> speculative;
  if (const std::scoped_lock lock(loss->lock); loss->callbacks) speculative = std::move(loss->callbacks->speculative);
  if (!speculative || !std::ranges::all_of(speculative->grad_nodes, can_be_speculated)) return false;
  if (seed.grad_node != loss) {
    if (!std::ranges::all_of(speculative->grad_nodes, can_be_scaled_afterwards)) return false;
    const Variable factor =
        gradients({&seed, 1}, {&loss, 1}, {.retain_graph = options.retain_graph, .on_gradient = {}}).front();
    const trace::ProvenanceScope scope(trace::backward_of(seed.grad_node->site));
    for (auto& [leaf, gradient, rows] : speculative->leaf_gradients) {
      gradient = scaled(gradient, factor);
      if (rows)
        rows = std::make_shared<RowGradient>(RowGradient{rows->index, scaled(rows->values, factor), rows->is_sparse});
    }
  }
  if (!options.retain_graph) {
    for (GradNode* const grad_node : speculative->grad_nodes) release_saved_values(*grad_node);
  }
  for (const auto& [leaf, gradient, rows] : speculative->leaf_gradients) {
    // The pass has run, so it is the gradients that are held until they have been added up.
    if (options.released_bytes != nullptr)
      *options.released_bytes += bytes_of(rows ? rows->values.value : gradient.value);
    hand_to_sink(*leaf, gradient, rows);
  }
  return true;
}

void accumulate_gradients(std::span<const Seed> seeds, const BackwardOptions& options) {
  BackwardPass pass(seeds, {}, options);
  pass.run();
  for (const BackwardPass::Step& step : pass.steps()) {
    if (step.gradient) hand_to_sink(*step.grad_node, step.gradient, step.rows);
  }
}

std::vector<Variable> gradients(std::span<const Seed> seeds, std::span<const Ref<GradNode>> targets,
                                const BackwardOptions& options) {
  BackwardPass pass(seeds, targets, options);
  pass.run();
  std::vector<Variable> results;
  results.reserve(targets.size());
  for (const Ref<GradNode>& target : targets) results.push_back(pass.gradient_of(*target));
  return results;
}

}  // namespace weft::ad
