#include "jit/x86/assembly.hpp"

#include "weft/error.hpp"

namespace weft::jit::x86 {
namespace {

class ThrowOnError final : public asmjit::ErrorHandler {
 public:
  void handleError(asmjit::Error /*error*/, const char* message, asmjit::BaseEmitter* /*origin*/) override {
    fail("x86 emitter: ", message);
  }
};

// Never destroyed, since static tensors may run code during exit.
asmjit::JitRuntime& runtime() {
  static auto* const instance = new asmjit::JitRuntime();
  return *instance;
}

}  // namespace

std::shared_ptr<const void> assemble(const Emit& emit) {
  ThrowOnError errors;
  asmjit::CodeHolder code;
  code.init(runtime().environment());
  code.setErrorHandler(&errors);
  asmjit::x86::Assembler assembler(&code);
  emit(assembler);

  void* entry = nullptr;
  const asmjit::Error error = runtime().add(&entry, &code);
  WEFT_CHECK(error == asmjit::kErrorOk, "x86 emitter: no executable memory (", asmjit::DebugUtils::errorAsString(error),
             "); WEFT_ISA=portable needs none");
  return {entry, [](void* function) { runtime().release(function); }};
}

std::string list_assembly(const Emit& emit) {
  ThrowOnError errors;
  asmjit::StringLogger logger;
  logger.setIndentation(asmjit::FormatIndentationGroup::kCode, 2);
  asmjit::CodeHolder code;
  code.init(asmjit::Environment(asmjit::Arch::kX64));
  code.setErrorHandler(&errors);
  code.setLogger(&logger);
  asmjit::x86::Assembler assembler(&code);
  assembler.addDiagnosticOptions(asmjit::DiagnosticOptions::kValidateAssembler);
  emit(assembler);
  return {logger.data(), logger.dataSize()};
}

}  // namespace weft::jit::x86
