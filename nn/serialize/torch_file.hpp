// The files of torch.save, in Python and in libtorch: a pickle, with its tensors' storages beside it.
#pragma once

#include "nn/serialize/files.hpp"
#include "nn/serialize/zip.hpp"

namespace weft::serialize {

constexpr int kMostPickleNesting = 100;

// Each reads only tensors and plain containers. A module that libtorch saved comes as a dict of its attributes.
bool is_torch_zip(const ZipReader& archive);
IValue read_torch_zip(ZipReader& archive);

// The format before PyTorch 1.6: several pickles, and then the storages.
bool is_legacy_torch_file(Source& source);
IValue read_legacy_torch_file(Source& source);

// The name of a typed storage's class, such as "torch.FloatStorage".
inline std::string storage_class(ScalarType dtype) { return str("torch.", dtype, "Storage"); }

}  // namespace weft::serialize
