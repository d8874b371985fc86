#include "sinter/dsl/typed/slicing.h"

#include <algorithm>

#include "sinter/dsl/ops/views.h"

namespace sinter::detail {
namespace {

std::vector<ops::Subscript> to_subscripts(Array x, const TracedCuts& cuts) {
  const auto taken =
      std::ranges::count_if(cuts, [](const TracedCut& cut) { return cut.kind <= Cut::Kind::range; });
  std::vector<ops::Subscript> subscripts;
  for (const auto& [kind, start, stop, step, count] : cuts) {
    if (kind == Cut::Kind::ellipsis) {
      subscripts.insert(subscripts.end(), x.rank() - taken, ops::Range());
    } else if (kind == Cut::Kind::new_axis) {
      subscripts.emplace_back(ops::NewAxis());
    } else if (kind == Cut::Kind::index) {
      subscripts.emplace_back(*start);
    } else {
      subscripts.emplace_back(
          ops::Range{start, stop, step, count == dyn ? std::nullopt : std::optional<IndexExpr>(count)});
    }
  }
  return subscripts;
}

}  // namespace

Array slice_array(Array x, const TracedCuts& cuts) { return ops::slice(x, to_subscripts(x, cuts)); }

void Place::write(const ops::Operand& values) const {
  const Array before = base->get();
  *base = Handle(ops::update_slice(before, to_subscripts(before, cuts), values));
  if (outer != nullptr) outer->write(base->get());
}

}  // namespace sinter::detail
