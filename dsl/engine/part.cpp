#include "sinter/dsl/engine/part.h"

#include <algorithm>

namespace sinter::detail {

// A use is spelled as the part's kind the first time, and then as its position, which no address equals.
void Part::gather(Arguments& arguments) const {
  GatheredParts& parts = *arguments.parts;
  const auto position = std::find(parts.seen_, parts.seen_ + parts.count_, this) - parts.seen_;
  if (position < parts.count_) return arguments.add_words(position);
  parts.used_ = parts.used_ + room_;
  if (parts.overflowed()) return;
  parts.seen_[parts.count_++] = this;
  arguments.add_words(kind_);
  const bool is_last_use = std::exchange(arguments.is_last_use, false);
  gather_operands(arguments);
  arguments.is_last_use = is_last_use;
}

Array Part::lower(Inputs* inputs) const {
  Array& known = Trace::current().lowered(shared_from_this(), inputs);
  if (!known) known = lower_operands(inputs);
  return known;
}

}  // namespace sinter::detail
