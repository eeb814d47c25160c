#include "weft/data/datasets.hpp"

#include "weft/execution.hpp"

namespace weft::data::datasets {

TensorDataset::TensorDataset(Tensor rows) : tensor(std::move(rows)) { eval({tensor}); }

}  // namespace weft::data::datasets
