#include "weft/data/mnist.hpp"

#include <algorithm>
#include <filesystem>
#include <set>
#include <system_error>

#include "weft/core.hpp"
#include "weft/data/idx.hpp"

namespace weft::data::datasets {
namespace {

constexpr int64_t kSide = 28;

// "train-images-idx3-ubyte" may have a dot for its last but one dash, a prefix such as "emnist-digits-", and ".gz".
bool is_spelling_of(std::string file, const std::string& name) {
  if (file.ends_with(".gz")) file.resize(file.size() - 3);
  std::ranges::replace(file, '.', '-');
  if (!file.starts_with("emnist-")) return file == name;
  return file.ends_with('-' + (name.starts_with("t10k") ? "test" + name.substr(name.find('-')) : name));
}

// The plain name comes first. Then the folders that torchvision downloads to are searched too.
std::string find_file(const std::string& root, const std::string& name) {
  const std::string plain = (std::filesystem::path(root) / name).string();
  for (const std::string& path : {plain, plain + ".gz"}) {
    std::error_code error;
    if (std::filesystem::exists(path, error) && !std::filesystem::is_directory(path, error)) return path;
    WEFT_CHECK(!error, path, ": cannot open the file: ", error.message());
  }
  // Kaggle's copy has each file in a folder of the same name.
  for (const char* const folder :
       {".", name.c_str(), "raw", "MNIST/raw", "FashionMNIST/raw", "KMNIST/raw", "EMNIST/raw"}) {
    std::set<std::string> found;
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(std::filesystem::path(root) / folder, error)) {
      if (!entry.is_directory(error) && is_spelling_of(entry.path().filename(), name))
        found.insert(entry.path().lexically_normal());
    }
    std::erase_if(found, [&](const std::string& path) {
      return path.ends_with(".gz") && found.contains(path.substr(0, path.size() - 3));
    });
    WEFT_CHECK(found.size() <= 1, plain, ": both ", *found.begin(), " and ", *found.rbegin(),
               " could be this file; keep one set in the folder");
    if (!found.empty()) return *found.begin();
  }
  fail(plain, ": no such file, with or without .gz");
}

}  // namespace

MNIST::MNIST(const std::string& root, Mode mode) : mode_(mode) {
  const std::string prefix = is_train() ? "train" : "t10k";
  const std::string images_path = find_file(root, prefix + "-images-idx3-ubyte");
  const std::string labels_path = find_file(root, prefix + "-labels-idx1-ubyte");

  const Tensor pixels = read_idx(images_path);
  WEFT_CHECK(pixels.scalar_type() == kUInt8 && pixels.dim() == 3 && pixels.size(1) == kSide && pixels.size(2) == kSide,
             images_path, ": images must be uint8 in the shape [N, 28, 28], but the file holds ",
             dtype_name(pixels.scalar_type()), " in the shape ", pixels.sizes());
  const Tensor labels = read_idx(labels_path);
  WEFT_CHECK(labels.scalar_type() == kUInt8 && labels.dim() == 1, labels_path,
             ": labels must be uint8 in the shape [N], but the file holds ", dtype_name(labels.scalar_type()),
             " in the shape ", labels.sizes());
  WEFT_CHECK(labels.size(0) == pixels.size(0), labels_path, ": the file holds ", labels.size(0), " labels, but ",
             images_path, " holds ", pixels.size(0), " images");

  images_ = pixels.unsqueeze(1).to(kFloat32) / 255;
  targets_ = labels.to(kInt64);
  // Left pending, the conversion would be fused into every step that reads a batch.
  eval({images_, targets_});
}

Example<> MNIST::get(size_t index) const {
  WEFT_CHECK(index < *size(), "MNIST::get: index ", index, " is out of range for ", *size(), " images");
  const auto row = static_cast<int64_t>(index);
  return {images_[row], targets_[row]};
}

}  // namespace weft::data::datasets
