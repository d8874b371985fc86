#include "sinter/codegen/plan/faults.h"

#include <cxxabi.h>

#include <new>
#include <string>

#include "sinter/runtime/error.h"

namespace sinter::codegen {
namespace {

/// Copies of it need no memory.
const Error& out_of_memory() {
  static const Error& error = *new Error("out of memory while compiling");
  return error;
}

[[maybe_unused]] const Error& made_while_there_is_memory = out_of_memory();

[[noreturn]] void blame_compiler(const char* what) {
  try {
    throw Error(std::string("internal error in the compiler, not in your program; please report it: ") +
                what);
  } catch (const std::bad_alloc&) {
    throw Error(out_of_memory());
  }
}

}  // namespace

void rethrow_as_error() {
  try {
    throw;
  } catch (const Error&) {
    throw;
  } catch (const abi::__forced_unwind&) {
    throw;  // The thread has been cancelled.
  } catch (const std::bad_alloc&) {
    throw Error(out_of_memory());
  } catch (const std::exception& fault) {
    blame_compiler(fault.what());
  } catch (...) {
    blame_compiler("an unknown exception");
  }
}

}  // namespace sinter::codegen
