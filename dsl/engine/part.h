// A named expression as an operand of others. However often it is used, it is held, gathered and traced once,
// and its type is no part of theirs. So expressions grow with the text of a program, not with its tree.
#pragma once

#include <atomic>
#include <utility>
#include <vector>

#include "sinter/dsl/engine/arguments.h"
#include "sinter/dsl/engine/trace.h"

namespace sinter::detail {

class Part : public std::enable_shared_from_this<Part> {
 public:
  /// The room for one use of a part.
  static constexpr Room kUse{.words = 1};

  /// `kind` stands for the expression's type, and `room` is what its own operands take.
  Part(const void* kind, Room room) : kind_(kind), room_(room) {}
  Part(const Part&) = delete;
  Part& operator=(const Part&) = delete;
  virtual ~Part() = default;

  void gather(Arguments& arguments) const;
  [[nodiscard]] Array lower(Inputs* inputs) const;

 private:
  virtual void gather_operands(Arguments& arguments) const = 0;
  [[nodiscard]] virtual Array lower_operands(Inputs* inputs) const = 0;

  const void* kind_;
  Room room_;
};

/// Where a named expression keeps its part, which the first use makes, on any thread.
class PartSlot {
 public:
  using Pointer = std::shared_ptr<const Part>;

  PartSlot() = default;
  explicit PartSlot(const Pointer& part) : held_(new Pointer(part)) {}
  PartSlot(PartSlot&& other) noexcept : held_(other.held_.load(std::memory_order_relaxed)) {
    other.held_.store(nullptr, std::memory_order_relaxed);
  }
  ~PartSlot() { delete held_.load(std::memory_order_relaxed); }

  template <class Make>
  const Pointer& get(Make make) const {
    const Pointer* known = held_.load(std::memory_order_acquire);
    if (known != nullptr) return *known;
    auto fresh = std::make_unique<const Pointer>(make());
    return held_.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
  }

 private:
  mutable std::atomic<const Pointer*> held_ = nullptr;
};

/// The parts that a statement has met, and the room that they take, which no type tells.
class GatheredParts {
 public:
  /// What most statements fit into, on the stack.
  static constexpr Room kUsualRoom{48, 32, 96};

  /// `places` has one for each word of the `capacity`.
  GatheredParts(const Part** places, Room capacity, Room used)
      : seen_(places), capacity_(capacity), used_(used) {}

  /// If so, the statement must be gathered again, with more room.
  [[nodiscard]] bool overflowed() const {
    return used_.tensors > capacity_.tensors || used_.descriptors > capacity_.descriptors ||
           used_.words > capacity_.words;
  }

 private:
  friend Part;

  const Part** seen_;
  int count_ = 0;
  Room capacity_;
  Room used_;
};

}  // namespace sinter::detail
