// The few places where an operation's typed face does not match the untyped library argument for argument.

#include <fmt/format.h>

#include <set>

#include "sinter/codegen/text/text.h"
#include "sinter/dsl/typed/neural.h"
#include "sinter/dsl/typed/scan.h"
#include "sinter/dsl/typed/shapes.h"
#include "sinter/runtime/process.h"

namespace sinter::detail {
namespace {

/// A 1-D operation takes the last of the two.
template <class T>
std::vector<T> per_axis(Array x, Spatial given) {
  return x.rank() == 3 ? std::vector<T>{given.horizontal} : std::vector<T>{given.vertical, given.horizontal};
}

ops::WindowOptions window_options(Array x, ops::Layout layout, Spatial stride, Spatial padding,
                                  Spatial dilation) {
  return {layout, per_axis<i64>(x, stride), per_axis<i64>(x, dilation), per_axis<IndexExpr>(x, padding),
          per_axis<IndexExpr>(x, padding)};
}

ops::PoolOptions pool_options(Array x, ops::Layout layout, Spatial size, const PoolOptions& given) {
  const Spatial stride = given.stride.vertical == 0 && given.stride.horizontal == 0 ? size : given.stride;
  return {window_options(x, layout, stride, given.padding, given.dilation), given.ceil_mode,
          given.count_include_pad};
}

}  // namespace

void throw_misfit(codegen::Wide value, Type type) {
  throw Error(fmt::format("the scalar {} does not fit {}", value, name_of(type)));
}

const std::string* intern(std::string_view text) {
  static auto* const texts = new std::set<std::string, std::less<>>;
  const auto lock = process::lock();
  return &*texts->emplace(text).first;
}

Array name_array(Array x, const std::string* name) { return x.builder().name(x, *name); }

Array scalar_array(const ops::Operand& scalar, Type type) {
  return ops::as_array(Trace::current().builder(), scalar, type);
}

Array where_as(Array condition, const ops::Operand& a, const ops::Operand& b, Type type) {
  return ops::where(condition, scalar_array(a, type), scalar_array(b, type));
}

codegen::Shape spell_shape(Extents declared, std::initializer_list<IndexExpr> given) {
  codegen::Shape shape(declared.begin(), declared.end());
  const IndexExpr* next = given.end();
  for (std::size_t axis = shape.size(); axis-- > 0 && next != given.begin();) {
    if (declared[axis] == dyn) shape[axis] = *--next;
  }
  return shape;
}

i64 count_steps(double start, double stop, double step) {
  const double count = std::ceil((stop - start) / step);
  if (step == 0 || !(count < 0x1p62)) {
    throw Error(fmt::format("arange: steps of {} from {} do not reach {}", step, start, stop));
  }
  return count > 0 ? static_cast<i64>(count) : 0;
}

Array pad_axes(Array x, const ops::Axes& axes, const IndexExpr& before, const IndexExpr& after,
               ops::PadMode mode, const ops::Operand& fill) {
  codegen::Indices front(x.rank());
  codegen::Indices back(x.rank());
  for (const int given : axes) {
    const int axis = given < 0 ? given + x.rank() : given;
    front[axis] = before;
    back[axis] = after;
  }
  return ops::pad(x, front, back, mode, fill);
}

Array even_part(Array x, int axis, int parts, int part) { return ops::split_evenly(x, axis, parts)[part]; }
Array sized_part(Array x, int axis, const codegen::Indices& sizes, int part) {
  return ops::split(x, axis, sizes)[part];
}

Array top_values(Array x, const IndexExpr& k, int axis, bool largest) {
  return ops::top_k(x, k, axis, largest).values;
}
Array top_indices(Array x, const IndexExpr& k, int axis, bool largest) {
  return ops::top_k(x, k, axis, largest).indices;
}

Array scan_history(const codegen::Arrays& initial, const codegen::Arrays& sequences, int axis,
                   const ops::ScanStep& step, int state) {
  return ops::scan(initial, sequences, axis, step)[state];
}

std::size_t fingerprint_step(const ops::ScanStep& step, const std::vector<Type>& states,
                             const std::vector<Type>& elements) {
  Trace trace("step");
  const auto inputs = [&](const std::vector<Type>& types) {
    codegen::Arrays arrays;
    for (const Type type : types) {
      arrays.push_back(trace.builder().input(fmt::format("x{}", trace.builder().size()), type, {}));
    }
    return arrays;
  };
  const codegen::Arrays before = inputs(states);
  for (const Array next : step(before, inputs(elements))) {
    trace.builder().output(fmt::format("y{}", trace.count_output()), next);
  }
  return std::hash<std::string>()(codegen::to_text(std::move(trace.builder()).finish()));
}

ops::PaddingIndex padding_index(bool given, i64 index) {
  return given ? ops::PaddingIndex(index) : std::nullopt;
}

Array layer_norm_with(Array x, const ops::Axes& axes, const NormOptions& options) {
  return ops::layer_norm(x, axes, options.gain, options.bias, options.epsilon);
}

Array rms_norm_with(Array x, const ops::Axes& axes, const NormOptions& options) {
  return ops::rms_norm(x, axes, options.gain, options.epsilon);
}

Array convolve(Array x, Array weight, ops::Layout layout, const ConvOptions& options, Array bias) {
  return ops::conv(x, weight, window_options(x, layout, options.stride, options.padding, options.dilation),
                   options.groups, bias);
}

Array max_pool_with(Array x, ops::Layout layout, Spatial size, const PoolOptions& options) {
  return ops::max_pool(x, per_axis<IndexExpr>(x, size), pool_options(x, layout, size, options));
}

Array avg_pool_with(Array x, ops::Layout layout, Spatial size, const PoolOptions& options) {
  return ops::avg_pool(x, per_axis<IndexExpr>(x, size), pool_options(x, layout, size, options));
}

}  // namespace sinter::detail
