#include "nn/serialize/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <utility>

#include "weft/ops/creation.hpp"

namespace weft::serialize {
namespace {

static_assert(std::endian::native == std::endian::little, "the formats here are read and written as little-endian");

std::string last_error() { return std::generic_category().message(errno); }

// Through any symbolic links, which a rename would otherwise replace.
std::filesystem::path final_target(std::filesystem::path path) {
  constexpr int kMostLinks = 40;
  for (int links = 0; links < kMostLinks; ++links) {
    std::error_code error;
    const std::filesystem::path next = std::filesystem::read_symlink(path, error);
    if (error) break;
    path = path.parent_path() / next;
  }
  return path;
}

// Writes to a temporary file, which commit() renames over the target. Otherwise the destructor removes the temporary.
class AtomicFile {
 public:
  explicit AtomicFile(const std::string& path) : path_(path), target_(final_target(path)) {
    struct stat old{};
    const bool exists = stat(path.c_str(), &old) == 0;
    // A pipe or a device cannot be replaced.
    if (exists && !S_ISREG(old.st_mode)) {
      descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    } else {
      create_beside_target();
      if (exists && descriptor_ >= 0) fchmod(descriptor_, old.st_mode & ACCESSPERMS);
    }
    check(descriptor_ >= 0);
  }
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile() {
    if (descriptor_ >= 0) close(descriptor_);
    if (!temporary_.empty()) unlink(temporary_.c_str());
  }

  void append(std::span<const std::byte> bytes) {
    // The disk then works while the rest is written, and commit() has little to wait for.
    constexpr size_t kWritebackBytes = size_t{8} << 20;
    if (unflushed_bytes_ >= kWritebackBytes && !temporary_.empty()) {
      sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE);
      unflushed_bytes_ = 0;
    }
    unflushed_bytes_ += bytes.size();
    while (!bytes.empty()) {
      const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
      check(written >= 0 || errno == EINTR);
      if (written > 0) bytes = bytes.subspan(written);
    }
  }

  void commit() {
    if (temporary_.empty()) return;
    check(fsync(descriptor_) == 0);
    check(close(std::exchange(descriptor_, -1)) == 0);
    check(rename(temporary_.c_str(), target_.c_str()) == 0);
    temporary_.clear();
    // So that the rename outlives a power cut. Either file is whole, so a folder that refuses this is no error.
    descriptor_ = open((target_.parent_path() / ".").c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor_ >= 0) fsync(descriptor_);
  }

 private:
  void create_beside_target() {
    static std::atomic<int64_t> files_made{0};
    do {
      const std::filesystem::path name = target_.parent_path() / str(".weft-", getpid(), '-', files_made++, ".tmp");
      descriptor_ = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
      if (descriptor_ >= 0) temporary_ = name;
    } while (descriptor_ < 0 && errno == EEXIST);
  }

  void check(bool succeeded) const { WEFT_CHECK(succeeded, path_, ": cannot write the file: ", last_error()); }

  std::string path_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
  size_t unflushed_bytes_ = 0;
};

}  // namespace

void replace_file(const std::string& path, const std::function<void(const Sink&)>& write) {
  AtomicFile file(path);
  write([&](std::span<const std::byte> bytes) { file.append(bytes); });
  file.commit();
}

Source::Source(const std::string& path)
    : file_(std::make_shared<std::ifstream>(path, std::ios::binary)), stream_(file_.get()), name_(path) {
  WEFT_CHECK(*stream_, path, ": cannot open the file: ", last_error());
}

bool Source::is_regular_file() const {
  std::error_code error;
  return file_ != nullptr && std::filesystem::is_regular_file(name_, error);
}

void Source::map() {
  std::error_code error;
  const uint64_t size = is_regular_file() ? std::filesystem::file_size(name_, error) : 0;
  if (error || size == 0) return;
  const int descriptor = open(name_.c_str(), O_RDONLY | O_CLOEXEC);
  void* const pages = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const std::string problem = last_error();
  if (descriptor >= 0) close(descriptor);
  WEFT_CHECK(pages != MAP_FAILED, name_, ": cannot map the file: ", problem);
  mapping_.reset(static_cast<const std::byte*>(pages), [pages, size](const std::byte*) { munmap(pages, size); });
  mapped_bytes_ = size;
}

bool Source::starts_with(std::string_view text) {
  if (peeked_.size() < text.size()) peeked_ = read_at_most(text.size());
  return as_text(peeked_).starts_with(text);
}

std::vector<std::byte> Source::read_at_most(uint64_t count) {
  constexpr uint64_t kFirstRead = uint64_t{16} << 20;
  const auto peeked_end = peeked_.begin() + static_cast<std::ptrdiff_t>(std::min<uint64_t>(count, peeked_.size()));
  std::vector<std::byte> bytes(peeked_.begin(), peeked_end);
  peeked_.erase(peeked_.begin(), peeked_end);
  while (bytes.size() < count && stream_->good()) {
    const size_t had = bytes.size();
    bytes.resize(std::min(count, std::max<uint64_t>(kFirstRead, 2 * had)));
    stream_->read(reinterpret_cast<char*>(bytes.data() + had), static_cast<std::streamsize>(bytes.size() - had));
    WEFT_CHECK(!stream_->bad(), name_, ": cannot read the file: ", last_error());
    bytes.resize(had + stream_->gcount());
  }
  return bytes;
}

std::vector<std::byte> Source::read(uint64_t count, const std::string& what) {
  std::vector<std::byte> bytes = read_at_most(count);
  check_complete(bytes.size(), count, what);
  return bytes;
}

Tensor Source::read_tensor(IntArrayRef shape, ScalarType dtype, const std::string& what) {
  const int64_t count = bytes_for(shape, elementSize(dtype)).value();
  if (mapping_ != nullptr && peeked_.empty()) {
    const int64_t start = stream_->tellg();
    if (start >= 0 && start % elementSize(dtype) == 0 && std::cmp_less_equal(start + count, mapped_bytes_) &&
        dtype != kBool) {
      stream_->seekg(start + count);
      return from_const_blob({mapping_, mapping_.get() + start}, shape, TensorOptions(dtype).device(kCPU));
    }
  }
  std::error_code error;
  const uint64_t file_bytes = file_ != nullptr ? std::filesystem::file_size(name_, error) : 0;
  // Unless the data is known to be there, a corrupt shape must not decide how much is allocated.
  if (error || std::cmp_less(file_bytes, count) || !peeked_.empty())
    return from_bytes(read(count, what), shape, TensorOptions(dtype).device(kCPU));
  return weft::detail::filled_by(shape, dtype, [&](std::span<std::byte> bytes) {
    stream_->read(reinterpret_cast<char*>(bytes.data()), count);
    WEFT_CHECK(!stream_->bad(), name_, ": cannot read the file: ", last_error());
    check_complete(stream_->gcount(), count, what);
  });
}

void Source::check_complete(uint64_t got, uint64_t count, const std::string& what) const {
  WEFT_CHECK(got == count, name_, ": the file is truncated: ", what, " should have ", count,
             " bytes, but it ends after ", got);
}

void Source::expect_end() {
  WEFT_CHECK(file_ == nullptr || read_at_most(1).empty(), name_,
             ": the file holds more data than its header describes");
}

optional<int64_t> bytes_for(IntArrayRef shape, int64_t element_size) {
  constexpr size_t kMostDims = 16;
  constexpr int64_t kMostBytes = int64_t{1} << 59;
  if (shape.size() > kMostDims) return nullopt;
  int64_t bytes = element_size;
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes) || bytes > kMostBytes)
      return nullopt;
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : bytes;
}

void write_elements(const Tensor& tensor, const Sink& sink) {
  // A piece stays in cache between its copy and its write.
  constexpr int64_t kPieceBytes = int64_t{256} << 10;
  const bool is_cut = tensor.is_cpu() && tensor.is_contiguous() && static_cast<int64_t>(tensor.nbytes()) > kPieceBytes;
  std::vector<std::byte> bytes;
  for (const Tensor& piece :
       is_cut ? tensor.detach().view(-1).split(kPieceBytes / tensor.element_size()) : std::vector{tensor}) {
    bytes.resize(piece.nbytes());
    piece.copy_to(bytes);
    sink(bytes);
  }
}

}  // namespace weft::serialize
