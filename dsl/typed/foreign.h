// Views of other libraries' arrays. Each kind is known by its members, so none of its headers is needed.
#pragma once

#include "sinter/dsl/typed/view.h"

namespace sinter {

namespace detail {

template <class X>
concept MdspanLike = requires(const X& x) {
  X::rank();
  X::static_extent(0);
  x.stride(0);
  requires std::is_pointer_v<std::remove_cvref_t<decltype(x.data_handle())>>;
};

template <class X>
concept EigenLike = requires(const X& x) {
  X::IsVectorAtCompileTime;
  x.data();
  x.rowStride();
};

template <class X>
concept DLTensorLike = requires(const X& x) {
  x.device.device_type;
  x.dtype.lanes;
  x.byte_offset;
};

}  // namespace detail

/// Of a `std::mdspan` with any strided layout, or a type like it. Static extents stay static.
template <detail::MdspanLike X>
auto view(const X& span) {
  return [&]<std::size_t... K>(std::index_sequence<K...>) {
    return detail::make_view<std::remove_reference_t<decltype(*span.data_handle())>,
                             static_cast<i64>(X::static_extent(K))...>(
        span.data_handle(), -1, span.extent(K)..., Strides<sizeof...(K)>(span.stride(K)...));
  }(std::make_index_sequence<X::rank()>());
}

/// Of an Eigen matrix, array, map or block. A vector has rank 1.
template <class X>
  requires detail::EigenLike<std::remove_cvref_t<X>>
auto view(X&& matrix) {
  using Matrix = std::remove_cvref_t<X>;
  using T = std::remove_pointer_t<decltype(matrix.data())>;
  static_assert(std::is_lvalue_reference_v<X> || !std::same_as<Matrix, typename Matrix::PlainObject>,
                "sinter: a view of a temporary would dangle");
  if constexpr (Matrix::IsVectorAtCompileTime) {
    return detail::make_view<T, Matrix::SizeAtCompileTime>(matrix.data(), -1, matrix.size(),
                                                           Strides(matrix.innerStride()));
  } else {
    return detail::make_view<T, Matrix::RowsAtCompileTime, Matrix::ColsAtCompileTime>(
        matrix.data(), -1, matrix.rows(), matrix.cols(), Strides(matrix.rowStride(), matrix.colStride()));
  }
}

/// Of a DLPack `DLTensor` in the CPU's memory. Throws unless it has this element type and shape.
template <class T, i64... E, detail::DLTensorLike X>
View<T, E...> view(const X& source) {
  using Wanted = TensorType<std::remove_const_t<T>, E...>;
  constexpr Type type = Wanted::type;
  // DLDataTypeCode, and kDLCPU.
  constexpr int code = type == Type::boolean ? 6
                       : type == Type::bf16  ? 4
                       : is_float(type)      ? 2
                       : is_signed(type)     ? 0
                                             : 1;
  constexpr int cpu = 1;
  if (static_cast<int>(source.device.device_type) != cpu) {
    throw Error("view: the DLPack tensor is not on the CPU");
  }
  if (source.dtype.code != code || source.dtype.bits != 8 * sizeof(T) || source.dtype.lanes != 1) {
    throw Error("view: the elements of the DLPack tensor are not " + std::string(name_of(type)));
  }
  if (source.ndim != Wanted::rank) {
    throw Error("view: the DLPack tensor has rank " + std::to_string(source.ndim) +
                ", so it does not match " + detail::describe(Wanted::extents));
  }
  sinter_tensor tensor = detail::make_layout(type, Wanted::extents, {source.shape, sizeof...(E)});
  tensor.data = static_cast<std::byte*>(source.data) + source.byte_offset;
  for (int axis = 0; axis < Wanted::rank && source.strides != nullptr; ++axis) {
    tensor.strides[axis] = source.strides[axis];
  }
  return View<T, E...>(tensor);
}

}  // namespace sinter
