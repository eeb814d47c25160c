// Turns a function that emits x86 instructions into executable code, or into a listing. Private to this folder.
#pragma once

#include <asmjit/x86.h>

#include <functional>
#include <memory>
#include <string>

namespace weft::jit::x86 {

// Emits one function in the System V convention. Any asmjit error becomes a weft::Error.
using Emit = std::function<void(asmjit::x86::Assembler&)>;

// The function's first instruction, in executable memory that the last owner releases.
std::shared_ptr<const void> assemble(const Emit& emit);

// The function as text, with each instruction validated.
std::string list_assembly(const Emit& emit);

template <class Function>
Function entry_point(const std::shared_ptr<const void>& code) {
  return asmjit::ptr_as_func<Function>(const_cast<void*>(code.get()));
}

}  // namespace weft::jit::x86
