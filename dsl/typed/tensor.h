#pragma once

#include <initializer_list>

#include "sinter/dsl/engine/storage.h"
#include "sinter/dsl/typed/view.h"

namespace sinter {

namespace detail {

// assignment.h defines it.
template <class Wanted, class X>
void assign(Elements& destination, X&& source);

template <class T, std::size_t Depth>
struct Braces {
  using type = std::initializer_list<typename Braces<T, Depth - 1>::type>;
};
template <class T>
struct Braces<T, 0> {
  using type = T;
};

/// Asks for a Tensor that has no shape or memory until a run gives it them.
struct Shapeless {};

struct Unmatched {
  explicit Unmatched(std::in_place_t);
};

/// Finds the shape of nested braces, and throws if their rows differ in length.
template <std::size_t Depth, class List>
void measure_braces(const List& list, i64* shape, bool first = true) {
  if constexpr (Depth > 0) {
    if (first) *shape = std::ssize(list);
    if (*shape != std::ssize(list)) throw Error("the rows of a list in braces differ in length");
    for (const auto& row : list) measure_braces<Depth - 1>(row, shape + 1, std::exchange(first, false));
  }
}

template <std::size_t Depth, class List, class T>
void copy_braces(const List& list, T*& out) {
  if constexpr (Depth == 0) {
    *out++ = list;
  } else {
    for (const auto& row : list) copy_braces<Depth - 1>(row, out);
  }
}

template <class R, class T>
concept RangeOf = !Tensorlike<R> && requires(const R& elements) {
  std::size(elements);
  requires std::same_as<std::iter_value_t<decltype(std::begin(elements))>, T>;
};

}  // namespace detail

/// Row-major elements, aligned to 64 bytes. A Tensor is a value: copies are deep, and assignment may change
/// its dynamic extents. While the shape stays the same its Views stay good, and so do pointers to its elements
/// unless another Tensor is moved in.
template <class T, i64... E>
class Tensor {
 public:
  using value_type = T;
  using tensor_type = TensorType<T, E...>;
  using iterator = T*;
  using const_iterator = const T*;

  /// Zeros. Dynamic extents are 0.
  Tensor() : Tensor(std::array<i64, sizeof...(E)>{(E == dyn ? 0 : E)...}, true) {}

  /// Zeros. Takes the dynamic extents, or all of them.
  template <std::integral... I>
    requires(sizeof...(E) > 0 && sizeof...(I) > 0)
  explicit Tensor(I... extents) : Tensor(std::array<i64, sizeof...(I)>{detail::to_bound(extents)...}, true) {
    static_assert(detail::takes_extents<E...>(sizeof...(I)),
                  "sinter: expected one argument for each dynamic extent");
  }

  /// `{{1, 2}, {3, 4}}`, or a number for rank 0.
  Tensor(typename detail::Braces<T, sizeof...(E)>::type elements) : Tensor(shape_of_braces(elements), false) {
    T* out = static_cast<T*>(descriptor().data);
    detail::copy_braces<sizeof...(E)>(elements, out);
  }

  /// Copies a container in row-major order. Its size may stand in for the first dynamic extent.
  template <detail::RangeOf<T> R, std::integral... I>
  explicit Tensor(const R& elements, I... extents)
      : Tensor(std::array<i64, sizeof...(I)>{detail::to_bound(extents)...}, false, std::ssize(elements)) {
    static_assert(detail::takes_extents<E...>(sizeof...(I), true),
                  "sinter: expected one argument for each dynamic extent");
    T* out = static_cast<T*>(descriptor().data);
    for (const T element : elements) *out++ = element;
  }

  /// Evaluates an expression, or copies a View, a Constant or a Tensor with other static extents.
  template <Tensorlike X>
    requires(!std::same_as<std::remove_cvref_t<X>, Tensor>)
  Tensor(X&& source) {
    detail::assign<tensor_type>(elements_, std::forward<X>(source));
  }

  /// Without a constructor of this form, g++ 12 does not try the deduction guides for braces.
  Tensor(std::initializer_list<detail::Unmatched>) = delete;

  explicit Tensor(detail::Shapeless /*tag*/) {}
  explicit Tensor(detail::Elements&& elements) : elements_(std::move(elements)) {}
  Tensor(const Tensor& other) { *this = other; }
  Tensor(Tensor&&) noexcept = default;
  ~Tensor() = default;

  Tensor& operator=(const Tensor& other) {
    if (this != &other) detail::copy_dense(other.descriptor(), elements_);
    return *this;
  }
  Tensor& operator=(Tensor&& other) {  // NOLINT(performance-noexcept-move-constructor): it may have to copy.
    detail::move_elements(other.elements_, elements_);
    return *this;
  }
  /// A number fills the tensor.
  template <class X>
    requires(Tensorlike<X> || CppNumber<X>) && (!std::same_as<std::remove_cvref_t<X>, Tensor>)
  Tensor& operator=(X&& source) {
    detail::assign<tensor_type>(elements_, std::forward<X>(source));
    return *this;
  }

  /// Exchanges the elements, and their Views go with them.
  void swap(Tensor& other) noexcept { elements_.swap(other.elements_); }
  friend void swap(Tensor& a, Tensor& b) noexcept { a.swap(b); }

  /// A View of a slice.
  template <detail::Subscript... S>
  auto operator()(const S&... subscripts) {
    return slice<T>(subscripts...);
  }
  template <detail::Subscript... S>
  auto operator()(const S&... subscripts) const {
    return slice<const T>(subscripts...);
  }

  template <std::integral... I>
  T& at(I... indices) {
    return const_cast<T&>(std::as_const(*this).at(indices...));
  }
  template <std::integral... I>
  const T& at(I... indices) const {
    static_assert(sizeof...(I) == rank(), "sinter: at takes one index for each axis");
    return data()[detail::offset_of(shape().data(), descriptor().strides, indices...)];
  }
  /// The only element.
  [[nodiscard]] T item() const {
    detail::check_single(shape());
    return *static_cast<const T*>(descriptor().data);
  }

  [[nodiscard]] static constexpr int rank() { return sizeof...(E); }
  [[nodiscard]] std::array<i64, sizeof...(E)> shape() const { return first_axes(descriptor().shape); }
  [[nodiscard]] std::array<i64, sizeof...(E)> strides() const { return first_axes(descriptor().strides); }
  [[nodiscard]] i64 extent(int axis) const { return shape()[detail::checked_index(axis, rank())]; }
  [[nodiscard]] i64 size() const { return descriptor().data == nullptr ? 0 : detail::element_count(shape()); }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] static constexpr bool is_contiguous() { return true; }

  [[nodiscard]] T* data() { return const_cast<T*>(std::as_const(*this).data()); }
  [[nodiscard]] const T* data() const {
    detail::expose(memory());
    return static_cast<const T*>(descriptor().data);
  }
  [[nodiscard]] T* begin() { return data(); }
  [[nodiscard]] T* end() { return data() + size(); }
  [[nodiscard]] const T* begin() const { return data(); }
  [[nodiscard]] const T* end() const { return data() + size(); }

  /// As the C interface takes it.
  [[nodiscard]] const sinter_tensor& descriptor() const { return elements_.tensor; }
  [[nodiscard]] std::shared_ptr<const void> owner() const { return elements_.memory; }
  [[nodiscard]] detail::Memory* memory() const { return elements_.memory.get(); }
  [[nodiscard]] detail::Elements& elements() & { return elements_; }
  [[nodiscard]] detail::Elements elements() && { return std::move(elements_); }

 private:
  template <std::size_t N>
  Tensor(const std::array<i64, N>& extents, bool zeroed, i64 elements = -1)
      : elements_(detail::make_layout(tensor_type::type, tensor_type::extents, extents, elements), zeroed) {}

  static std::array<i64, sizeof...(E)> shape_of_braces(const auto& elements) {
    std::array<i64, sizeof...(E)> shape = {(E == dyn ? 0 : E)...};
    detail::measure_braces<sizeof...(E)>(elements, shape.data());
    return shape;
  }

  /// Zeros after a move.
  std::array<i64, sizeof...(E)> first_axes([[maybe_unused]] const i64* values) const {
    if (descriptor().rank < 0) return {};
    return {(static_cast<void>(E), *values++)...};
  }

  template <class U, class... S>
  auto slice(const S&... subscripts) const {
    using Result = detail::Sliced<View, U, tensor_type, S...>;
    return typename Result::type(
        detail::slice(descriptor(), {detail::to_cut(subscripts)...}, Result::kResult.skipped), owner(), memory());
  }

  detail::Elements elements_;
};

template <Tensorlike X>
using TensorFor = typename TypeOf<X>::template as<Tensor>;

template <class T, i64... E>
Tensor(const View<T, E...>&) -> Tensor<std::remove_const_t<T>, E...>;
template <class T, i64... E>
Tensor(const Constant<T, E...>&) -> Tensor<T, E...>;
template <Element T>
Tensor(std::initializer_list<T>) -> Tensor<T, dyn>;
template <Element T>
Tensor(std::initializer_list<std::initializer_list<T>>) -> Tensor<T, dyn, dyn>;
template <detail::Contiguous R>
Tensor(const R&) -> Tensor<std::remove_const_t<detail::Pointee<R>>, detail::kStaticSize<R>>;

/// Immutable elements that copies share. Programs are compiled for the very Constant that they use, so a
/// weight is packed once however many of them read it. Slices and everything else on it are expressions.
template <class T, i64... E>
class Constant {
 public:
  using value_type = T;
  using tensor_type = TensorType<T, E...>;

  /// Zeros. Dynamic extents are 0.
  Constant() : Constant(detail::freeze(Tensor<T, E...>().elements())) {}
  /// Takes the body's word for its type and shape.
  explicit Constant(std::shared_ptr<const detail::ConstantBody> body) : body_(std::move(body)) {}
  // Declared so that moving copies, and there is no empty state.
  Constant(const Constant&) = default;
  Constant& operator=(const Constant&) = default;
  ~Constant() = default;

  /// A dynamic extent that becomes static is checked.
  template <i64... F>
    requires detail::Compatible<tensor_type, TensorType<T, F...>>
  Constant(const Constant<T, F...>& other) : body_(other.body()) {
    detail::check_extents(descriptor(), tensor_type::extents);
  }

  template <detail::Subscript... S>
  auto operator()(const S&... subscripts) const;  // In slicing.h.

  template <std::integral... I>
  const T& at(I... indices) const {
    static_assert(sizeof...(I) == rank(), "sinter: at takes one index for each axis");
    return data()[detail::offset_of(descriptor().shape, descriptor().strides, indices...)];
  }
  [[nodiscard]] T item() const { return view(*this).item(); }

  [[nodiscard]] static constexpr int rank() { return sizeof...(E); }
  [[nodiscard]] std::array<i64, sizeof...(E)> shape() const { return view(*this).shape(); }
  [[nodiscard]] i64 extent(int axis) const { return descriptor().shape[detail::checked_index(axis, rank())]; }
  [[nodiscard]] i64 size() const { return detail::element_count(detail::shape_of(descriptor())); }
  [[nodiscard]] const T* data() const { return static_cast<const T*>(descriptor().data); }

  [[nodiscard]] const sinter_tensor& descriptor() const { return body_->tensor; }
  [[nodiscard]] std::shared_ptr<const void> owner() const { return body_->data; }
  [[nodiscard]] static detail::Memory* memory() { return nullptr; }
  [[nodiscard]] const std::shared_ptr<const detail::ConstantBody>& body() const { return body_; }

 private:
  std::shared_ptr<const detail::ConstantBody> body_;
};

/// A snapshot of a tensor or expression. A Tensor that is moved in gives up its memory instead.
template <Tensorlike X>
typename TypeOf<X>::template as<Constant> constant(X&& source) {
  using Result = typename TypeOf<X>::template as<Constant>;
  if constexpr (std::same_as<std::remove_cvref_t<X>, Result>) {
    return source;
  } else {
    return Result(detail::freeze(TensorFor<X>(std::forward<X>(source)).elements()));
  }
}

}  // namespace sinter

// Without this, a qualified call would move three times, and copy for the sake of any Views.
namespace std {
template <class T, sinter::i64... E>
void swap(sinter::Tensor<T, E...>& a, sinter::Tensor<T, E...>& b) noexcept {
  a.swap(b);
}
}  // namespace std
