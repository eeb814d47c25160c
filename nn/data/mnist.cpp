#include "weft/data/mnist.hpp"

#include <filesystem>
#include <system_error>

#include "weft/core.hpp"
#include "weft/data/idx.hpp"

namespace weft::data::datasets {
namespace {

constexpr int64_t kSide = 28;

std::string find_file(const std::string& root, const std::string& name) {
  const std::string plain = (std::filesystem::path(root) / name).string();
  for (const std::string& path : {plain, plain + ".gz"}) {
    std::error_code error;
    if (std::filesystem::exists(path, error)) return path;
    WEFT_CHECK(!error, path, ": cannot open the file: ", error.message());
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
