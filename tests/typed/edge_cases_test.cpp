// Small inputs of the kinds on which tensor compilers have gone wrong. edge_cases.json gives each one in
// NumPy, with the values that NumPy computes.

#include <sys/mman.h>

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "support.h"

namespace sinter::test {
namespace {

using nlohmann::json;

double number(const json& value) {
  return value.is_string()    ? std::stod(value.get<std::string>())
         : value.is_boolean() ? value.get<bool>()
                              : value.get<double>();
}

std::string numpy_name(Type type) {
  if (type == Type::boolean) return "bool";
  return (type == Type::bf16 ? "bfloat"
          : is_float(type)   ? "float"
          : is_signed(type)  ? "int"
                             : "uint") +
         std::to_string(8 * size_of(type));
}

class Case {
 public:
  Case(json description, bool at_end) : description_(std::move(description)), at_end_(at_end) {}

  template <class T = float, int Rank = 1>
  auto in(const char* name) const {
    return [&]<std::size_t... K>(std::index_sequence<K...>) {
      const auto [tensor, memory] = input(description_["inputs"][name], type_of<T>);
      return View<T, detail::kDynAt<K>...>(tensor, memory);
    }(std::make_index_sequence<Rank>());
  }

  template <Tensorlike X>
  void gives(const X& y) const {
    expect(detail::stored(y).descriptor());
  }

 private:
  /// In fresh pages, against an inaccessible one.
  [[nodiscard]] std::pair<sinter_tensor, std::shared_ptr<void>> input(const json& given, Type type) const {
    EXPECT_EQ(given["dtype"].get<std::string>(), numpy_name(type));
    const std::vector<i64> shape = given["shape"];
    const i64 page = sysconf(_SC_PAGESIZE);
    const i64 bytes = io::byte_size(type, shape);
    const i64 usable = (bytes + page - 1) / page * page;
    auto* pages = static_cast<std::byte*>(
        mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    mprotect(pages + page, usable, PROT_READ | PROT_WRITE);
    std::byte* data = pages + page + (at_end_ ? usable - bytes : 0);
    const sinter_tensor tensor = io::row_major(type, shape, data);

    const auto set = [&](i64 at, double value) {
      codegen::store_element(type, data + at * size_of(type), codegen::from_real(type, value));
    };
    const json fill = given.value("fill", json(0));
    for (i64 i = 0; const json& value : given.value("values", json::array())) set(i++, number(value));
    if (fill != 0) {
      const double constant = fill.is_string() ? 0 : number(fill);
      const double slope = fill == "arange" ? 1 : 0;
      for (i64 i = 0; i < bytes / size_of(type); ++i) set(i, constant + slope * static_cast<double>(i));
    }
    for (const json& change : given.value("set", json::array())) {
      i64 at = 0;
      for (int axis = 0; axis < tensor.rank; ++axis) at += change[0][axis].get<i64>() * tensor.strides[axis];
      set(at, number(change[1]));
    }
    return {tensor, {pages, [=](void* start) { munmap(start, usable + 2 * page); }}};
  }

  void expect(const sinter_tensor& y) const {
    const json& wanted = description_["expect"];
    const json& tolerance = description_["tolerance"];
    const auto [shape, values] = contents_of(y);
    ASSERT_EQ(numpy_name(static_cast<Type>(y.type)), wanted["dtype"].get<std::string>());
    ASSERT_EQ(shape, wanted["shape"].get<std::vector<i64>>());
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double got = values[i];
      const double want = number(wanted["values"][i]);
      const double bound =
          std::isfinite(want) ? number(tolerance["atol"]) + number(tolerance["rtol"]) * std::abs(want) : 0;
      const bool sign_matters = want == 0 && tolerance.value("signed_zero", false);
      EXPECT_TRUE(std::isnan(want) ? std::isnan(got)
                                   : (got == want || std::abs(got - want) <= bound) &&
                                         (!sign_matters || std::signbit(got) == std::signbit(want)))
          << "element " << i << " is " << got << ", not " << want;
    }
  }

  json description_;
  bool at_end_;
};

template <class T>
void divide_both_ways(const Case& c) {
  const auto a = c.in<T>("a");
  const auto b = c.in<T>("b");
  c.gives(stack(floor_divide(a, b), remainder(a, b)));
}

void masked_attention(const Case& c) {
  c.gives(attention(c.in<float, 2>("q"), c.in<float, 2>("k"), c.in<float, 2>("v"), c.in<bool, 2>("keep")));
}

// clang-format off
const std::map<std::string, void (*)(const Case&)> kCases = {
    {"times-zero-keeps-nan", [](const Case& c) { c.gives(c.in("x") * 0); c.gives(jit([](auto x) { return x * 0; })(c.in("x"))); }},
    {"log-of-exp-overflows", [](const Case& c) { c.gives(log(exp(c.in("x")))); }},
    {"equal-products-cancel", [](const Case& c) { auto a = c.in("a"), b = c.in("b"); c.gives(a * a - b * b); }},
    {"reduction-finishes-before-use", [](const Case& c) { auto x = c.in("x"); c.gives(x / max(x)); x /= max(x); c.gives(x); }},
    {"softmax-with-unit-axes", [](const Case& c) { c.gives(softmax<0>(View<float, 4, 1, 1>(c.in<float, 3>("x")))); }},
    {"literal-keeps-every-bit", [](const Case& c) { c.gives(jit([](auto x) { return x * (1.0F / 7); })(c.in("x"))); }},
    {"argmax-first-nan-first-tie", [](const Case& c) { c.gives(argmax<1>(c.in<float, 2>("x"))); }},
    {"minimum-with-broadcast-bound", [](const Case& c) {
       const auto x = c.in("x");
       const View<float, 1> bound = c.in("c");
       c.gives(stack(minimum(x, bound), minimum(bound, x), maximum(x, bound), maximum(bound, x)));
     }},
    {"max-of-negatives", [](const Case& c) { c.gives(max<1>(c.in<float, 2>("x"))); }},
    {"tanh-tiny-and-huge", [](const Case& c) { c.gives(tanh(c.in("x"))); }},
    {"gelu-full-f32-precision", [](const Case& c) { c.gives(gelu_tanh(c.in("x"))); }},
    {"int8-reduction-ignores-idle-lanes", [](const Case& c) { auto x = c.in<i8, 2>("x"); c.gives(stack(min<1>(x), max<1>(x))); }},
    {"no-read-past-last-element", [](const Case& c) {
       c.gives(c.in("x")(every(2)) * 2 + 1);
       c.gives(jit([](auto x) { return x(every(2)) * 2 + 1; })(c.in("x")));
     }},
    {"int-min-over-minus-one", divide_both_ways<i32>},
    {"integer-divide-by-zero", [](const Case& c) { EXPECT_ERROR(c.gives(floor_divide(c.in<i32>("a"), c.in<i32>("b"))), "zero"); }},
    {"floor-division-signs", divide_both_ways<i8>},
    {"shift-count-out-of-range", [](const Case& c) { auto a = c.in<i32>("a"), n = c.in<i32>("n"); c.gives(stack(a << n, a >> n)); }},
    {"float-to-int-saturates", [](const Case& c) { c.gives(cast<i32>(c.in("x"))); }},
    {"bf16-rounds-ties-to-even", [](const Case& c) { c.gives(cast<bf16>(c.in("x"))); }},
    {"bf16-sum-accumulates-wide", [](const Case& c) { c.gives(sum(c.in<bf16>("x"))); }},
    {"f16-softmax-long-row", [](const Case& c) { c.gives(softmax<-1>(c.in<f16>("x"))(upto(3))); }},
    {"long-f32-sum", [](const Case& c) {
       const auto total = sum(c.in("x"));
       c.gives(total);
       const float threaded = total.item();
       Context alone({.threads = 1});
       const Context::Scope scope(alone);
       EXPECT_EQ(total.item(), threaded);
     }},
    {"max-of-empty-axis", [](const Case& c) {
       const auto x = c.in<float, 2>("x");
       EXPECT_ERROR(c.gives(max<0>(x)), "max");
       EXPECT_ERROR(c.gives(argmin<0>(x)), "argmin");
     }},
    {"zero-d-through-reductions", [](const Case& c) { c.gives(mean(sum(c.in<float, 2>("x")) * c.in<float, 0>("s"))); }},
    {"row-offset-past-int32", [](const Case& c) { c.gives(jit([](auto x) { return max<1>(x(from(-2), from(5))); })(c.in<u8, 2>("x"))); }},
    {"flat-index-past-uint32", [](const Case& c) { c.gives(argmax(c.in<i8>("a")(whole, newaxis) + c.in<i8>("b"))); }},
    {"assign-own-transpose", [](const Case& c) { auto x = c.in<float, 2>("x"); c.gives(x = x + 10 * matrix_transpose(x)); }},
    {"scatter-add-repeated-index", [](const Case& c) { auto x = c.in("x"); c.gives(x = index_add(x, c.in<i64>("i"), c.in("u"))); }},
    {"scatter-set-last-wins", [](const Case& c) { auto x = c.in("x"); c.gives(x = scatter(x, c.in<i64>("i"), c.in("u"))); }},
    {"gather-out-of-range", [](const Case& c) { EXPECT_ERROR(c.gives(take<0>(c.in<float, 2>("x") + 1, c.in<i64>("i"))), "index 3"); }},
    {"gather-negative-index", [](const Case& c) { c.gives(take(c.in<i64>("x"), c.in<i64>("i"))); }},
    {"attention-row-fully-masked", masked_attention},
    {"attention-masked-key-is-nan", masked_attention},
};
// clang-format on

class EdgeCase : public testing::TestWithParam<int> {
 public:
  static const json& all() {
    static const json cases = json::parse(std::ifstream(SINTER_EDGE_CASES));
    return cases;
  }
};

TEST_P(EdgeCase, GivesWhatNumPyDoes) {
  const json& description = all()[GetParam()];
  const auto run = kCases.at(description["name"]);
  Context threaded({.threads = 3, .force_threads = true});
  {
    const Context::Scope scope(threaded);
    run({description, true});
  }
  if (description["kind"] != "over-2^31") run({description, false});
}

INSTANTIATE_TEST_SUITE_P(, EdgeCase, testing::Range(0, static_cast<int>(EdgeCase::all().size())),
                         [](const auto& info) {
                           std::string name = EdgeCase::all()[info.param]["name"];
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

}  // namespace
}  // namespace sinter::test
