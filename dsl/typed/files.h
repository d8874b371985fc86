// NumPy's .npy and safetensors. A file of another type or shape is an error, as is a damaged one, and a
// failed save leaves the old file whole.
#pragma once

#include <map>
#include <string>

#include "sinter/dsl/io/safetensors.h"
#include "sinter/dsl/typed/conversion.h"

namespace sinter {

namespace detail {

Elements load_npy_body(const std::string& path, Type type, Extents extents);
void save_npy_tensor(const std::string& path, const sinter_tensor& tensor);

}  // namespace detail

/// bf16 is stored as u16.
template <Element T, i64... E>
[[nodiscard]] Tensor<T, E...> load_npy(const std::string& path) {
  return Tensor<T, E...>(detail::load_npy_body(path, type_of<T>, TensorType<T, E...>::extents));
}

template <Tensorlike X>
void save_npy(const std::string& path, const X& x) {
  detail::save_npy_tensor(path, detail::stored(x).descriptor());
}

/// An open file. `get` reads a tensor into a Constant of its own, unless `{.map = true}` makes it share a
/// mapping.
class Safetensors {
 public:
  explicit Safetensors(const std::string& path, io::ReadOptions options = {})
      : path_(path), file_(path, options) {}

  template <Element T, i64... E>
  [[nodiscard]] Constant<T, E...> get(const std::string& name) const {
    return Constant<T, E...>(find(name, type_of<T>, TensorType<T, E...>::extents));
  }

  /// In sorted order.
  [[nodiscard]] std::vector<std::string> names() const { return file_.names(); }
  [[nodiscard]] bool contains(const std::string& name) const { return file_.contains(name); }
  [[nodiscard]] Type type(const std::string& name) const { return file_.type(name); }
  [[nodiscard]] std::vector<i64> shape(const std::string& name) const { return file_.shape(name); }
  [[nodiscard]] const io::Metadata& metadata() const { return file_.metadata(); }

 private:
  [[nodiscard]] std::shared_ptr<const detail::ConstantBody> find(const std::string& name, Type type,
                                                                 detail::Extents extents) const;

  std::string path_;
  io::SafetensorsFile file_;
};

/// One entry for `save_safetensors`. It borrows a View's elements, and evaluates an expression.
struct NamedTensor : io::NamedTensor {
  template <Tensorlike X>
  NamedTensor(std::string key, const X& x) {
    const auto& elements = detail::stored(x);
    name = std::move(key);
    tensor = elements.descriptor();
    owner = elements.owner();
  }

  std::shared_ptr<const void> owner;
};

/// `save_safetensors(path, {{"weight", w}, {"bias", b}})`.
void save_safetensors(const std::string& path, const std::vector<NamedTensor>& tensors,
                      const io::Metadata& metadata = {});

}  // namespace sinter
