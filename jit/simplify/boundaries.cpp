#include "jit/simplify/boundaries.hpp"

#include <cstdlib>

namespace weft::jit {
namespace {

using trace::Size;

// Bisects from `known`, where `holds` is true, toward `limit`. Returns the furthest index found true, never `limit`.
template <class Holds>
int64_t furthest(int64_t known, int64_t limit, const Holds& holds) {
  while (std::abs(limit - known) > 1) {
    const int64_t middle = (known + limit) / 2;
    (holds(middle) ? known : limit) = middle;
  }
  return known;
}

}  // namespace

void Boundaries::add(const Size& offset) {
  if (!offset.is_constant()) symbolic_positions_.emplace(offset, std::ssize(offsets_));
  offsets_.push_back(offset);
}

std::optional<int64_t> Boundaries::position_of(const Size& offset) const {
  if (offset.is_constant()) return offset == 0 ? std::optional<int64_t>(0) : std::nullopt;
  const auto found = symbolic_positions_.find(offset);
  return found != symbolic_positions_.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<Boundaries> Boundaries::merged_with(const Boundaries& other, const SizeFacts& facts) const {
  Boundaries merged;
  int64_t mine = 0;
  int64_t theirs = 0;
  while (mine < pieces() && theirs < other.pieces()) {
    const Size& a = end(mine);
    const Size& b = other.end(theirs);
    if (a == b) {
      merged.add(end(mine++));
      ++theirs;
    } else if (b == extent() || (a != extent() && facts.is_at_most(a, b))) {
      merged.add(end(mine++));
    } else if (a == extent() || facts.is_at_most(b, a)) {
      merged.add(other.end(theirs++));
    } else {
      return std::nullopt;
    }
  }
  return merged;
}

std::optional<Boundaries::Run> Boundaries::run_between(const Size& from, const Size& to, const SizeFacts& facts) const {
  const auto is_before = [&](int64_t i) { return facts.is_at_most(offsets_[i], from); };
  const auto is_after = [&](int64_t i) { return facts.is_at_most(to, offsets_[i]); };
  const std::optional<int64_t> exact_first = position_of(from);
  const std::optional<int64_t> exact_last = position_of(to);

  Run run;
  run.first = exact_first ? *exact_first : furthest(0, exact_last.value_or(pieces()), is_before);
  if (run.first == pieces()) return std::nullopt;
  if (exact_last) {
    run.last = *exact_last;
  } else {
    run.last = is_after(run.first + 1) ? run.first + 1 : furthest(pieces(), run.first, is_after);
  }
  if (run.last <= run.first) return std::nullopt;
  if (run.last == run.first + 1) return run;

  const bool starts_inside = exact_first || facts.is_at_most(from, end(run.first));
  const bool ends_inside = exact_last || to == extent() || facts.is_at_most(start(run.last - 1), to);
  return starts_inside && ends_inside ? std::optional(run) : std::nullopt;
}

}  // namespace weft::jit
