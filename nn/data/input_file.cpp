#include "nn/data/input_file.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <limits>
#include <system_error>
#include <utility>

#include "weft/error.hpp"

namespace weft::data {
namespace {

constexpr size_t kBufferBytes = size_t{1} << 16;
constexpr std::array<Bytef, 2> kGzipMagic = {0x1f, 0x8b};
constexpr int kGzipWindowBits = MAX_WBITS + 16;

// True also for a lone first byte, since the second may be in the next buffer.
bool starts_like_gzip(std::span<const Bytef> bytes) {
  const size_t count = std::min(bytes.size(), kGzipMagic.size());
  return std::ranges::equal(bytes.first(count), std::span(kGzipMagic).first(count));
}

std::string system_error_text() { return std::generic_category().message(errno); }

}  // namespace

InputFile::InputFile(std::string path) : path_(std::move(path)), file_(nullptr, std::fclose), buffer_(kBufferBytes) {
  file_.reset(std::fopen(path_.c_str(), "rbe"));
  WEFT_CHECK(file_ != nullptr, path_, ": cannot open the file: ", system_error_text());
  is_gzip_ = has_input() && starts_like_gzip(waiting_);
  if (is_gzip_) {
    const int status = inflateInit2(&stream_, kGzipWindowBits);
    WEFT_CHECK(status == Z_OK, path_, ": cannot start zlib: ", zError(status));
  }
}

InputFile::~InputFile() {
  if (is_gzip_) inflateEnd(&stream_);
}

size_t InputFile::read(std::span<std::byte> out) {
  size_t filled = 0;
  while (filled < out.size() && has_input()) {
    filled += is_gzip_ ? inflate_some(out.subspan(filled)) : copy_some(out.subspan(filled));
  }
  WEFT_CHECK(filled == out.size() || !inside_member_, path_, ": truncated: the gzip stream ends early");
  return filled;
}

bool InputFile::has_input() {
  if (waiting_.empty()) {
    waiting_ = std::span(buffer_).first(std::fread(buffer_.data(), 1, buffer_.size(), file_.get()));
    WEFT_CHECK(std::ferror(file_.get()) == 0, path_, ": cannot read the file: ", system_error_text());
  }
  return !waiting_.empty();
}

size_t InputFile::copy_some(std::span<std::byte> out) {
  const size_t count = std::min(out.size(), waiting_.size());
  std::memcpy(out.data(), waiting_.data(), count);
  waiting_ = waiting_.subspan(count);
  return count;
}

size_t InputFile::inflate_some(std::span<std::byte> out) {
  if (!inside_member_) {
    WEFT_CHECK(starts_like_gzip(waiting_), path_, ": trailing garbage follows the gzip stream");
    inflateReset(&stream_);
  }
  const auto room = static_cast<uInt>(std::min<size_t>(out.size(), std::numeric_limits<uInt>::max()));
  stream_.next_in = waiting_.data();
  stream_.avail_in = static_cast<uInt>(waiting_.size());
  stream_.next_out = reinterpret_cast<Bytef*>(out.data());
  stream_.avail_out = room;
  const int status = inflate(&stream_, Z_NO_FLUSH);
  WEFT_CHECK(status == Z_OK || status == Z_STREAM_END, path_,
             ": corrupt gzip data: ", stream_.msg != nullptr ? stream_.msg : zError(status));
  inside_member_ = status != Z_STREAM_END;
  waiting_ = waiting_.last(stream_.avail_in);
  return room - stream_.avail_out;
}

}  // namespace weft::data
