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

Handle::Region region_of(TracedCuts cuts, bool is_writable) {
  Handle::Region region{[cuts](Array whole) { return slice_array(whole, cuts); }};
  if (is_writable) {
    region.write = [cuts = std::move(cuts)](Array whole, Array values) {
      return ops::update_slice(whole, to_subscripts(whole, cuts), values);
    };
  }
  return region;
}

Array stretch_like(Array model, const ops::Operand& values) {
  return ops::stretch(ops::as_array(model.builder(), values, model.type(), "assignment"), model.shape());
}

}  // namespace sinter::detail
