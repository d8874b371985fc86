#pragma once

#include <alloca.h>

#include <string>
#include <string_view>

#include "sinter/dsl/engine/run.h"
#include "sinter/dsl/typed/tree.h"
#include "sinter/dsl/typed/tensor.h"

namespace sinter {

/// `Tree` is a reference, or else a View.
template <class Tree>
struct InOut {
  Tree tree;
};

/// Marks an argument that the function updates: a Tensor, a View, or a tree of them.
template <class Tree>
InOut<Tree> inout(Tree&& tree) {
  static_assert(detail::Lasting<Tree> || detail::kIsTuple<Tree>,
                "sinter: inout of a temporary would lose the update");
  static_assert(!std::is_const_v<std::remove_reference_t<Tree>> || detail::kIsView<std::remove_cvref_t<Tree>>,
                "sinter: an inout must not be const");
  return {std::forward<Tree>(tree)};
}

template <class... Trees>
struct Into {
  mutable std::tuple<Trees...> trees;
};

/// Where `Program::run` puts its results, in the order in which the function returns them. A Tensor takes the
/// result's shape, and allocates only if it has never been that large. A View must have it.
template <class... Trees>
Into<Trees...> into(Trees&&... trees) {
  static_assert(((detail::Lasting<Trees> || detail::kIsTuple<Trees>) && ...),
                "sinter: into a temporary would lose the result");
  return {{std::forward<Trees>(trees)...}};
}

namespace detail {

template <class X>
inline constexpr bool kIsInOut = false;
template <class Tree>
inline constexpr bool kIsInOut<InOut<Tree>> = true;
template <class X>
inline constexpr bool kIsInto = false;
template <class... Trees>
inline constexpr bool kIsInto<Into<Trees...>> = true;
template <class X>
inline constexpr bool kIsConstant = false;
template <class T, i64... E>
inline constexpr bool kIsConstant<Constant<T, E...>> = true;

/// Whatever their C++ type, integers are passed as i64 and floating-point numbers as f64.
template <class T>
using PassedAs =
    std::conditional_t<std::same_as<T, bool>, bool, std::conditional_t<std::integral<T>, i64, f64>>;

/// Has the members of `Arguments`, but only counts.
struct RoomCounter : Room {
  void add_tensor(const sinter_tensor& /*tensor*/) { ++tensors; }
  void add_view(const auto& /*view*/) { ++tensors, ++descriptors; }
  void add_number(auto /*value*/) { ++tensors, ++descriptors; }
  template <class T>
  void add_words(const T& /*value*/) {
    words += kWordsFor<T>;
  }
};

template <bool Written, class Sink, class Leaf>
[[gnu::always_inline]] inline void gather_leaf(Sink& sink, Leaf& leaf) {
  using X = std::remove_const_t<Leaf>;
  static_assert(Stored<X> || CppNumber<X> || Position<X>,
                "sinter: expected a Tensor, View, Constant or number, or a tree of them");
  if constexpr (Written) {
    static_assert(
        requires { *leaf.data() = *leaf.data(); },
        "sinter: only a Tensor or View that is not const can be written");
  }
  if constexpr (CppNumber<X>) {
    sink.add_number(static_cast<PassedAs<X>>(leaf));
  } else if constexpr (Position<X>) {
    sink.add_number(leaf.value());
  } else if constexpr (kIsView<X>) {
    sink.add_view(leaf);
  } else if constexpr (kIsConstant<X>) {
    sink.add_words(leaf.body()->id);
  } else {
    sink.add_tensor(leaf.descriptor());
  }
}

template <class Sink, class... A>
[[gnu::always_inline]] inline void gather_inputs(Sink& sink, const A&... arguments) {
  int position = 0;
  [[maybe_unused]] const auto gather = [&]<class X>(const X& argument) {
    const auto plain = [&](const auto& field) { sink.add_words(field); };
    if constexpr (kIsInOut<X>) {
      sink.add_words(position++);
      for_each_leaf(const_cast<X&>(argument).tree, [&](auto& leaf) { gather_leaf<true>(sink, leaf); }, plain);
    } else if constexpr (!kIsInto<X>) {
      ++position;
      for_each_leaf(argument, [&](auto& leaf) { gather_leaf<false>(sink, leaf); }, plain);
    }
  };
  (gather(arguments), ...);
}

/// Visits the leaves of the `into` among some arguments.
template <class Visit, class... A>
[[gnu::always_inline]] inline void for_each_result(Visit visit, const A&... arguments) {
  [[maybe_unused]] const auto search = [&]<class X>(const X& argument) {
    if constexpr (kIsInto<X>) for_each_leaf(argument.trees, visit);
  };
  (search(arguments), ...);
}

template <class Leaf>
[[gnu::always_inline]] inline void prepare_write(Leaf& leaf) {
  if constexpr (kIsView<std::remove_const_t<Leaf>>) {
    before_write(leaf.descriptor(), leaf.memory());
  } else if constexpr (requires { leaf.elements(); }) {
    before_write(leaf.elements());
  }
}

/// Comes before a run that writes the inouts and the `into` among some arguments. Throws.
template <class... A>
[[gnu::always_inline]] inline void prepare_writes(const A&... arguments) {
  const auto prepare = [](auto& leaf) { prepare_write(leaf); };
  [[maybe_unused]] const auto search = [&]<class X>(const X& argument) {
    if constexpr (kIsInOut<X>) for_each_leaf(const_cast<X&>(argument).tree, prepare);
  };
  (search(arguments), ...);
  for_each_result(prepare, arguments...);
}

template <class T, i64... E>
Resizable resizable(Tensor<T, E...>& tensor) {
  return {&tensor.elements(), TensorType<T, E...>::extents};
}
template <class T, i64... E>
Resizable resizable(const View<T, E...>& /*view*/) {
  return {};
}

/// Arguments are gathered on the stack, so there is a limit to them.
inline constexpr int kMaxArguments = 4096;
inline constexpr const char* kTooManyArguments = "a call takes at most 4096 tensors, numbers and fields";
inline bool fits_stack(Room room) { return room.tensors <= kMaxArguments && room.words <= kMaxArguments; }

// A macro, because the memory must be that of the caller's frame.
#define SINTER_STACK_ARRAY(type, count) static_cast<type*>(alloca(((count) + 1) * sizeof(type)))
#define SINTER_STACK_ARGUMENTS(room)                           \
  ::sinter::detail::Arguments {                                \
    SINTER_STACK_ARRAY(const sinter_tensor*, (room).tensors),  \
        SINTER_STACK_ARRAY(sinter_tensor, (room).descriptors), \
        SINTER_STACK_ARRAY(::sinter::i64, (room).words)        \
  }

}  // namespace detail

/// A compiled function, from `compile` or `specialise`. Copies are cheap, and any threads may share one. It
/// keeps its Constants only in the form that it reads them, so packed weights are not held twice.
class Program {
 public:
  Program() = default;
  /// Reserves the context's scratch for these arguments.
  Program(detail::Compiled compiled, const detail::Traced& traced, const detail::Arguments& arguments,
          Context& context);

  /// Takes `into(results...)` and the function's arguments. It never compiles or throws, and within the sizes
  /// that it was compiled with it does not allocate.
  template <class... A>
  Status run(Context& context, const RunOptions& options, const A&... arguments) const noexcept {
    return run_with(context, &options, arguments...);
  }
  template <class... A>
    requires(!std::same_as<A, RunOptions> && ...)
  Status run(Context& context, const A&... arguments) const noexcept {
    return run_with(context, nullptr, arguments...);
  }

  /// The same in the current context and with its options, but throws `Error`.
  template <class... A>
  void operator()(const A&... arguments) const {
    run_with(Context::current(), Context::current_options(), arguments...).check();
  }

  /// What the compiler made of it, at one of the stages graph, fused, schedule, loops, llvm, asm and dot.
  [[nodiscard]] std::string explain(std::string_view stage = "fused") const;
  /// The scratch memory that it reserved.
  [[nodiscard]] std::size_t scratch_bytes() const { return scratch_bytes_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }

 private:
  struct Source;

  template <class... A>
  Status run_with(Context& context, const RunOptions* options, const A&... given) const noexcept {
    detail::RoomCounter room;
    detail::gather_inputs(room, given...);
    const int inputs = room.tensors;
    detail::for_each_result([&](auto& leaf) { detail::gather_leaf<true>(room, leaf); }, given...);
    if (inputs != input_count_ || room.tensors != input_count_ + output_count_ || !detail::fits_stack(room)) {
      [[unlikely]] { return miscounted(inputs, room.tensors - inputs); }
    }
    detail::Arguments arguments = SINTER_STACK_ARGUMENTS(room);
    detail::gather_inputs(arguments, given...);
    detail::for_each_result([&](auto& leaf) { detail::gather_leaf<true>(arguments, leaf); }, given...);
    if (!arguments.has_words(words_)) [[unlikely]] {
      return mismatched();
    }
    if (needs_separate_ && detail::may_overlap(arguments)) {
      if (Status status = detail::check_overlaps(uses_, arguments); !status.ok()) return status;
    }
    try {
      detail::prepare_writes(given...);
    } catch (...) {
      return caught();
    }
    return run_gathered(context, options, arguments.tensors, given...);
  }

  // Apart from `run_with`, so that its one status is built in the caller's.
  template <class... A>
  Status run_gathered(Context& context, const RunOptions* options, const sinter_tensor** tensors,
                      const A&... given) const noexcept {
    Status status = plan_.run(context, tensors, options);
    if (status.code() == Status::Code::wrong_output_shape) [[unlikely]] {
      status = resize_and_run(context, options, tensors, given...);
    }
    return status;
  }

  template <class... A>
  [[gnu::noinline]] Status resize_and_run(Context& context, const RunOptions* options,
                                          const sinter_tensor** tensors, const A&... given) const noexcept {
    auto* results = SINTER_STACK_ARRAY(detail::Resizable, output_count_);
    std::size_t count = 0;
    detail::for_each_result([&](auto& leaf) { results[count++] = detail::resizable(leaf); }, given...);
    return detail::run_resizing(plan_, context, tensors, {results, count}, options);
  }

  Status miscounted(int inputs, int outputs) const noexcept;
  static Status mismatched() noexcept;

  Plan plan_;
  int input_count_ = -1;
  int output_count_ = -1;
  std::vector<i64> words_;
  bool needs_separate_ = false;  ///< Whether any arguments must be kept apart.
  std::vector<detail::InputUse> uses_;
  std::size_t scratch_bytes_ = 0;
  std::shared_ptr<const Source> source_;
};

}  // namespace sinter
