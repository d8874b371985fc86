#include "sinter/dsl/engine/handle.h"

#include <fmt/core.h>

#include <optional>

namespace sinter::detail {

struct Handle::Variable {
  struct Link {
    std::shared_ptr<Variable> whole;
    Region region;
    Array seen;     ///< The whole, when `array` was last right.
    int swaps;      ///< Those of the whole, when the link was made.
    bool is_slice;  ///< Otherwise it is a reference, which follows any change.
  };

  /// Brings a slice up to date.
  Array peek() {
    if (serial == 0) throw Error("a Value was used before anything was assigned to it");
    Trace::check_serial(serial);
    if (!link) return array;
    const Array whole = link->whole->read();
    if (whole.id() == link->seen.id()) return array;
    if (link->is_slice) check_link(whole);
    link->seen = whole;
    return array = link->region.read(whole);
  }

  Array read() {
    const Array value = peek();
    if (input) Trace::current().note_read(*input, is_copy);
    return value;
  }

  void write(Array value, u64 trace) {
    if (not_inout) throw_not_inout(*not_inout);
    if (link && !link->region.write) link.reset();
    if (link) {
      peek();
      link->whole->write(link->region.write(link->seen, value), trace);
      link->seen = link->whole->array;
      if (value.shape() != array.shape()) value = link->region.read(link->seen);
    }
    if (input && trace == serial && Trace::is_current(trace)) Trace::current().note_write(*input, is_copy);
    // A copy that is written is a Tensor of its own, and no longer shows the input.
    if (is_copy || trace != serial) input.reset();
    array = value;
    serial = trace;
  }

  void check_link(Array whole) const {
    if (link->swaps != link->whole->swaps) {
      throw Error("a slice is used after its Value was swapped; take the slice again");
    }
    constexpr std::string_view kProblem =
        "its Value has changed shape since it was taken; take it again, or copy it into a Value";
    codegen::ShapeCheck check("slice", {link->seen, whole});
    const codegen::Facts& facts = whole.builder().facts();
    for (int axis = 0; axis < whole.rank(); ++axis) {
      const IndexExpr growth = whole.extent(axis) - link->seen.extent(axis);
      // An extent that can only have grown, or only have shrunk, was meant to change.
      check.that(facts.equal(growth, 0) || !(facts.nonnegative(growth) || facts.nonnegative(-growth)),
                 kProblem);
      check.same(growth, 0, kProblem);
    }
  }

  Array array;
  u64 serial = 0;
  int swaps = 0;
  std::optional<Link> link;
  std::optional<int> input;  ///< The input of the graph that it stands for.
  bool is_copy = false;      ///< Of that input. Had the argument been a View, it would share its elements.
  std::optional<int> not_inout;  ///< The position of its argument, if it may not be written.
};

Handle::Handle() : variable_(std::make_shared<Variable>()) {}

Handle::Handle(Array array) : Handle() { set(array); }

Handle::Handle(const Handle& other) : Handle() {
  *this = other;
  variable_->input = other.variable_->input;
  variable_->is_copy = true;
}

Handle::Handle(const Handle& whole, Region region) : Handle(region.read(whole.get())) {
  variable_->link = {whole.variable_, std::move(region), whole.variable_->array, whole.variable_->swaps,
                     true};
}

// One that is empty, or of a trace that has ended, may be passed on. Only using it is an error.
Handle& Handle::operator=(const Handle& other) {
  Variable& source = *other.variable_;
  if (&source == variable_.get()) return *this;
  variable_->write(Trace::is_current(source.serial) ? source.read() : source.array, source.serial);
  return *this;
}

Array Handle::get() const { return variable_->read(); }

void Handle::set(Array array) const { variable_->write(array, Trace::current().serial()); }

void Handle::swap(Handle& other) {
  if (variable_ == other.variable_) return;
  const Handle mine = *this;
  *this = other;
  other = mine;
  ++variable_->swaps;
  ++other.variable_->swaps;
}

void Handle::detach() const {
  if (!variable_->link) return;
  variable_->read();
  variable_->link.reset();
}

void Handle::stand_for_input(int input) const {
  variable_->input = input;
  variable_->is_copy = false;
}

void Handle::stand_for(const Handle& argument, Extents its_extents, Extents own_extents) const {
  const Region all{[=](Array whole) { return conform(whole, own_extents); },
                   [=](Array /*whole*/, Array values) { return conform(values, its_extents); }};
  variable_->link = {argument.variable_, all, argument.get(), 0, false};
  variable_->input.reset();
}

void Handle::forbid_writes(int position) const { variable_->not_inout = position; }

void throw_not_inout(int position) {
  throw Error(
      fmt::format("the function writes argument {} through a reference, but the write would be lost; pass "
                  "the argument as "
                  "inout(...), or take it by value",
                  position));
}

}  // namespace sinter::detail
