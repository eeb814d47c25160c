#include "weft/serialize/archive.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <sstream>
#include <utility>

#include "nn/serialize/formats.hpp"
#include "nn/serialize/ranks.hpp"
#include "nn/serialize/safetensors.hpp"
#include "weft/autograd.hpp"
#include "weft/execution.hpp"
#include "weft/ops/creation.hpp"

namespace weft::serialize {
namespace {

std::string joined(const std::string& prefix, const std::string& key) {
  return prefix.empty() || key.empty() ? prefix + key : prefix + '.' + key;
}

template <class T>
Tensor number_as_tensor(T number) {
  return from_bytes(std::as_bytes(std::span(&number, 1)), {}, TensorOptions(dtype_of<T>()).device(kCPU));
}

IValue as_number_if_one(const IValue& value) {
  if (!value.isTensor() || value.toTensor().dim() != 0) return value;
  const Tensor& tensor = value.toTensor();
  if (tensor.dtype() == kBool) return tensor.item<bool>();
  if (tensor.dtype() == kInt64) return tensor.item<int64_t>();
  return tensor.dtype() == kFloat64 ? IValue(tensor.item<double>()) : value;
}

// Why `tensor` cannot take the place of `stored`, if it cannot.
std::string assignment_problem(const Tensor& stored, const Tensor& tensor) {
  if (!tensor.defined() || !tensor.requires_grad() || isDifferentiableType(stored.dtype())) return {};
  return str("a tensor that requires grad cannot become ", dtype_name(stored.dtype()));
}

// A leaf of its own, which requires grad if `tensor` does.
Tensor copy_of(const Tensor& tensor, optional<Device> device = nullopt) {
  return tensor.detach().to(device.value_or(tensor.device())).clone().requires_grad_(tensor.requires_grad());
}

void append_list(std::string& message, const char* heading, const std::vector<std::string>& items) {
  constexpr size_t kMostListed = 100;
  if (items.empty()) return;
  message += str("\n  ", heading, ": ");
  for (size_t i = 0; i < std::min(items.size(), kMostListed); ++i) message += (i == 0 ? "" : ", ") + items[i];
  if (items.size() > kMostListed) message += str(", and ", items.size() - kMostListed, " more");
}

}  // namespace

// ---- OutputArchive ----

OutputArchive::OutputArchive() : values_("OutputArchive: the name") {}
OutputArchive::OutputArchive(const OutputArchive& other) = default;
OutputArchive::OutputArchive(OutputArchive&& other) noexcept = default;
OutputArchive& OutputArchive::operator=(const OutputArchive& other) = default;
OutputArchive& OutputArchive::operator=(OutputArchive&& other) noexcept = default;
OutputArchive::~OutputArchive() = default;

void OutputArchive::add(std::string name, IValue value) { values_.insert(std::move(name), std::move(value)); }

void OutputArchive::write(const std::string& key, const Tensor& tensor, bool is_buffer) {
  WEFT_CHECK(tensor.defined(), "save: the tensor '", key, "' is undefined");
  add(key, copy_of(tensor));
  if (is_buffer) buffers_.insert(key);
}

void OutputArchive::write(const std::string& key, const IValue& value) {
  if (value.isTensor()) return write(key, value.toTensor());
  if (value.isString()) return add(key, value);
  if (value.isBool()) return add(key, number_as_tensor(value.toBool()));
  if (value.isInt()) return add(key, number_as_tensor(value.toInt()));
  WEFT_CHECK(value.isDouble(), "save: '", key, "' must be a bool, an integer, a double, a string or a tensor");
  add(key, number_as_tensor(value.toDouble()));
}

void OutputArchive::write(const std::string& key, const OutputArchive& nested) {
  WEFT_CHECK(&nested != this, "save: an archive cannot be written into itself");
  for (const auto& item : nested.values_) add(joined(key, item.key()), item.value());
  for (const std::string& name : nested.buffers_) buffers_.insert(joined(key, name));
}

void OutputArchive::save_to(const std::string& path) const {
  replace_file(path, [&](const Sink& sink) { write_safetensors(values_, sink); });
}

void OutputArchive::save_to(std::ostream& stream) const {
  write_safetensors(values_, [&](std::span<const std::byte> bytes) {
    stream.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  });
  WEFT_CHECK(stream.flush(), "save: the stream could not be written");
}

// ---- InputArchive ----

struct InputArchive::Contents {
  // What the calls within one restore() have found.
  struct Findings {
    std::set<std::string> used;
    std::vector<std::pair<std::string, Tensor>> missing;  // With the tensor that it was for, if any.
    std::vector<std::string> misshapen;
    std::vector<std::string> invalid;
    std::vector<Tensor> targets;
    std::vector<std::function<void()>> undos;
  };

  static std::shared_ptr<Contents> of(std::string name, const Entries& entries, optional<Device> device) {
    auto contents = std::make_shared<Contents>();
    contents->name = std::move(name);
    for (const auto& entry : entries)
      contents->values.emplace(entry.key(),
                               device && entry->isTensor() ? copy_of(entry->toTensor(), device) : entry.value());
    keep_own_rank(contents->name, contents->values);
    return contents;
  }

  // The names that begin with `prefix` and a dot, or all of them if it is empty.
  auto names_under(const std::string& prefix) const {
    if (prefix.empty()) return std::ranges::subrange(values.begin(), values.end());
    return std::ranges::subrange(values.lower_bound(prefix + '.'), values.lower_bound(prefix + char{'.' + 1}));
  }

  const IValue* use(const std::string& whole_name) {
    const auto found = values.find(whole_name);
    if (found == values.end()) return nullptr;
    if (findings) findings->used.insert(whole_name);
    return &found->second;
  }

  Findings& current_findings() {
    WEFT_CHECK(findings, "InputArchive: this method works only within restore()");
    return *findings;
  }

  UnmatchedNames unmatched(const Findings& found, const std::string& prefix) const {
    UnmatchedNames names;
    for (const auto& [missing_name, target] : found.missing) {
      // Python's writers keep one name for a tied parameter.
      const auto is_tied = [&tensor = target](const Tensor& other) { return other.is_same(tensor); };
      if (std::ranges::none_of(found.targets, is_tied)) names.missing.push_back(missing_name);
    }
    for (const auto& [stored_name, value] : names_under(prefix)) {
      if (!found.used.contains(stored_name)) names.extra.push_back(stored_name);
    }
    return names;
  }

  void check(const Findings& found, const UnmatchedNames& refused) const {
    std::string problems;
    append_list(problems, "missing", refused.missing);
    append_list(problems, "extra", refused.extra);
    append_list(problems, "misshapen", found.misshapen);
    append_list(problems, "invalid", found.invalid);
    WEFT_CHECK(problems.empty(), name, ": the file does not fit, so nothing was loaded", problems);
  }

  std::string name = "InputArchive";
  std::map<std::string, IValue> values;
  optional<Findings> findings;
};

InputArchive::InputArchive() : contents_(std::make_shared<Contents>()) {}

void InputArchive::load_from(const std::string& path, optional<Device> device) {
  contents_ = Contents::of(path, read_checkpoint(path), device);
  prefix_.clear();
}

void InputArchive::load_from(std::istream& stream, optional<Device> device) {
  // As in libtorch, one snapshot can be loaded many times. Several in one stream are read in turn, and only once.
  const auto is_at_end = [&] { return stream.rdbuf()->sgetc() == std::char_traits<char>::eof(); };
  const bool starts_again = !stream.fail() && is_at_end() && stream.rdbuf()->pubseekpos(0, std::ios::in) == 0;
  if (starts_again) stream.clear();
  Source source(stream, "load");
  std::shared_ptr<Contents> contents = Contents::of(source.name(), read_checkpoint(source), device);
  WEFT_CHECK(!starts_again || is_at_end(), "load: all the checkpoints in the stream have been read");
  contents_ = std::move(contents);
  prefix_.clear();
}

void InputArchive::load_from(const char* data, size_t size, optional<Device> device) {
  std::istringstream stream(std::string(data, size));
  load_from(stream, device);
}

std::string InputArchive::name_of(const std::string& key) const { return joined(prefix_, key); }

std::vector<std::string> InputArchive::keys() const {
  const size_t start = prefix_.empty() ? 0 : prefix_.size() + 1;
  std::set<std::string> parts;
  for (const auto& [name, value] : contents_->names_under(prefix_))
    parts.insert(name.substr(start, name.find('.', start) - start));
  return {parts.begin(), parts.end()};
}

std::vector<std::string> InputArchive::tensor_names() const {
  std::vector<std::string> names;
  for (const auto& [name, value] : contents_->names_under(prefix_)) {
    if (value.isTensor()) names.push_back(name.substr(prefix_.empty() ? 0 : prefix_.size() + 1));
  }
  return names;
}

const std::map<std::string, IValue>& InputArchive::values() const { return contents_->values; }

bool InputArchive::try_read(const std::string& key, Tensor& tensor, bool /*is_buffer*/) {
  const IValue* const value = contents_->use(name_of(key));
  if (value == nullptr || !value->isTensor()) return false;
  const std::string problem = assignment_problem(value->toTensor(), tensor);
  WEFT_CHECK(problem.empty(), contents_->name, ": '", name_of(key), "': ", problem);
  restore([&] { assign(value->toTensor(), tensor); });
  return true;
}

bool InputArchive::try_read(const std::string& key, IValue& value) {
  const IValue* const stored = contents_->use(name_of(key));
  if (stored != nullptr) value = as_number_if_one(stored->isTensor() ? copy_of(stored->toTensor()) : *stored);
  return stored != nullptr;
}

bool InputArchive::try_read(const std::string& key, InputArchive& nested_archive) const {
  if (contents_->names_under(name_of(key)).empty()) return false;
  nested_archive = nested(key);
  return true;
}

void InputArchive::read(const std::string& key, Tensor& tensor, bool is_buffer) {
  WEFT_CHECK(try_read(key, tensor, is_buffer), contents_->name, ": there is no tensor '", name_of(key), "'");
}

void InputArchive::read(const std::string& key, IValue& value) {
  WEFT_CHECK(try_read(key, value), contents_->name, ": there is no value '", name_of(key), "'");
}

void InputArchive::read(const std::string& key, InputArchive& nested_archive) const {
  WEFT_CHECK(try_read(key, nested_archive), contents_->name, ": there is nothing under '", name_of(key), "'");
}

void InputArchive::restore(const std::function<void()>& change, Extras extras) {
  if (contents_->findings) return change();
  const std::shared_ptr<Contents> contents = contents_;
  const Contents::Findings& found = contents->findings.emplace();
  try {
    change();
    UnmatchedNames refused =
        found.missing.empty() && extras == Extras::allowed ? UnmatchedNames() : contents->unmatched(found, prefix_);
    if (extras == Extras::allowed) refused.extra.clear();
    contents->check(found, refused);
    eval(found.targets);
  } catch (...) {
    const std::vector<std::function<void()>> undos = std::exchange(contents->findings, nullopt)->undos;
    const NoGradGuard no_grad;
    for (size_t i = undos.size(); i-- > 0;) undos[i]();
    throw;
  }
  contents->findings.reset();
}

UnmatchedNames InputArchive::restore_matching(const std::function<void()>& change) {
  UnmatchedNames names;
  restore([&] {
    change();
    Contents::Findings& findings = contents_->current_findings();
    names = contents_->unmatched(findings, prefix_);
    findings.missing.clear();
  });
  return names;
}

InputArchive InputArchive::nested(const std::string& key) const {
  InputArchive inner = *this;
  inner.prefix_ = name_of(key);
  return inner;
}

bool InputArchive::contains(const std::string& key) const { return contents_->values.contains(name_of(key)); }

Tensor InputArchive::take(const std::string& key, optional<IntArrayRef> shape) {
  Contents::Findings& findings = contents_->current_findings();
  const IValue* const value = contents_->use(name_of(key));
  if (value == nullptr || !value->isTensor()) {
    findings.missing.emplace_back(name_of(key), Tensor());
    return {};
  }
  const Tensor& tensor = value->toTensor();
  if (!shape || tensor.sizes() == *shape) return copy_of(tensor);
  findings.misshapen.push_back(str(name_of(key), " is ", tensor.sizes(), " but must be ", *shape));
  return {};
}

void InputArchive::copy_into(const std::string& key, const Tensor& target) {
  Contents::Findings& findings = contents_->current_findings();
  if (!contains(key)) {
    findings.missing.emplace_back(name_of(key), target);
    return;
  }
  const Tensor stored = take(key, target.sizes());
  if (!stored.defined()) return;
  if (stored.is_complex() && !target.is_complex()) return complain(key, "it is complex");
  findings.targets.push_back(target);
  const NoGradGuard no_grad;
  on_failure([target, old = target.clone()] { target.copy_(old); });
  target.copy_(stored.to(target.options()));
}

// The variable `tensor` may be destroyed before a failure, so only a change that other handles can see is undone.
void InputArchive::assign(const Tensor& stored, Tensor& tensor) {
  if (const std::string problem = assignment_problem(stored, tensor); !problem.empty()) return complain("", problem);
  if (!tensor.defined() || !tensor.is_leaf()) {
    tensor = copy_of(stored);
    return;
  }
  on_failure([tensor, old = tensor.detach()] { tensor.set_data(old); });
  tensor.set_data(copy_of(stored, tensor.device()));
}

optional<int64_t> InputArchive::take_integer(const std::string& key) {
  const Tensor stored = take(key, IntArrayRef());
  if (!stored.defined()) return nullopt;
  if (stored.dtype() == kInt64) return stored.item<int64_t>();
  complain(key, "it must be int64");
  return nullopt;
}

void InputArchive::on_failure(std::function<void()> undo) {
  if (contents_->findings) contents_->findings->undos.push_back(std::move(undo));
}

void InputArchive::complain(const std::string& key, const std::string& problem) {
  const std::string name = name_of(key);
  contents_->current_findings().invalid.push_back(name.empty() ? problem : str(name, " (", problem, ')'));
}

}  // namespace weft::serialize
