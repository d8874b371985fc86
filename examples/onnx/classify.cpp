// Loads an ONNX classifier, compiles it for one batch, and prints the best class of each row.
//
//   classify resnet18.onnx image images.npy
#include <sinter/codegen/plan/compile.h>
#include <sinter/dsl/io/npy.h>
#include <sinter/sinter.h>
#include <sinter/tools/onnx/model.h>

#include <iostream>

using namespace sinter;

int main(int argc, char** argv) try {
  if (argc != 4) throw Error("usage: classify MODEL.onnx INPUT_NAME INPUT.npy");
  const io::Array batch = io::load_npy(argv[3]);
  Context& context = Context::current();
  const Plan plan =
      codegen::compile(onnx::import_model(argv[1], {.samples = {{argv[2], batch}}}).graph, context);
  if (plan.inputs().size() != 1 || plan.outputs().size() != 1) {
    throw Error("expected one input and one output");
  }

  sinter_tensor tensors[] = {batch.view(), {}};
  const auto arguments = pointers_to(tensors);
  plan.infer_outputs(context, arguments.data(), &tensors[1]).check();
  Tensor<float, dyn, dyn> scores(tensors[1].shape[0], tensors[1].shape[1]);
  tensors[1] = scores.descriptor();
  plan.run(context, arguments.data()).check();

  std::cout << argmax<1>(scores) << '\n';
} catch (const Error& error) {
  std::cerr << "classify: " << error.what() << '\n';
  return 1;
}
