// Reading and writing files so that no failure goes unseen, and none loses data. Each error begins with the file's
// name.
#pragma once

#include <functional>
#include <iosfwd>
#include <span>
#include <string>
#include <vector>

#include "weft/ivalue.hpp"

namespace weft::serialize {

// Tensors and strings, by their whole names.
using Entries = OrderedDict<std::string, IValue>;

using Sink = std::function<void(std::span<const std::byte>)>;

// What `write` gives its sink goes to a new file beside `path`, which takes its place once it is all on the disk.
void replace_file(const std::string& path, const std::function<void(const Sink&)>& write);

class Source {
 public:
  // A stream may go on after what is read from it, and a file may not.
  Source(std::istream& stream, std::string name) : stream_(&stream), name_(std::move(name)) {}
  explicit Source(const std::string& path);

  const std::string& name() const { return name_; }

  // Whether it is a regular file, whose path is its name.
  bool is_regular_file() const;
  // From here on, read_tensor() shares the pages of a regular file, which must then not change.
  void map();

  // Whether the data goes on with `text`. It consumes nothing.
  bool starts_with(std::string_view text);
  // Returns fewer than `count` bytes if the data ends. The buffer grows as data is read, so a corrupt `count` cannot
  // cause a huge allocation.
  std::vector<std::byte> read_at_most(uint64_t count);
  // `what` is for the error if it ends.
  std::vector<std::byte> read(uint64_t count, const std::string& what);
  // Row-major elements, as a tensor on the CPU. bytes_for() has accepted the shape.
  Tensor read_tensor(IntArrayRef shape, ScalarType dtype, const std::string& what);
  void expect_end();

 private:
  void check_complete(uint64_t got, uint64_t count, const std::string& what) const;

  std::shared_ptr<std::istream> file_;
  std::istream* stream_;
  std::string name_;
  std::vector<std::byte> peeked_;
  std::shared_ptr<const std::byte> mapping_;
  uint64_t mapped_bytes_ = 0;
};

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// The bytes of a tensor of this shape, or nothing if no tensor could have it.
optional<int64_t> bytes_for(IntArrayRef shape, int64_t element_size);

// In row-major order.
void write_elements(const Tensor& tensor, const Sink& sink);

}  // namespace weft::serialize
