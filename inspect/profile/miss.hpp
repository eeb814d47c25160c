// Why the plan cache missed, in words.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <tuple>

#include "jit/compiler.hpp"
#include "trace/key.hpp"

namespace weft::inspection {

// Is shown each cached key, and compares the one that missed with the most alike.
class MissExplainer {
 public:
  MissExplainer(const trace::Key& key, const jit::Options& options);

  // Of keys that are equally near, the first is kept. `plan` is its plan's number.
  void consider(const trace::Key& key, const jit::Options& options, int64_t plan);

  std::string text() const;

 private:
  // How often each word is in a key's form. Unlike the words' places, that barely changes when a node is inserted.
  using Histogram = std::array<int32_t, 256>;
  // In the form, then in the options, then in the numbers.
  using Distance = std::tuple<int64_t, bool, int64_t>;

  struct Cached {
    trace::Key key;
    jit::Options options;
    int64_t plan = 0;
    Distance distance;
  };

  static Histogram histogram_of(const trace::Key& key);
  Distance distance_to(const trace::Key& key, const jit::Options& options) const;

  const trace::Key& key_;
  const jit::Options options_;
  const Histogram histogram_;
  std::optional<Cached> nearest_;
};

// For a graph that has a plan already, whose guards fail for these scalars.
std::string explain_failed_guards(const trace::Graph& graph, std::span<const uint64_t> scalars,
                                  const jit::CompiledTrace& plan);

}  // namespace weft::inspection
