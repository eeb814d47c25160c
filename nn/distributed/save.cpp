// One file for all the ranks. They compare digests first, so that replicas are neither sent nor stored twice.
#include <algorithm>
#include <sstream>

#include "nn/distributed/collective.hpp"
#include "weft/core.hpp"
#include "weft/distributed/data_parallel.hpp"

namespace weft::distributed {
namespace {

using serialize::InputArchive;
using serialize::OutputArchive;

int64_t digest_of(const IValue& value) {
  std::string bytes = value.isString() ? value.toStringRef() : str(value.toTensor().dtype(), value.toTensor().sizes());
  if (value.isTensor()) {
    const size_t start = bytes.size();
    bytes.resize(start + value.toTensor().nbytes());
    value.toTensor().copy_to(std::as_writable_bytes(std::span(bytes).subspan(start)));
  }
  return static_cast<int64_t>(std::hash<std::string>()(bytes));
}

// The ranks' archives, on rank 0 alone or on all. They travel in long rows, since MPI counts rows in an int.
std::vector<InputArchive> collect(const OutputArchive& own, bool is_for_all) {
  constexpr int64_t kRowBytes = 4096;
  std::ostringstream stream;
  own.save_to(stream);
  std::string bytes = std::move(stream).str();
  const Tensor sizes = all_gather(tensor({std::ssize(bytes)}, kCPU));
  const auto rows_for = [](int64_t size) { return (size + kRowBytes - 1) / kRowBytes; };
  const int64_t own_rows = rows_for(std::ssize(bytes));
  bytes.resize(own_rows * kRowBytes);
  const Tensor rows = from_bytes(std::as_bytes(std::span(bytes)), {own_rows, kRowBytes}, dtype(kUInt8).device(kCPU));
  const Tensor received =
      is_for_all ? all_gather(rows) : all_to_all(rows, (arange(world_size(), kCPU) == 0) * own_rows).rows;
  const auto* next = static_cast<const char*>(received.data_ptr());
  std::vector<InputArchive> archives(is_for_all || rank() == 0 ? world_size() : 0);
  for (size_t from = 0; from < archives.size(); ++from) {
    const auto size = sizes[static_cast<int64_t>(from)].item<int64_t>();
    archives[from].load_from(next, size);
    next += rows_for(size) * kRowBytes;
  }
  return archives;
}

// Replicas always differ in these. Rank 0's stand for all, as in PyTorch, so that the file stays a plain one.
bool is_running_statistic(std::string_view name) {
  return name.ends_with("running_mean") || name.ends_with("running_var") || name.ends_with("num_batches_tracked");
}

// What this rank has that rank 0 does not, under the names that it will have in the file.
OutputArchive differences(const OutputArchive& own, const OutputArchive& digests, InputArchive& first_digests) {
  std::vector<std::string> differing;
  for (const auto& digest : digests.values()) {
    Tensor first;
    if (!first_digests.try_read(digest.key(), first) || !first.equal(digest->toTensor()))
      differing.push_back(digest.key());
  }
  const bool has_own_weights = std::ranges::any_of(differing, [&](const std::string& name) {
    const IValue& value = own.values()[name];
    return !own.is_buffer(name) && value.isTensor() && value.toTensor().is_floating_point();
  });
  OutputArchive part;
  for (const std::string& name : differing) {
    if (has_own_weights || !own.is_buffer(name)) {
      part.write(serialize::detail::name_on_rank(rank(), name), own.values()[name]);
    } else if (!is_running_statistic(name)) {
      part.write(serialize::detail::name_of_buffer(rank(), name), own.values()[name]);
    }
  }
  for (const std::string& name : first_digests.tensor_names()) {
    if (!own.values().contains(name)) part.write(serialize::detail::name_of_absence(rank(), name), IValue(true));
  }
  return part;
}

}  // namespace

void detail::save_every_rank(const std::function<void(OutputArchive&)>& write, const std::string& path) {
  OutputArchive own;
  OutputArchive digests;
  on_every_rank("save", [&] {
    write(own);
    for (const auto& entry : own.values()) digests.write(entry.key(), IValue(digest_of(entry.value())));
  });
  std::vector<InputArchive> parts = collect(differences(own, digests, collect(digests, true).front()), false);
  on_rank_zero([&] {
    const size_t own_count = own.values().size();
    for (const InputArchive& part : parts) {
      for (const auto& [name, value] : part.values()) own.write(name, value);
    }
    if (own.values().size() > own_count) own.write(serialize::detail::kRankCount, IValue(int64_t{world_size()}));
    own.save_to(path);
  });
}

}  // namespace weft::distributed
