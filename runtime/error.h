#pragma once

#include <stdexcept>

namespace sinter {

/// What Sinter throws. The message says what to put right, or that the fault is Sinter's own.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace sinter
