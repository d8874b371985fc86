#include "sinter/dsl/engine/overlap.h"

#include <alloca.h>

#include <algorithm>

#include "sinter/runtime/layout.h"

namespace sinter::detail {
namespace {

struct Placed {
  Addresses addresses;
  int index;
};

/// `first` comes before `second` among the arguments, and they may overlap.
Status check_pair(std::span<const InputUse> uses, const Arguments& arguments, int first, int second) {
  const auto is_result = [&](int i) { return i >= std::ssize(uses); };
  const auto is_written = [&](int i) { return is_result(i) || uses[i].first_write != InputUse::kNever; };
  const auto sees = [&](int reader, int writer) {
    if (is_result(reader) || is_result(writer)) return false;
    const InputUse& use = uses[reader];
    return std::max(use.last_read, arguments.is_view(reader) ? use.last_read_of_copy : -1) >
           uses[writer].first_write;
  };
  const bool both_written = is_written(first) && is_written(second);
  const sinter_tensor& a = *arguments.tensors[first];
  const sinter_tensor& b = *arguments.tensors[second];
  if (!(both_written || sees(first, second) || sees(second, first)) || !layout::reach(a) || !layout::reach(b) ||
      !layout::overlap(a, b)) {
    return {};
  }
  Status status(Status::Code::error, "");
  for (const int i : {first, second}) {
    status << (is_result(i) ? "result " : "argument ") << (is_result(i) ? i - std::ssize(uses) : uses[i].position)
           << (i == first ? " and " : " share elements, and ");
  }
  return status << (both_written ? "both are written, so one write would be lost; pass the tensor once"
                                 : "the function reads one after it writes the other; pass the tensor once, "
                                   "or pass a copy, as Tensor(x)");
}

}  // namespace

Status check_overlaps(std::span<const InputUse> uses, const Arguments& arguments) noexcept {
  auto* const begin = static_cast<Placed*>(alloca((arguments.tensor_count + 1) * sizeof(Placed)));
  Placed* end = begin;
  for (int i = 0; i < arguments.tensor_count; ++i) {
    if (!arguments.is_number(i)) *end++ = {addresses_of(*arguments.tensors[i]), i};
  }
  std::sort(begin, end, [](const Placed& a, const Placed& b) { return a.addresses.begin < b.addresses.begin; });
  for (const Placed* a = begin; a != end; ++a) {
    for (const Placed* b = a + 1; b != end && b->addresses.begin < a->addresses.end; ++b) {
      Status status = check_pair(uses, arguments, std::min(a->index, b->index), std::max(a->index, b->index));
      if (!status.ok()) return status;
    }
  }
  return {};
}

}  // namespace sinter::detail
