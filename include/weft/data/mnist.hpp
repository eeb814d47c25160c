// MNIST, and data sets in its layout, such as Fashion-MNIST.
#pragma once

#include <string>
#include <utility>

#include "weft/data/datasets.hpp"
#include "weft/tensor.hpp"

namespace weft::data::datasets {

class MNIST : public Dataset<MNIST> {
 public:
  enum class Mode : uint8_t { kTrain, kTest };

  /// Reads `train-images-idx3-ubyte` and `train-labels-idx1-ubyte` (`t10k-...` for the test set) from the folder
  /// `root`. It also finds the names and subfolders that downloads have: `.gz`, `train-images.idx3-ubyte`,
  /// `MNIST/raw/`, and one set of EMNIST, whose images stay transposed as they are stored. Throws an `Error` that names
  /// the file if one is missing or damaged.
  explicit MNIST(const std::string& root, Mode mode = Mode::kTrain);

  /// [N, 1, 28, 28] of float32, from 0 to 1.
  const Tensor& images() const { return images_; }
  /// [N] of int64.
  const Tensor& targets() const { return targets_; }
  /// One image and its target, as views.
  Example<> get(size_t index) const;
  Example<> get(size_t index) override { return std::as_const(*this).get(index); }
  /// Always has a value.
  optional<size_t> size() const override { return static_cast<size_t>(targets_.size(0)); }
  bool is_train() const noexcept { return mode_ == Mode::kTrain; }

 private:
  Tensor images_;
  Tensor targets_;
  Mode mode_;
};

}  // namespace weft::data::datasets
