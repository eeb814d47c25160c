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

// Finds the cached key nearest to the one that missed, and describes the difference. Call consider() for each cached
// key.
class MissExplainer {
 public:
  MissExplainer(const trace::Key& key, const jit::Options& options);

  // Of keys that are equally near, the first is kept. `plan` is its plan's number.
  void consider(const trace::Key& key, const jit::Options& options, int64_t plan);

  std::string text() const;

 private:
  // Counts of the hashed words in a key's form. Inserting a node shifts all later words, but barely changes these
  // counts.
  using Histogram = std::array<int32_t, 256>;
  // Compared in order: the distance between forms, whether the options differ, and how many numbers differ.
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
