#pragma once

#include <cstdint>
#include <string_view>

#include "sinter/runtime/abi.h"
#include "sinter/runtime/error.h"

namespace sinter {

/// What the calls that throw make of an abort.
class Aborted : public Error {
 public:
  using Error::Error;
};

/// How a run ended. It holds its own message, so making one never allocates.
class [[nodiscard]] Status {
 public:
  /// In the order of `sinter_status`.
  enum class Code : std::uint8_t { ok, error, aborted, busy, out_of_memory, wrong_output_shape };

  Status() { message_[0] = 0; }
  Status(Code code, std::string_view message) : code_(code) { *this << message; }

  [[nodiscard]] Code code() const { return code_; }
  [[nodiscard]] bool ok() const { return code_ == Code::ok; }
  [[nodiscard]] bool aborted() const { return code_ == Code::aborted; }
  [[nodiscard]] bool busy() const { return code_ == Code::busy; }
  [[nodiscard]] const char* message() const { return message_; }

  /// Throws `Aborted` or `Error` unless all went well.
  void check() const {
    if (!ok()) [[unlikely]] {
      raise();
    }
  }

  /// These add to the message, as far as it has room.
  Status& operator<<(std::string_view text);
  Status& operator<<(std::int64_t number);

 private:
  [[noreturn]] void raise() const;

  Code code_ = Code::ok;
  std::uint16_t length_ = 0;
  char message_[SINTER_MESSAGE_BYTES];
};

/// The exception that is being handled.
Status caught() noexcept;

}  // namespace sinter
