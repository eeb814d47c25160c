#include "nn/serialize/formats.hpp"

#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "nn/serialize/flatten.hpp"
#include "nn/serialize/safetensors.hpp"
#include "nn/serialize/torch_file.hpp"

namespace weft::serialize {
namespace {

using std::filesystem::path;

constexpr std::string_view kIndexSuffix = ".index.json";

Entries read_npz(ZipReader& archive) {
  constexpr std::string_view kSuffix = ".npy";
  Entries entries(archive.name() + ": the name");
  for (const std::string& entry : archive.entry_names()) {
    WEFT_CHECK(entry.ends_with(kSuffix), archive.name(),
               ": this zip archive is neither from torch.save nor an .npz: it holds '", entry, "'");
    std::istringstream stream(archive.read_text(entry));
    Source source(stream, archive.name() + ": " + entry);
    entries.insert(entry.substr(0, entry.size() - kSuffix.size()), read_npy(source));
  }
  return entries;
}

Entries read_mapped(const path& file) {
  Source source(file);
  source.map();
  return read_checkpoint(source);
}

// Hugging Face's index, whose "weight_map" gives each tensor's file.
Entries read_shards(const path& index) {
  constexpr uint64_t kMostIndexBytes = uint64_t{64} << 20;
  Source source(index);
  const std::vector<std::byte> text = source.read_at_most(kMostIndexBytes);
  std::map<std::string, std::string> file_of;
  try {
    nlohmann::json::parse(as_text(text)).at("weight_map").get_to(file_of);
  } catch (const nlohmann::json::exception& error) {
    fail(source.name(), ": this is not an index of shards: ", error.what());
  }
  Entries entries(source.name() + ": the name");
  std::set<std::string> opened;
  for (const auto& [name, file] : file_of) {
    WEFT_CHECK(path(file).filename() == file, source.name(), ": the shard '", file, "' is not in the index's folder");
    if (opened.insert(file).second) entries.update(read_mapped(index.parent_path() / file));
    WEFT_CHECK(entries.contains(name), source.name(), ": the shard '", file, "' has no '", name, "'");
  }
  return entries;
}

Entries read_folder(const path& folder) {
  std::error_code error;
  for (const char* const name : {"model.safetensors", "pytorch_model.bin"}) {
    if (exists(folder / name, error)) return read_mapped(folder / name);
    if (const path index = folder / str(name, kIndexSuffix); exists(index, error)) return read_shards(index);
  }
  fail(folder.string(), ": the folder has no model.safetensors or pytorch_model.bin, and no index of their shards");
}

}  // namespace

Entries read_checkpoint(Source& source) {
  if (is_legacy_torch_file(source)) return flattened(read_legacy_torch_file(source), source.name());
  if (!source.starts_with(kZipMagic)) return read_safetensors(source);
  ZipReader archive(source);
  return is_torch_zip(archive) ? flattened(read_torch_zip(archive), source.name()) : read_npz(archive);
}

Entries read_checkpoint(const std::string& path) {
  if (std::error_code error; std::filesystem::is_directory(path, error)) return read_folder(path);
  if (path.ends_with(kIndexSuffix)) return read_shards(path);
  Source source(path);
  return read_checkpoint(source);
}

}  // namespace weft::serialize
