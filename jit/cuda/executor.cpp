#include "jit/cuda/executor.hpp"

#include <cstring>
#include <set>

#include "jit/counters.hpp"
#include "kernels/cuda/gemm.hpp"
#include "kernels/cuda/memory.hpp"
#include "kernels/memory.hpp"

namespace weft::jit::cuda {
namespace {

namespace device = kernels::cuda;

using device::address_of;

struct BlockCounters {
  explicit BlockCounters(int number) : memory(device::allocate_uncounted(number, kBytes)) {
    device::Stream(number).clear(address_of(memory.get()), kBytes);
  }

  static constexpr int64_t kBytes = kCounterCount * sizeof(uint32_t);
  Data memory;
};

bool fits_in_parameters(const Layout& layout) {
  return !layout.table.has_formulas && std::ranges::all_of(layout.commands, [](const Command& command) {
    const auto* const launch = std::get_if<GridLaunch>(&command.call);
    return launch == nullptr || launch->word_count <= static_cast<int32_t>(ShortTable().size());
  });
}

}  // namespace

class Executor::Run {
 public:
  Run(Executor& owner, std::span<const Data> inputs, std::span<const uint64_t> scalars, std::vector<Data>& allocations,
      const LaunchLog* log)
      : owner_(owner),
        plan_(owner.plan_),
        device_(plan_.options.device),
        inputs_(inputs),
        scalars_(scalars),
        allocations_(allocations),
        log_(log),
        sizes_(given_sizes(plan_, scalars)),
        bases_(plan_.buffers.base_count) {
    bases_[kCounterBase] = address_of(device::per_device<BlockCounters>(device_).memory.get());
    for (size_t i = 0; i < inputs.size(); ++i) bases_[kFixedBases + i] = address_of(inputs[i].get());
    allocations.assign(plan_.buffers.base_count - plan_.buffers.first_output_base, nullptr);
  }

  void run() {
    FirstLayout& first = owner_.first_layout(sizes_);
    int32_t region = queue(first.layout, first.table, &first.replay);
    while (region < std::ssize(plan_.regions)) {
      const std::vector<SizeReadback> readbacks = request_sizes(region);
      if (!readbacks.empty()) readbacks.back().copy->done.wait();
      receive_sizes(readbacks);
      region = queue_from(region);
    }
    if (log_ != nullptr) add_to_log();
    allocations_.resize(plan_.buffers.output_count);
  }

 private:
  struct SizeReadback {
    int32_t symbol = 0;
    std::shared_ptr<const device::StagedCopy> copy;
  };

  struct TimedRegion {
    int32_t region = 0;
    std::unique_ptr<device::Event> start, end;
  };

  int32_t queue_from(int32_t region) {
    const Layout layout = lay_out(plan_, region, sizes_);
    owner_.load_device_kernels(layout);
    Data table;
    return queue(layout, table, nullptr);
  }

  // Returns the arena.
  Data allocate(const Layout& layout) {
    Data arena = layout.arena_bytes > 0 ? device::allocate_arena(device_, layout.arena_bytes) : nullptr;
    bases_[kArenaBase] = address_of(arena.get());
    for (const Allocation& allocation : layout.allocations) {
      Data& data = allocations_[allocation.base - plan_.buffers.first_output_base];
      const int32_t input = allocation.reused_input;
      data = input == kNone ? device::allocate(device_, allocation.bytes.constant()) : inputs_[input];
      bases_[allocation.base] = address_of(data.get());
    }
    return arena;
  }

  // Allocates `table` if it is null and is needed. Returns the first region after the layout.
  int32_t queue(const Layout& layout, Data& table, Replay* replay) {
    const Data arena = allocate(layout);
    const auto take_table = [&] {
      if (!table) table = device::allocate_uncounted(device_, std::ssize(layout.table.words) * elementSize(kInt64));
      bases_[kTableBase] = address_of(table.get());
    };
    const bool is_short = fits_in_parameters(layout);
    if (!is_short) take_table();
    std::vector<int64_t>& words = owner_.words_;
    layout.table.bind({bases_.data(), bases_.size()}, scalars_, words);
    const bool replays = replay != nullptr && log_ == nullptr && plan_.options.uses(Pass::replay) &&
                         replay->prepare(layout.commands, words, device::allows_tf32());
    if (replays) take_table();

    device::Stream stream(device_);
    const device::Address table_address = is_short && !replays ? 0 : bases_[kTableBase];
    if (table_address != 0) stream.upload(table_address, std::as_bytes(std::span(words)));
    const auto issue_one = [&](const Command& command) { issue(stream, command, table_address); };
    if (replays) {
      replay->run(stream, layout.commands, issue_one);
    } else {
      std::ranges::for_each(layout.commands, issue_one);
    }
    counters.kernels_launched.add(std::ssize(layout.commands));
    counters.graphs_replayed.add(replays ? 1 : 0);
    most_bytes_in_use_ = std::max(most_bytes_in_use_, kernels::bytes_in_use());
    for (const int32_t base : layout.releases) allocations_[base - plan_.buffers.first_output_base] = nullptr;
    return layout.end_region;
  }

  void issue(device::Stream& stream, const Command& command, device::Address table) {
    if (log_ != nullptr && (timed_.empty() || timed_.back().region != command.region))
      timed_.push_back({.region = command.region, .start = stream.mark(device::Timing::on), .end = nullptr});
    if (const auto* const call = std::get_if<LibraryLaunch>(&command.call)) {
      const Arrays arrays = arrays_of(*call, owner_.words_);
      call->call->launch(stream, {arrays.data(), arrays.size()});
    } else {
      const auto& launch = std::get<GridLaunch>(command.call);
      device::Address words = table == 0 ? 0 : table + (launch.first_word * sizeof(int64_t));
      ShortTable short_table{};
      if (table == 0) std::copy_n(owner_.words_.begin() + launch.first_word, launch.word_count, short_table.begin());
      std::array<void*, 2> parameters{&words, &short_table};
      stream.launch(owner_.loaded_[launch.device_kernel]->function, launch.blocks,
                    plan_.device_kernels[launch.device_kernel].threads, parameters.data());
    }
    if (log_ != nullptr) timed_.back().end = stream.mark(device::Timing::on);
  }

  std::vector<SizeReadback> request_sizes(int32_t region) const {
    device::Stream stream(device_);
    std::vector<SizeReadback> readbacks;
    for (const SymbolRead& source : plan_.buffers.symbol_reads) {
      if (source.launch > region || sizes_.knows(source.symbol)) continue;
      const device::Address address = bases_[source.base] + (source.element * sizeof(int64_t));
      readbacks.push_back({.symbol = source.symbol, .copy = stream.read_back(address, sizeof(int64_t))});
    }
    return readbacks;
  }

  // The copies must have finished.
  void receive_sizes(const std::vector<SizeReadback>& readbacks) {
    for (const SizeReadback& readback : readbacks) {
      int64_t value = 0;
      std::memcpy(&value, readback.copy->pinned.get(), sizeof value);
      sizes_.set(readback.symbol, value);
    }
  }

  // Converts the device's event times to the host's clock, by taking the last event to be now.
  void add_to_log() {
    if (timed_.empty()) return;
    const std::vector<SizeReadback> readbacks = request_sizes(static_cast<int32_t>(plan_.regions.size()));
    const std::unique_ptr<device::Event> last = device::Stream(device_).mark(device::Timing::on);
    last->seconds_since(*timed_.back().end);  // Only to wait. Unlike wait(), it counts no sync.
    const Clock::time_point now = Clock::now();
    receive_sizes(readbacks);
    const auto time_of = [&](const device::Event& event) {
      return now -
             std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(last->seconds_since(event)));
    };
    for (const TimedRegion& timed : timed_) {
      log_->runs.push_back({.launch = timed.region,
                            .start = time_of(*timed.start),
                            .end = time_of(*timed.end),
                            .work = log_->meter.work(timed.region, sizes_.values()),
                            .bytes_in_use = most_bytes_in_use_});
    }
  }

  Executor& owner_;
  const Plan& plan_;
  int device_;
  std::span<const Data> inputs_;
  std::span<const uint64_t> scalars_;
  std::vector<Data>& allocations_;  // By base, from the first output's on.
  const LaunchLog* log_;
  KnownSizes sizes_;
  SmallVector<uint64_t, 32> bases_;
  std::vector<TimedRegion> timed_;
  int64_t most_bytes_in_use_ = 0;
};

void Executor::load_device_kernels(const Layout& layout) {
  std::set<DeviceKernelId> missing;
  for (const Command& command : layout.commands) {
    const auto* const launch = std::get_if<GridLaunch>(&command.call);
    if (launch != nullptr && !loaded_[launch->device_kernel]) missing.insert(launch->device_kernel);
  }
  if (missing.empty()) return;
  std::vector<const DeviceKernelSource*> sources;
  sources.reserve(missing.size());
  for (const DeviceKernelId device_kernel : missing) sources.push_back(&plan_.device_kernels[device_kernel]);
  auto found = find_or_compile(plan_.options.device, sources);
  for (auto next = found.begin(); const DeviceKernelId device_kernel : missing)
    loaded_[device_kernel] = std::move(*next++);
}

Executor::FirstLayout& Executor::first_layout(const KnownSizes& sizes) {
  std::vector<int64_t> key(sizes.values().begin(), sizes.values().end());
  auto known = first_layouts_.find(key);
  if (known == first_layouts_.end()) {
    FirstLayout made{.layout = lay_out(plan_, 0, sizes), .table = nullptr, .replay = {}};
    load_device_kernels(made.layout);
    if (first_layouts_.size() * made.layout.commands.size() > tuning::kMostKeptCommands ||
        first_layouts_.size() == tuning::kMostKeptLayouts)
      first_layouts_.erase(
          std::ranges::min_element(first_layouts_, {}, [](const auto& each) { return each.second.last_use; }));
    known = first_layouts_.emplace(std::move(key), std::move(made)).first;
  }
  known->second.last_use = ++uses_;
  return known->second;
}

void Executor::prepare(std::span<const uint64_t> scalars) {
  const std::scoped_lock lock(mutex_);
  first_layout(given_sizes(plan_, scalars));
}

void Executor::run(std::span<const Data> inputs, std::span<const uint64_t> scalars, std::vector<Data>& outputs,
                   const LaunchLog* log) {
  const std::scoped_lock lock(mutex_);
  const auto is_misaligned = [](const Data& input) { return address_of(input.get()) % kVectorBytes != 0; };
  if (plan_.has_aligned_inputs && std::ranges::any_of(inputs, is_misaligned)) {
    if (!for_misaligned_inputs_) {
      auto other = std::make_unique<Executor>(build_plan(plan_.schedule, static_cast<int32_t>(inputs.size()), false));
      other->prepare(scalars);
      for_misaligned_inputs_ = std::move(other);
    }
    return for_misaligned_inputs_->run(inputs, scalars, outputs, log);
  }
  counters.loops_run.add(std::ssize(plan_.schedule->kernels));
  Run(*this, inputs, scalars, outputs, log).run();
}

}  // namespace weft::jit::cuda
