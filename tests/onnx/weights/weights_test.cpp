// What was loaded stays as it was, whatever happens to its file.
#include <gmock/gmock.h>
#include <onnx/onnx_pb.h>
#include <sinter/sinter.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "sinter/codegen/plan/compile.h"
#include "sinter/tools/onnx/model.h"

namespace sinter {
namespace {

namespace fs = std::filesystem;
using testing::Each;
constexpr int kCount = 4096;

class Weights : public testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder_); }
  void TearDown() override { fs::remove_all(folder_); }

  void write_in_place(float value) const {
    const std::vector values(kCount, value);
    std::ofstream(path_, std::ios::binary).write(reinterpret_cast<const char*>(values.data()), 4 * kCount);
  }

  /// y = x + w, where w is external.
  [[nodiscard]] std::string write_model() const {
    ::onnx::ModelProto model;
    model.set_ir_version(8);
    model.add_opset_import()->set_version(13);
    ::onnx::GraphProto& graph = *model.mutable_graph();
    for (const auto& [value, name] :
         {std::pair(graph.add_input(), "x"), std::pair(graph.add_output(), "y")}) {
      value->set_name(name);
      auto& type = *value->mutable_type()->mutable_tensor_type();
      type.set_elem_type(::onnx::TensorProto::FLOAT);
      type.mutable_shape()->add_dim()->set_dim_value(kCount);
    }
    ::onnx::TensorProto& weight = *graph.add_initializer();
    weight.set_name("w");
    weight.set_data_type(::onnx::TensorProto::FLOAT);
    weight.add_dims(kCount);
    weight.set_data_location(::onnx::TensorProto::EXTERNAL);
    weight.add_external_data()->set_key("location");
    weight.mutable_external_data(0)->set_value("weights");
    ::onnx::NodeProto& node = *graph.add_node();
    node.set_op_type("Add");
    node.add_input("x");
    node.add_input("w");
    node.add_output("y");
    io::save_text(folder_ / "model.onnx", model.SerializeAsString());
    return folder_ / "model.onnx";
  }

  const fs::path folder_ = fs::path(testing::TempDir()) / ("sinter-weights-" + std::to_string(getpid()));
  const std::string path_ = folder_ / "weights";
  const Tensor<float, dyn> ones_ = ones<float, dyn>(kCount);
};

TEST_F(Weights, OfSafetensorsAndNpy) {
  save_safetensors(path_, {{"b", ones_}});
  const auto bias = Safetensors(path_).get<float, dyn>("b");
  write_in_place(2);
  EXPECT_EQ(sum(bias).item(), kCount);

  save_npy(path_, ones_);
  Tensor loaded = load_npy<float, dyn>(path_);
  fs::resize_file(path_, 0);
  loaded += 1;
  EXPECT_EQ(sum(loaded).item(), 2 * kCount);
}

TEST_F(Weights, OfAnOnnxModelUnlessTheyAreMapped) {
  Context context;
  const auto result = [&](const Plan& plan) {
    std::vector<float> y(kCount);
    const sinter_tensor tensors[] = {ones_.descriptor(), view(y).descriptor()};
    plan.run(context, pointers_to(tensors).data()).check();
    return y;
  };
  write_in_place(1);
  const std::string model = write_model();
  const Plan own = codegen::compile(onnx::import_model(model).graph, context);
  const Plan mapped = codegen::compile(onnx::import_model(model, {.map = true}).graph, context);
  write_in_place(2);
  EXPECT_THAT(result(own), Each(2));
  EXPECT_THAT(result(mapped), Each(3));
  fs::resize_file(path_, 0);
  EXPECT_THAT(result(own), Each(2));
}

}  // namespace
}  // namespace sinter
