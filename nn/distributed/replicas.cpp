#include "nn/distributed/replicas.hpp"

#include <mutex>
#include <unordered_set>

#include "nn/distributed/collective.hpp"
#include "weft/distributed/collectives.hpp"

namespace weft::distributed {
namespace {

struct AllReplicas {
  std::mutex mutex;  // It also guards what each has noted.
  std::vector<std::weak_ptr<Replicas>> list;
};

// Never destroyed, since a static optimizer may step during exit.
AllReplicas& all_replicas() {
  static auto* const instance = new AllReplicas();
  return *instance;
}

optional<weft::detail::Vote> vote_if_replicated(TensorList gradients) {
  bool is_replicated = false;
  const std::scoped_lock lock(all_replicas().mutex);
  for (const std::weak_ptr<Replicas>& each : all_replicas().list) {
    if (const std::shared_ptr<Replicas> replicas = each.lock()) is_replicated |= replicas->claim_for_step(gradients);
  }
  return is_replicated ? optional(vote_on_step()) : nullopt;
}

}  // namespace

std::shared_ptr<Replicas> Replicas::of(std::vector<Tensor> parameters) {
  auto replicas = std::make_shared<Replicas>();
  replicas->parameters_ = std::move(parameters);
  if (world_size() > 1) weft::detail::set_voter(vote_if_replicated);
  const std::scoped_lock lock(all_replicas().mutex);
  std::erase_if(all_replicas().list, std::mem_fn(&std::weak_ptr<Replicas>::expired));
  all_replicas().list.push_back(replicas);
  return replicas;
}

void Replicas::note_averaged() {
  const std::scoped_lock lock(all_replicas().mutex);
  averaged_.clear();
  for (const Tensor& parameter : parameters_) averaged_.push_back({.version = parameter._version()});
}

int64_t Replicas::updated_by_hand() const {
  const std::scoped_lock lock(all_replicas().mutex);
  int64_t count = 0;
  for (size_t i = 0; i < averaged_.size(); ++i) {
    if (averaged_[i].awaits_step && parameters_[i]._version() != averaged_[i].version) ++count;
  }
  return count;
}

bool Replicas::claim_for_step(TensorList gradients) {
  std::unordered_set<const void*> stepped;
  for (const Tensor& gradient : gradients) stepped.insert(gradient.unsafeGetTensorImpl());
  bool has_any = false;
  for (size_t i = 0; i < averaged_.size(); ++i) {
    if (stepped.contains(parameters_[i].grad().unsafeGetTensorImpl()))
      has_any |= std::exchange(averaged_[i].awaits_step, false);
  }
  return has_any;
}

}  // namespace weft::distributed
