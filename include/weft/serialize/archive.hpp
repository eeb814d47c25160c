// Archives: named tensors, which are stored as a safetensors file. The names in a nested archive join with dots.
#pragma once

#include <concepts>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "weft/ivalue.hpp"
#include "weft/ordered_dict.hpp"

namespace weft::serialize {

namespace detail {

/// What differs between the ranks of a job is stored under these names. Loading picks out this process's part.
constexpr const char* kRankCount = "__ranks__.count";
std::string name_on_rank(int rank, const std::string& name);
std::string name_of_buffer(int rank, const std::string& name);
std::string name_of_absence(int rank, const std::string& name);

struct Rank {
  int number = 0;
  int count = 1;
};

/// weft::distributed sets it.
using FindRank = Rank (*)();
extern constinit FindRank find_rank;

}  // namespace detail

class OutputArchive {
 public:
  OutputArchive();
  OutputArchive(const OutputArchive& other);
  OutputArchive(OutputArchive&& other) noexcept;
  OutputArchive& operator=(const OutputArchive& other);
  OutputArchive& operator=(OutputArchive&& other) noexcept;
  ~OutputArchive();

  /// The archive keeps the elements as they are now. A name that is written twice throws.
  void write(const std::string& key, const Tensor& tensor, bool is_buffer = false);
  /// A bool, an integer, a double, a string or a tensor.
  void write(const std::string& key, const IValue& value);
  void write(const std::string& key, const OutputArchive& nested);

  /// Replaces the file in one step, so that a failure or a kill leaves the old one whole.
  void save_to(const std::string& path) const;
  void save_to(std::ostream& stream) const;

  /// Tensors and strings, by their whole names.
  const OrderedDict<std::string, IValue>& values() const { return values_; }
  bool is_buffer(const std::string& name) const { return buffers_.contains(name); }

 private:
  void add(std::string name, IValue value);

  OrderedDict<std::string, IValue> values_;
  std::set<std::string> buffers_;
};

/// Whole names, as the file has them or would have them.
struct UnmatchedNames {
  std::vector<std::string> missing;
  std::vector<std::string> extra;
};

/// Copies of an archive, and those nested in it, share its contents.
class InputArchive {
 public:
  InputArchive();

  /// Reads and checks the whole file: safetensors, one from `torch.save` or libtorch's `save`, or an .npz. A path may
  /// also be a model's folder or its index of shards, whose safetensors are mapped. Tensors come to `device`, or to the
  /// CPU.
  void load_from(const std::string& path, optional<Device> device = nullopt);
  void load_from(std::istream& stream, optional<Device> device = nullopt);
  void load_from(const char* data, size_t size, optional<Device> device = nullopt);

  /// The first part of each name.
  std::vector<std::string> keys() const;
  /// The whole name of each tensor.
  std::vector<std::string> tensor_names() const;
  /// Every tensor and string of the file, by its whole name.
  const std::map<std::string, IValue>& values() const;

  /// A leaf keeps its identity, its device and whether it requires grad, and takes the stored shape and dtype. Any
  /// other tensor is replaced by the stored one, which requires grad if it did when it was saved.
  void read(const std::string& key, Tensor& tensor, bool is_buffer = false);
  /// A tensor of rank 0 that is bool, int64 or float64 comes as a number.
  void read(const std::string& key, IValue& value);
  void read(const std::string& key, InputArchive& nested_archive) const;
  /// These return false, where those above throw.
  bool try_read(const std::string& key, Tensor& tensor, bool is_buffer = false);
  bool try_read(const std::string& key, IValue& value);
  bool try_read(const std::string& key, InputArchive& nested_archive) const;

  // ---- Loading all or nothing: what `load` methods are written with ----

  enum class Extras : uint8_t { allowed, refused };

  /// Calls `change`, which uses the methods below. The outermost call then throws one error that lists every problem
  /// that they found, after undoing their changes. It also undoes them if `change` throws.
  void restore(const std::function<void()>& change, Extras extras = Extras::allowed);

  /// The same, but names that are missing or extra are returned, and are no error.
  UnmatchedNames restore_matching(const std::function<void()>& change);

  /// What is under `key`, which may be nothing.
  InputArchive nested(const std::string& key) const;
  bool contains(const std::string& key) const;
  /// The tensor, or an undefined one after noting that it is missing, or that it does not have `shape`.
  Tensor take(const std::string& key, optional<IntArrayRef> shape = nullopt);
  /// The same, for an int64 of rank 0.
  optional<int64_t> take_integer(const std::string& key);
  /// `target` keeps its dtype.
  void copy_into(const std::string& key, const Tensor& target);
  /// Makes `tensor` what `read` would.
  void assign(const Tensor& stored, Tensor& tensor);
  /// What `undo` refers to must outlive the outermost `restore`. Outside one, this does nothing.
  void on_failure(std::function<void()> undo);
  template <std::copyable T>
  void put_back_on_failure(T& variable) {
    on_failure([&variable, old = variable] { variable = old; });
  }
  /// Records a problem with the value at `key`, for the outermost `restore` to report.
  void complain(const std::string& key, const std::string& problem);

 private:
  struct Contents;

  std::string name_of(const std::string& key) const;

  std::shared_ptr<Contents> contents_;
  std::string prefix_;
};

}  // namespace weft::serialize
