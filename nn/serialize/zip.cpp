#include "nn/serialize/zip.hpp"

#include <zip.h>

#include <filesystem>

#include "weft/ops/creation.hpp"

namespace weft::serialize {
namespace {

using ZipSource = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

// The archive takes its own reference to `source`.
std::shared_ptr<zip> open_zip(const ZipSource& source, int flags, const std::string& name) {
  WEFT_CHECK(source != nullptr, name, ": cannot open the zip archive");
  zip_error_t error;
  zip_error_init(&error);
  zip_t* const archive = zip_open_from_source(source.get(), flags, &error);
  const std::string problem = zip_error_strerror(&error);
  zip_error_fini(&error);
  WEFT_CHECK(archive != nullptr, name, ": the zip archive is damaged or truncated: ", problem);
  zip_source_keep(source.get());
  return {archive, zip_discard};
}

}  // namespace

ZipReader::ZipReader(Source& source) : name_(source.name()) {
  const bool is_file = source.is_regular_file();
  if (!is_file) bytes_ = source.read_at_most(UINT64_MAX);
  unread_bytes_ = is_file ? std::filesystem::file_size(name_) : bytes_.size();
  const ZipSource data(is_file ? zip_source_file_create(name_.c_str(), 0, -1, nullptr)
                               : zip_source_buffer_create(bytes_.data(), bytes_.size(), 0, nullptr),
                       zip_source_free);
  archive_ = open_zip(data, ZIP_RDONLY, name_);
}

std::vector<std::string> ZipReader::entry_names() const {
  std::vector<std::string> names;
  for (int64_t index = 0; index < zip_get_num_entries(archive_.get(), 0); ++index) {
    if (const char* const entry = zip_get_name(archive_.get(), index, 0)) names.emplace_back(entry);
  }
  return names;
}

bool ZipReader::contains(const std::string& entry) const {
  return zip_name_locate(archive_.get(), entry.c_str(), 0) >= 0;
}

int64_t ZipReader::checked_size(const std::string& entry) {
  constexpr uint64_t kBestDeflateRatio = 1032;
  zip_stat_t about;
  WEFT_CHECK(zip_stat(archive_.get(), entry.c_str(), 0, &about) == 0, name_, ": the zip archive has no '", entry, "'");
  const uint64_t ratio = about.comp_method == ZIP_CM_STORE ? 1 : kBestDeflateRatio;
  WEFT_CHECK(about.comp_size <= unread_bytes_ && about.size <= about.comp_size * ratio, name_, ": '", entry,
             "' claims ", about.size, " bytes, which the zip archive cannot hold");
  unread_bytes_ -= about.comp_size;
  return static_cast<int64_t>(about.size);
}

void ZipReader::read_into(const std::string& entry, std::span<std::byte> bytes) const {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen(archive_.get(), entry.c_str(), 0),
                                                                zip_fclose);
  WEFT_CHECK(file != nullptr, name_, ": cannot read '", entry, "': ", zip_strerror(archive_.get()));
  // libzip checks the CRC when a read meets the end.
  std::byte beyond{};
  const bool is_whole =
      zip_fread(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes) && zip_fread(file.get(), &beyond, 1) == 0;
  WEFT_CHECK(is_whole, name_, ": '", entry, "' is damaged: ", zip_file_strerror(file.get()));
}

std::string ZipReader::read_text(const std::string& entry) {
  std::string text(checked_size(entry), '\0');
  read_into(entry, std::as_writable_bytes(std::span(text)));
  return text;
}

Tensor ZipReader::read_tensor(const std::string& entry, ScalarType dtype) {
  const int64_t size = checked_size(entry);
  WEFT_CHECK(size % elementSize(dtype) == 0, name_, ": the ", size, " bytes of '", entry, "' are not elements of ",
             dtype_name(dtype));
  return weft::detail::filled_by(size / elementSize(dtype), dtype,
                                 [&](std::span<std::byte> bytes) { read_into(entry, bytes); });
}

std::vector<char> zip_of(const std::vector<std::pair<std::string, std::string>>& entries) {
  const auto check = [](bool succeeded) { WEFT_CHECK(succeeded, "pickle_save: cannot make the zip archive"); };
  const ZipSource output(zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  check(output != nullptr);
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(zip_open_from_source(output.get(), ZIP_TRUNCATE, nullptr),
                                                         zip_discard);
  check(archive != nullptr);
  zip_source_keep(output.get());
  for (const auto& [entry, contents] : entries) {
    ZipSource data(zip_source_buffer_create(contents.data(), contents.size(), 0, nullptr), zip_source_free);
    const int64_t index = data != nullptr ? zip_file_add(archive.get(), entry.c_str(), data.get(), 0) : -1;
    check(index >= 0);
    zip_source_keep(data.get());
    check(zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0);
  }
  // Closing frees the archive only if it succeeds.
  zip_t* const closed = archive.release();
  if (zip_close(closed) != 0) archive.reset(closed);
  zip_stat_t about{};
  check(archive == nullptr && zip_source_stat(output.get(), &about) == 0 && zip_source_open(output.get()) == 0);
  std::vector<char> bytes(about.size);
  check(zip_source_read(output.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
  return bytes;
}

}  // namespace weft::serialize
