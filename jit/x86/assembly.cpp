#include "jit/x86/assembly.hpp"

#include "kernels/code_memory.hpp"
#include "weft/error.hpp"

namespace weft::jit::x86 {
namespace {

class ThrowOnError final : public asmjit::ErrorHandler {
 public:
  void handleError(asmjit::Error /*error*/, const char* message, asmjit::BaseEmitter* /*origin*/) override {
    fail("x86 emitter: ", message);
  }
};

void check(asmjit::Error error) {
  WEFT_CHECK(error == asmjit::kErrorOk, "x86 emitter: ", asmjit::DebugUtils::errorAsString(error));
}

}  // namespace

std::shared_ptr<const void> assemble(const Emit& emit) {
  ThrowOnError errors;
  asmjit::CodeHolder code;
  check(code.init(asmjit::Environment(asmjit::Arch::kX64)));
  code.setErrorHandler(&errors);
  asmjit::x86::Assembler assembler;
  check(code.attach(&assembler));
  emit(assembler);

  WEFT_CHECK(code.relocEntries().empty() && !code.hasUnresolvedLinks(), "x86 emitter: the code cannot be moved");
  const asmjit::CodeBuffer& text = code.textSection()->buffer();
  return kernels::load_code(std::as_bytes(std::span(text.data(), text.size())));
}

std::string list_assembly(const Emit& emit) {
  ThrowOnError errors;
  asmjit::StringLogger logger;
  logger.setIndentation(asmjit::FormatIndentationGroup::kCode, 2);
  asmjit::CodeHolder code;
  check(code.init(asmjit::Environment(asmjit::Arch::kX64)));
  code.setErrorHandler(&errors);
  code.setLogger(&logger);
  asmjit::x86::Assembler assembler(&code);
  assembler.addDiagnosticOptions(asmjit::DiagnosticOptions::kValidateAssembler);
  emit(assembler);
  return {logger.data(), logger.dataSize()};
}

}  // namespace weft::jit::x86
