#pragma once

#include <stdexcept>

namespace sinter {

/// Something that the caller can put right. A bug in Sinter is a `std::logic_error`.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace sinter
