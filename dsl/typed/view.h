// `View` and the ways to make one. Only assigning to it needs more than the runtime.
#pragma once

#include <memory>

#include "sinter/dsl/shape/layout.h"
#include "sinter/dsl/shape/memory.h"

namespace sinter {

namespace detail {

// assignment.h defines it.
template <class Destination, class X>
void write_through(const Destination& destination, X&& source);

}  // namespace detail

/// How many elements apart the neighbours along each axis are. They may be zero or negative.
template <std::size_t Rank>
struct Strides {
  template <std::integral... I>
  explicit Strides(I... strides) : values{static_cast<i64>(strides)...} {}

  std::array<i64, Rank> values;
};
template <class... I>
Strides(I...) -> Strides<sizeof...(I)>;

/// Borrowed elements with any strides. Copying a View copies no elements; assigning to one writes through it,
/// broadcasting as NumPy does, and never resizes. A View of a `Tensor` keeps that memory alive.
template <class T, i64... E>
class View {
 public:
  using value_type = std::remove_const_t<T>;
  using tensor_type = TensorType<value_type, E...>;

  /// Takes the descriptor's word for its type and rank. The `memory` is that of a Tensor.
  explicit View(const sinter_tensor& tensor, std::shared_ptr<const void> owner = nullptr,
                detail::Memory* memory = nullptr)
      : data_(static_cast<T*>(tensor.data)), owner_(std::move(owner)), memory_(memory) {
    for (int axis = 0; axis < rank(); ++axis) {
      shape_[axis] = tensor.shape[axis];
      strides_[axis] = tensor.strides[axis];
    }
  }
  View(const View&) = default;
  View(View&&) noexcept = default;

  /// From a Tensor, Constant or other View. A dynamic extent that becomes static is checked.
  template <Stored X>
    requires detail::Compatible<tensor_type, TypeOf<X>> &&
             std::convertible_to<decltype(std::declval<X&>().data()), T*>
  View(X&& source) : View(source.descriptor(), source.owner(), source.memory()) {
    if constexpr (TypeOf<X>::dynamic_rank > 0 && tensor_type::dynamic_rank < rank()) {
      detail::check_extents(descriptor(), tensor_type::extents);
    }
  }

  const View& operator=(const View& source) const {
    detail::write_through(*this, source);
    return *this;
  }
  template <class X>
    requires Tensorlike<X> || CppNumber<X>
  const View& operator=(X&& source) const {
    detail::write_through(*this, std::forward<X>(source));
    return *this;
  }
  friend void swap(View&, View&) = delete;  // sinter: Views write through, so they cannot be swapped

  template <detail::Subscript... S>
  auto operator()(const S&... subscripts) const {
    using Result = detail::Sliced<sinter::View, T, tensor_type, S...>;
    return typename Result::type(
        detail::slice(descriptor(), {detail::to_cut(subscripts)...}, Result::kResult.skipped), owner_, memory_);
  }

  template <std::integral... I>
  T& at(I... indices) const {
    static_assert(sizeof...(I) == rank(), "sinter: at takes one index for each axis");
    return data()[detail::offset_of(shape_.data(), strides_.data(), indices...)];
  }
  /// The only element.
  [[nodiscard]] value_type item() const {
    detail::check_single(shape_);
    return *data_;
  }

  [[nodiscard]] static constexpr int rank() { return sizeof...(E); }
  [[nodiscard]] const std::array<i64, sizeof...(E)>& shape() const { return shape_; }
  [[nodiscard]] const std::array<i64, sizeof...(E)>& strides() const { return strides_; }
  [[nodiscard]] i64 extent(int axis) const { return shape_[detail::checked_index(axis, rank())]; }
  [[nodiscard]] i64 size() const { return detail::element_count(shape_); }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] bool is_contiguous() const { return detail::is_dense(descriptor()); }
  [[nodiscard]] T* data() const {
    detail::expose(memory_);
    return data_;
  }
  [[nodiscard]] const std::shared_ptr<const void>& owner() const& { return owner_; }
  [[nodiscard]] std::shared_ptr<const void> owner() && { return std::move(owner_); }
  [[nodiscard]] detail::Memory* memory() const { return memory_; }

  /// As the C interface takes it.
  [[nodiscard]] sinter_tensor descriptor() const {
    sinter_tensor tensor;
    tensor.data = const_cast<value_type*>(data_);
    tensor.type = static_cast<int>(tensor_type::type);
    tensor.rank = rank();
    for (int axis = 0; axis < rank(); ++axis) {
      tensor.shape[axis] = shape_[axis];
      tensor.strides[axis] = strides_[axis];
    }
    return tensor;
  }

 private:
  T* data_;
  std::array<i64, sizeof...(E)> shape_;
  std::array<i64, sizeof...(E)> strides_;
  std::shared_ptr<const void> owner_;
  detail::Memory* memory_;
};

template <class T, i64... E>
View(Tensor<T, E...>&) -> View<T, E...>;
template <class T, i64... E>
View(const Tensor<T, E...>&) -> View<const T, E...>;

namespace detail {

template <class X>
inline constexpr bool kIsView = false;
template <class T, i64... E>
inline constexpr bool kIsView<View<T, E...>> = true;

template <class X>
using Pointee = std::remove_pointer_t<decltype(std::data(std::declval<X&>()))>;

/// A vector, array or span of elements.
template <class X>
concept Contiguous = !Tensorlike<X> && !requires(X x) { x.rowStride(); } && requires(X& x) {
  std::size(x);
  requires Element<std::remove_const_t<Pointee<X>>>;
};

/// Something that a View of it cannot outlive unnoticed: anything but a temporary that owns its elements.
template <class X>
concept Lasting = std::is_lvalue_reference_v<X> || std::ranges::enable_borrowed_range<std::remove_cv_t<X>> ||
                  kIsView<std::remove_cv_t<X>>;

/// The `rest` are extents and then perhaps `Strides`. A `capacity` is negative if it is not known.
template <class T, i64... E, class... Rest>
View<T, E...> make_view(T* data, i64 capacity, const Rest&... rest) {
  using Shape = TensorType<std::remove_const_t<T>, E...>;
  constexpr int given = ((std::integral<Rest> ? 1 : 0) + ... + 0);
  constexpr bool strided = given < sizeof...(Rest);
  std::array<i64, given + 1> extents{};
  const i64* strides = nullptr;
  [[maybe_unused]] auto take = [&, next = 0]<class R>(const R& argument) mutable {
    if constexpr (std::integral<R>) {
      extents[next++] = to_bound(argument);
    } else {
      static_assert(std::same_as<R, Strides<sizeof...(E)>>, "sinter: view takes one stride for each axis");
      strides = argument.values.data();
    }
  };
  (take(rest), ...);
  sinter_tensor tensor =
      make_layout(Shape::type, Shape::extents, {extents.data(), given}, strided ? -1 : capacity);
  tensor.data = const_cast<std::remove_const_t<T>*>(data);
  if constexpr (strided) {
    for (int axis = 0; axis < Shape::rank; ++axis) tensor.strides[axis] = strides[axis];
    if (capacity >= 0) check_within(tensor, capacity);
  }
  return View<T, E...>(tensor);
}

template <i64... E>
constexpr bool takes_extents(int given, bool may_infer = false) {
  const int dynamic = ((E == dyn ? 1 : 0) + ... + 0);
  return given == dynamic || given == sizeof...(E) || (may_infer && given == dynamic - 1);
}

template <std::size_t>
inline constexpr i64 kDynAt = dyn;

/// A View whose extents are all dynamic, and as many as were given.
template <class T, class... Rest>
auto make_dynamic_view(T* data, i64 capacity, const Rest&... rest) {
  return [&]<std::size_t... K>(std::index_sequence<K...>) {
    return make_view<T, kDynAt<K>...>(data, capacity, rest...);
  }(std::make_index_sequence<((std::integral<Rest> ? 1 : 0) + ... + 0)>());
}

template <class X>
inline constexpr i64 kStaticSize = dyn;
template <class T, std::size_t N>
inline constexpr i64 kStaticSize<std::array<T, N>> = N;
template <class T, std::size_t N>
inline constexpr i64 kStaticSize<std::span<T, N>> = static_cast<i64>(N);
template <class T, std::size_t N>
inline constexpr i64 kStaticSize<T[N]> = N;

}  // namespace detail

/// `view<768, dyn>(pointer, n)` takes the dynamic extents, and then `Strides` unless they are row-major.
/// Without template arguments, every extent is dynamic.
template <i64... E, class P, class... Rest>
  requires std::is_pointer_v<std::remove_cvref_t<P>>
auto view(P&& data, const Rest&... rest) {
  if constexpr (sizeof...(E) == 0) {
    return detail::make_dynamic_view(data, -1, rest...);
  } else {
    static_assert(detail::takes_extents<E...>(((std::integral<Rest> ? 1 : 0) + ... + 0)),
                  "sinter: expected one argument for each dynamic extent");
    return detail::make_view<std::remove_reference_t<decltype(*data)>, E...>(data, -1, rest...);
  }
}

/// The same over a vector, array or span, whose size is checked and may stand in for the first dynamic
/// extent.
template <i64... E, detail::Contiguous X, class... Rest>
  requires detail::Lasting<X>
auto view(X&& elements, const Rest&... rest) {
  using T = detail::Pointee<X>;
  const auto size = static_cast<i64>(std::size(elements));
  if constexpr (sizeof...(E) > 0) {
    static_assert(
        detail::takes_extents<E...>(((std::integral<Rest> ? 1 : 0) + ... + 0), (std::integral<Rest> && ...)),
        "sinter: expected one argument for each dynamic extent");
    return detail::make_view<T, E...>(std::data(elements), size, rest...);
  } else if constexpr (sizeof...(Rest) > 0) {
    return detail::make_dynamic_view(std::data(elements), size, rest...);
  } else {
    return detail::make_view<T, detail::kStaticSize<std::remove_cvref_t<X>>>(std::data(elements), size);
  }
}

/// Of a Tensor, Constant or View.
template <Stored X>
  requires detail::Lasting<X>
auto view(X&& source) {
  return [&]<class T, i64... E>(TensorType<T, E...>) {
    return View<detail::Pointee<X>, E...>(source);
  }(TypeOf<X>());
}

template <i64... E, class X, class... Rest>
  requires(Tensorlike<X> || detail::Contiguous<X>) && (!detail::Lasting<X>)
void view(X&&, const Rest&...) = delete;  // sinter: a view of a temporary would dangle

}  // namespace sinter

// Without this, a qualified call would compile, and leave both with the elements of the second.
namespace std {
template <class T, sinter::i64... E>
void swap(sinter::View<T, E...>&, sinter::View<T, E...>&) = delete;  // sinter: Views cannot be swapped
}  // namespace std
