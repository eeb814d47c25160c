// Data loaders: `for (auto& batch : *make_data_loader(dataset, 64))`, with the loader kept in a variable.
#pragma once

#include <iterator>

#include "weft/data/example.hpp"
#include "weft/data/samplers.hpp"
#include "weft/data/workers.hpp"
#include "weft/execution.hpp"
#include "weft/nn/options.hpp"

namespace weft::data {

struct DataLoaderOptions {
  DataLoaderOptions(size_t batch_size = 1) : batch_size_(batch_size) {}

  WEFT_ARG(size_t, batch_size);
  /// Threads that make batches ahead, each from a copy of the data set. With none, the caller makes each in its turn.
  WEFT_ARG(size_t, workers) = 0;
  /// The most batches that are made ahead: by default, two for each worker.
  WEFT_ARG(optional<size_t>, max_jobs);
  /// How long to wait for a worker before throwing.
  WEFT_ARG(optional<std::chrono::milliseconds>, timeout);
  /// Whether batches come in the sampler's order, or as they are ready.
  WEFT_ARG(bool, enforce_ordering) = true;
  /// Whether to leave out a last batch that is short.
  WEFT_ARG(bool, drop_last) = false;
};

/// The same, with every default filled in.
struct FullDataLoaderOptions {
  explicit FullDataLoaderOptions(const DataLoaderOptions& options)
      : batch_size(options.batch_size()),
        workers(options.workers()),
        max_jobs(options.max_jobs().value_or(2 * workers)),
        timeout(options.timeout()),
        enforce_ordering(options.enforce_ordering()),
        drop_last(options.drop_last()) {}

  size_t batch_size;
  size_t workers;
  size_t max_jobs;
  optional<std::chrono::milliseconds> timeout;
  bool enforce_ordering;
  bool drop_last;
};

namespace detail {

/// Finds the tensors in examples, tuples and lists.
template <class Part>
void collect_tensors(const Part& part, std::vector<Tensor>& tensors) {
  if constexpr (std::is_same_v<Part, Tensor>) {
    tensors.push_back(part);
  } else if constexpr (requires { typename Part::TargetType; }) {
    collect_tensors(part.data, tensors);
    if constexpr (requires { part.target; }) collect_tensors(part.target, tensors);
  } else if constexpr (requires { std::tuple_size<Part>::value; }) {
    std::apply([&](const auto&... each) { (collect_tensors(each, tensors), ...); }, part);
  } else if constexpr (requires { requires std::same_as<Part, std::vector<typename Part::value_type>>; }) {
    for (const auto& each : part) collect_tensors(each, tensors);
  }
}

}  // namespace detail

/// One pass over a loader's batches. Copies share their position. A batch is made on first access, so after an
/// exception the iterator can go on to the next.
template <class Batch>
class Iterator {
 public:
  using difference_type = std::ptrdiff_t;
  using value_type = Batch;
  using pointer = Batch*;
  using reference = Batch&;
  using iterator_category = std::input_iterator_tag;

  /// The end.
  Iterator() = default;
  explicit Iterator(std::function<std::shared_ptr<Batch>()> next) : cursor_(std::make_shared<Cursor>()) {
    cursor_->next = std::move(next);
  }

  Batch& operator*() const {
    WEFT_CHECK(current() != nullptr, "DataLoader: the iterator is at the end");
    return *current();
  }
  Batch* operator->() const { return &**this; }
  Iterator& operator++() {
    WEFT_CHECK(current() != nullptr, "DataLoader: the iterator is at the end");
    cursor_->batch.reset();
    return *this;
  }
  bool operator==(const Iterator& other) const { return current() == other.current(); }

 private:
  struct Cursor {
    std::function<std::shared_ptr<Batch>()> next;
    optional<std::shared_ptr<Batch>> batch;  // Null at the end.
  };

  Batch* current() const {
    if (cursor_ == nullptr) return nullptr;
    if (!cursor_->batch) cursor_->batch = cursor_->next();
    return cursor_->batch->get();
  }

  std::shared_ptr<Cursor> cursor_;
};

template <class Dataset, class Sampler>
class StatelessDataLoader {
 public:
  using BatchType = typename Dataset::BatchType;

  StatelessDataLoader(Dataset dataset, Sampler sampler, const DataLoaderOptions& options)
      : options_(options), sampler_(std::move(sampler)), workers_(options.workers()) {
    WEFT_CHECK(options_.batch_size > 0, "DataLoader: batch_size must be positive");
    WEFT_CHECK(options_.workers == 0 || options_.max_jobs > 0, "DataLoader: max_jobs must be positive");
    datasets_.reserve(options_.workers);
    for (size_t worker = 0; worker < options_.workers; ++worker) datasets_.push_back(dataset);
    if (datasets_.empty()) datasets_.push_back(std::move(dataset));
  }

  /// Starts an epoch, and abandons any that is under way.
  Iterator<BatchType> begin() {
    workers_.abandon();
    std::shared_ptr<void> pass;
    if constexpr (kTracksPasses) {
      pass = sampler_.begin_pass();
    } else {
      sampler_.reset(nullopt);
    }
    return Iterator<BatchType>([this, pass] { return next(); });
  }
  Iterator<BatchType> end() { return {}; }

  const FullDataLoaderOptions& options() const noexcept { return options_; }
  Sampler& sampler() noexcept { return sampler_; }

 private:
  using Request = typename Sampler::BatchRequestType;

  static constexpr bool kTracksPasses = requires(Sampler sampler) { sampler.begin_pass(); };

  // Tells the sampler of a delivered batch or the end of the pass, and returns `has_batch`. A batch that throws counts
  // as delivered, since the next call moves on to another.
  bool note_delivery(bool has_batch) {
    if constexpr (kTracksPasses) has_batch ? sampler_.deliver(options_.batch_size) : sampler_.end_pass();
    return has_batch;
  }

  optional<Request> next_request() {
    optional<Request> request = sampler_.next(options_.batch_size);
    if (request && options_.drop_last && request->size() < options_.batch_size) return nullopt;
    return request;
  }

  // Evaluates the batch here, so that the workers do that work and it stays out of the training step's trace.
  std::shared_ptr<BatchType> make_batch(size_t worker, const Request& request) {
    auto batch = std::make_shared<BatchType>(datasets_[worker].get_batch(request));
    std::vector<Tensor> tensors;
    detail::collect_tensors(*batch, tensors);
    eval(tensors);
    return batch;
  }

  void keep_workers_busy() {
    while (workers_.outstanding() < options_.max_jobs) {
      optional<Request> request = next_request();
      if (!request) return;
      workers_.submit([this, own = std::move(*request)](size_t worker) { return make_batch(worker, own); });
    }
  }

  std::shared_ptr<BatchType> next() {
    if (options_.workers == 0) {
      const optional<Request> request = next_request();
      return note_delivery(request.has_value()) ? make_batch(0, *request) : nullptr;
    }
    keep_workers_busy();
    if (!note_delivery(workers_.outstanding() > 0)) return nullptr;
    auto batch = std::static_pointer_cast<BatchType>(workers_.take(options_.enforce_ordering, options_.timeout));
    keep_workers_busy();
    return batch;
  }

  FullDataLoaderOptions options_;
  Sampler sampler_;
  std::vector<Dataset> datasets_;
  detail::Workers workers_;  // Last, so that they stop before the data sets go.
};

template <class Dataset, class Sampler>
  requires requires { typename Sampler::BatchRequestType; }
std::unique_ptr<StatelessDataLoader<Dataset, Sampler>> make_data_loader(Dataset dataset, Sampler sampler,
                                                                        const DataLoaderOptions& options) {
  return std::make_unique<StatelessDataLoader<Dataset, Sampler>>(std::move(dataset), std::move(sampler), options);
}

/// With a sampler that is made from the data set's size.
template <class Sampler = samplers::RandomSampler, class Dataset>
std::unique_ptr<StatelessDataLoader<Dataset, Sampler>> make_data_loader(Dataset dataset,
                                                                        const DataLoaderOptions& options = {}) {
  const optional<size_t> size = dataset.size();
  WEFT_CHECK(size, "make_data_loader: the data set has no size, so it needs a sampler of its own");
  return make_data_loader(std::move(dataset), Sampler(*size), options);
}

}  // namespace weft::data
