#include "sinter/dsl/engine/trace.h"

#include <fmt/core.h>

#include <algorithm>

#include "sinter/dsl/ops/views.h"

namespace sinter::detail {
namespace {

thread_local Trace* innermost = nullptr;
std::atomic<u64> last_serial;

}  // namespace

Trace::Trace(std::string name)
    : builder_(std::move(name)), serial_(++last_serial), outer_(std::exchange(innermost, this)) {}

Trace::~Trace() { innermost = outer_; }

Trace& Trace::current() {
  if (innermost == nullptr) {
    throw Error("a Value or Index was used outside its trace: they exist only inside jit");
  }
  return *innermost;
}

void Trace::check_serial(u64 serial) {
  if (serial != current().serial_) {
    throw Error("a Value or Index was used outside its trace: it belongs to another call of a jit function");
  }
}

bool Trace::is_current(u64 serial) { return innermost != nullptr && innermost->serial_ == serial; }

void Trace::note_read(int input, bool of_copy) {
  (of_copy ? uses_[input].last_read_of_copy : uses_[input].last_read) = clock_;
}

void Trace::note_write(int input, bool of_copy) {
  has_written_copy_ |= of_copy;
  if (!of_copy) uses_[input].first_write = std::min(uses_[input].first_write, clock_++);
}

Array conform(Array array, Extents extents) {
  codegen::Shape shape = array.shape();
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (extents[axis] != dyn) shape[axis] = extents[axis];
  }
  if (shape == array.shape()) return array;
  codegen::ShapeCheck check(array.builder(), "assignment", {array.shape(), shape});
  for (int axis = 0; axis < array.rank(); ++axis) {
    check.same(array.shape()[axis], shape[axis],
               "a dynamic extent differs from the static one that it becomes");
  }
  return ops::reshape(array, shape);
}

Array lower_constant(const ConstantBody& body) {
  const Extents shape = shape_of(body.tensor);
  return Trace::current().builder().constant(static_cast<Type>(body.tensor.type),
                                             {shape.begin(), shape.end()}, body.data);
}

Array Inputs::find(int position) const {
  const auto found = std::ranges::find(sources_, position);
  return found == sources_.end() ? Array() : arrays_[found - sources_.begin()];
}

Array Inputs::tensor_at(int position, Type type, Extents extents) {
  if (!aliases_.empty()) {
    position = aliases_[position];
    if (const Array known = find(position)) return conform(known, extents);
  }
  codegen::GraphBuilder& builder = Trace::current().builder();
  codegen::Shape shape;
  for (const i64 extent : extents) {
    shape.push_back(extent == dyn ? builder.symbol(fmt::format("n{}", builder.symbols().size())) : extent);
  }
  arrays_.push_back(builder.input(fmt::format("x{}", sources_.size()), type, std::move(shape)));
  sources_.push_back(position);
  return arrays_.back();
}

IndexExpr Inputs::index() {
  IndexExpr index = Trace::current().builder().index_input(fmt::format("x{}", sources_.size()));
  arrays_.emplace_back();
  sources_.push_back(next_++);
  return index;
}

IndexExpr Inputs::bound(i64 value) {
  if (has_literal_bounds_) return literals_.emplace_back(next_++, value).second;
  IndexExpr symbol = index();
  Trace::current().builder().require({codegen::Requirement::Kind::nonnegative,
                                      value < 0 ? -symbol - 1 : symbol,
                                      "the bound {} has changed its sign",
                                      {symbol}});
  return symbol;
}

Array Inputs::constant(const ConstantBody& body) {
  body.keyed = true;
  constants_.push_back(body.id);
  return lower_constant(body);
}

}  // namespace sinter::detail
