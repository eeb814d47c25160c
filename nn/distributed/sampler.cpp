#include "weft/distributed/sampler.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "nn/distributed/agreement.hpp"
#include "weft/distributed/collectives.hpp"
#include "weft/serialize/archive.hpp"

namespace weft::distributed {

struct Sampler::State {
  void deal() {
    std::vector<size_t> order(size);
    std::iota(order.begin(), order.end(), 0);
    std::seed_seq seeds{seed, seed >> 32, static_cast<uint64_t>(epochs_begun)};
    std::ranges::shuffle(order, std::mt19937_64(seeds));
    const size_t ranks = world_size();
    own.resize((size + ranks - 1) / ranks);
    for (size_t i = 0; i < own.size(); ++i) own[i] = order[((i * ranks) + rank()) % size];
  }

  size_t size = 0;
  uint64_t seed = 0;
  int64_t epochs_begun = 0;
  std::vector<size_t> own{};  // Empty before the first epoch.
  size_t index = 0;
  optional<size_t> delivered{};  // During a loader's pass: the examples handed to the program so far.
  std::weak_ptr<void> pass{};    // Expired once the program has left the loop, as by `break`.
  bool resumes_pass = false;
  BatchCount batches{};
};

Sampler::Sampler(size_t size, uint64_t seed) : state_(std::make_shared<State>(State{.size = size, .seed = seed})) {}

void Sampler::reset(optional<size_t> new_size) {
  state_->size = new_size.value_or(state_->size);
  ++state_->epochs_begun;
  state_->index = 0;
  state_->delivered.reset();
  state_->resumes_pass = false;
  state_->deal();
}

optional<std::vector<size_t>> Sampler::next(size_t batch_size) {
  if (state_->own.empty()) reset();
  const std::span rest = std::span(state_->own).subspan(std::min(state_->index, state_->own.size()));
  if (rest.empty()) return nullopt;
  const std::span batch = rest.first(std::min(batch_size, rest.size()));
  state_->index += batch.size();
  return std::vector(batch.begin(), batch.end());
}

// A program that names each epoch as it begins may name the one that is being resumed.
void Sampler::set_epoch(int64_t epoch) {
  if (state_->resumes_pass && epoch + 1 == state_->epochs_begun) return;
  state_->resumes_pass = false;
  state_->epochs_begun = epoch;
}

std::shared_ptr<void> Sampler::begin_pass() {
  // The batches of a pass that was abandoned, such as one that was only looked at, belong to no step.
  if (state_->delivered) state_->batches = {};
  if (!std::exchange(state_->resumes_pass, false)) reset();
  state_->delivered = state_->index;
  std::shared_ptr<void> pass = std::make_shared<bool>();
  state_->pass = pass;
  return pass;
}

void Sampler::deliver(size_t batch_size) {
  state_->delivered = std::min(state_->delivered.value_or(0) + batch_size, state_->own.size());
  count_delivered_batch(state_->batches, static_cast<int64_t>(state_->size), /*is_end=*/false);
}

// The end counts as a batch, so that a rank which has skipped the last one is ahead too.
void Sampler::end_pass() {
  state_->delivered.reset();
  count_delivered_batch(state_->batches, static_cast<int64_t>(state_->size), /*is_end=*/true);
}

void Sampler::save(serialize::OutputArchive& archive) const {
  archive.write("epochs_begun", IValue(state_->epochs_begun));
  if (state_->own.empty()) return;
  archive.write("dealt", IValue(state_->delivered.value_or(state_->index) * world_size()));
  if ((state_->delivered && !state_->pass.expired()) || state_->resumes_pass)
    archive.write("resumes_pass", IValue(int64_t{1}));
}

void Sampler::load(serialize::InputArchive& archive) {
  archive.restore([&] {
    State& state = *state_;
    archive.put_back_on_failure(state);
    state = {.size = state.size, .seed = state.seed, .epochs_begun = archive.take_integer("epochs_begun").value_or(0)};
    if (!archive.contains("dealt")) return;
    state.index = static_cast<size_t>(archive.take_integer("dealt").value_or(0)) / world_size();
    state.resumes_pass = archive.contains("resumes_pass") && archive.take_integer("resumes_pass") != 0;
    state.deal();
  });
}

}  // namespace weft::distributed
