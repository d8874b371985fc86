#include "sinter/runtime/status.h"

#include <array>
#include <charconv>
#include <new>

namespace sinter {

static_assert(static_cast<int>(Status::Code::wrong_output_shape) == SINTER_WRONG_OUTPUT_SHAPE);

Status& Status::operator<<(std::string_view text) {
  length_ += text.copy(message_ + length_, sizeof message_ - 1 - length_);
  message_[length_] = 0;
  return *this;
}

Status& Status::operator<<(std::int64_t number) {
  std::array<char, 20> digits{};
  return *this << std::string_view(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

void Status::raise() const {
  if (aborted()) throw Aborted(message_);
  throw Error(message_);
}

Status caught() noexcept {
  try {
    throw;
  } catch (const Aborted& error) {
    return {Status::Code::aborted, error.what()};
  } catch (const std::bad_alloc&) {
    return {Status::Code::out_of_memory, "out of memory"};
  } catch (const std::exception& error) {
    return {Status::Code::error, error.what()};
  } catch (...) {
    return {Status::Code::error, "an unknown exception was thrown"};
  }
}

}  // namespace sinter
