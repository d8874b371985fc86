#include "support.h"

#include <cmath>

namespace sinter::test {

Contents contents_of(const sinter_tensor& tensor) {
  Contents contents{{tensor.shape, tensor.shape + tensor.rank}};
  const auto type = static_cast<Type>(tensor.type);
  io::stream_elements(tensor, [&](std::span<const std::byte> bytes) {
    for (std::size_t at = 0; at < bytes.size(); at += size_of(type)) {
      contents.values.push_back(codegen::to_real(type, codegen::load_element(type, &bytes[at])));
    }
  });
  return contents;
}

testing::AssertionResult matches(const Contents& got, const Contents& wanted, double tolerance) {
  const auto close = [&](double a, double b) {
    return a == b || std::abs(a - b) <= tolerance * (1 + std::abs(b)) || (std::isnan(a) && std::isnan(b));
  };
  if (got.shape == wanted.shape && std::ranges::equal(got.values, wanted.values, close)) {
    return testing::AssertionSuccess();
  }
  using testing::PrintToString;
  return testing::AssertionFailure() << "got " << PrintToString(got.shape) << PrintToString(got.values)
                                     << ", wanted " << PrintToString(wanted.shape)
                                     << PrintToString(wanted.values);
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace sinter::test
