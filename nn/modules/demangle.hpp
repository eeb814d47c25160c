// Type names for people to read.
#pragma once

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <string>

namespace weft::nn {

inline std::string demangle(const char* symbol) {
  const std::unique_ptr<char, void (*)(void*)> readable(abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr),
                                                        std::free);
  return readable ? readable.get() : symbol;
}

}  // namespace weft::nn
