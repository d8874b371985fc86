#pragma once

namespace sinter::codegen {

/// Throws the exception that is being handled as an `Error`. Unless it is one already or memory has run out,
/// the message says that the fault is the compiler's.
[[noreturn]] void rethrow_as_error();

/// For every way into the compiler: whatever goes wrong in `work` leaves it as an `Error`.
template <class Work>
auto with_faults_as_errors(const Work& work) {
  try {
    return work();
  } catch (...) {
    rethrow_as_error();
  }
}

}  // namespace sinter::codegen
