// Reads the JSON files of a model's folder.
#pragma once

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <weft/error.hpp>

namespace finetune {

using Json = nlohmann::json;

/// Returns `use` of the file's contents. An error in its syntax or its fields names the file.
template <class Use>
auto with_json_file(const std::filesystem::path& path, const Use& use) {
  std::ifstream file(path);
  WEFT_CHECK(file, path.string(), ": cannot be opened");
  try {
    return use(Json::parse(file));
  } catch (const Json::exception& error) {
    weft::fail(path.string(), ": ", error.what());
  }
}

/// A field that is missing or null gives `fallback`.
template <class T>
T field_or(const Json& object, const char* name, const T& fallback) {
  const auto field = object.find(name);
  return field == object.end() || field->is_null() ? fallback : field->get<T>();
}

}  // namespace finetune
