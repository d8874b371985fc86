#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "sinter/codegen/plan/explain.h"
#include "sinter/runtime/registry.h"
#include "sinter/tools/cli/options.h"
#include "sinter/tools/cli/terminal.h"

namespace sinter::cli {
namespace {

/// A command whose action runs once the plug-ins are loaded.
CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& description,
                      const std::vector<std::string>& examples, std::function<void()> action) {
  CLI::App& command = *app.add_subcommand(name, description);
  const std::string lines = fmt::format("  sinter {}", fmt::join(examples, "\n  sinter "));
  command.footer("Examples:\n" + lines);
  app.footer(app.get_footer() + "\n  sinter " + examples.front());
  return *command.callback(std::move(action));
}

void add_source_options(CLI::App& command, SourceOptions& source) {
  command.add_option("FILE", source.file, "A graph (.sir), an ONNX model (.onnx) or exported kernels (.so)")
      ->required();
  command.add_option("--input", source.inputs, "An input's value; bfloat16 is given as uint16")
      ->type_name("NAME=X.npy");
  command.add_option("--dim", source.dims, "Fixes a named dimension")->type_name("NAME=N");
  command.add_flag("--map", source.map, "Maps inputs and external weights, which then must not be rewritten");
  command.add_option("--seed", source.seed, "Seeds an ONNX model's random operators [0]")->type_name("N");
}

void add_target_option(CLI::App& command, std::string& target) {
  command.add_option("--target", target, "The CPU to generate code for, such as x86-64-v3")->type_name("CPU");
}

void add_plugin_option(CLI::App& command) {
  command.add_option_function<std::string>("--plugin", registry::load_plugin, "Loads a backend")
      ->type_name("PATH");
}

void add_execution_options(CLI::App& command, SourceOptions& source, ExecutionOptions& options) {
  add_source_options(command, source);
  command.add_option("--function", source.function, "Which function of a library")->type_name("NAME");
  command.add_flag("--dynamic", source.dynamic, "Compiles for any extents, not just those of the inputs");
  command.add_option("--backend", options.backend, "One that `sinter devices` lists [cpu]")->type_name("B");
  add_plugin_option(command);
  add_target_option(command, options.target);
  command.add_option("--threads", options.threads, "The most threads to use [one for each core]")
      ->check(CLI::Range(1, 4096).description(""))
      ->type_name("N");
  command.add_flag("--profile", options.profile, "Prints each kernel's time, GB/s and GFLOP/s");
  command.add_option("--trace", options.trace, "Writes the profile as a Chrome trace")->type_name("OUT.json");
}

/// What could have been written in the place of a wrong word.
std::string alternatives(const CLI::App& app) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  std::vector<std::string> names;
  if (chosen.empty()) {
    for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
    return fmt::format("The commands are {}. See sinter --help.", fmt::join(names, ", "));
  }
  for (const CLI::Option* option : std::as_const(*chosen[0]).get_options()) {
    names.push_back(option->get_name());
  }
  return fmt::format("sinter {} takes {}.", chosen[0]->get_name(), fmt::join(names, ", "));
}

int execute(int argc, char** argv) {
  CLI::App app("Sinter compiles tensor programs into fused, vectorised, threaded kernels.", "sinter");
  app.set_version_flag("--version", "sinter " SINTER_VERSION);
  app.footer("Examples:");
  app.require_subcommand(0, 1);
  SourceOptions source;

  add_plugin_option(
      add_command(app, "devices", "List the backends and their devices", {"devices"}, list_devices));

  DumpOptions dumping;
  CLI::App& dump_command = add_command(
      app, "dump", "Print what the compiler makes of a program",
      {"dump softmax.sir --stage fused", "dump softmax.sir --stage asm --target x86-64-v3 --dim n=512",
       "dump softmax.sir --stage dot | dot -Tsvg > graph.svg", "dump model.onnx --output-dir passes"},
      [&] { dump(source, dumping); });
  add_source_options(dump_command, source);
  const std::vector<std::string> stages(codegen::kDumpStages.begin(), codegen::kDumpStages.end());
  CLI::Option* const stage = dump_command.add_option("--stage", dumping.stage, "What to print [fused]")
                                 ->transform(CLI::IsMember(stages))
                                 ->type_name("STAGE");
  add_target_option(dump_command, dumping.target);
  dump_command.add_option("--output-dir", dumping.output_dir, "Writes one file for each pass instead")
      ->type_name("DIR")
      ->excludes(stage);

  ExecutionOptions execution;
  CLI::App& run_command =
      add_command(app, "run", "Run a program on .npy files",
                  {"run softmax.sir --input x=x.npy --output-dir out",
                   "run model.onnx --input x=x.npy --output-dir out --profile --timeout 500"},
                  [&] { run(source, execution); });
  add_execution_options(run_command, source, execution);
  run_command.add_option("--output-dir", execution.output_dir, "Where to write out0.npy, out1.npy, ...")
      ->type_name("DIR")
      ->required();
  run_command.add_option("--timeout", execution.timeout_ms, "Aborts after this long, compilation included")
      ->check(CLI::Range(0.0, 1e12).description(""))
      ->type_name("MS");

  CLI::App& bench_command = add_command(
      app, "bench", "Time a program, on made-up values for the inputs that are not given",
      {"bench softmax.sir --dim n=512 --profile", "bench model.onnx --input x=x.npy --threads 2 --json"},
      [&] { bench(source, execution); });
  add_execution_options(bench_command, source, execution);
  bench_command.add_flag("--json", execution.json, R"(Prints {"ns": median, "first_call_ms": ...})");

  CompileOptions compiling;
  CLI::App& compile_command =
      add_command(app, "compile", "Compile a program ahead of time, and write its C header beside it",
                  {"compile softmax.sir -o libsoftmax.a --target x86-64-v3,x86-64-v4",
                   "compile model.onnx -o model.so --name embed --dim batch=1"},
                  [&] { compile(source, compiling); });
  add_source_options(compile_command, source);
  compile_command.add_option("-o,--output", compiling.output, "An object, a static or a shared library")
      ->type_name("OUT.{o,a,so}")
      ->required();
  compile_command.add_option("--name", compiling.name, "The C function's name [the program's]")
      ->type_name("SYMBOL");
  compile_command.add_option("--target", compiling.targets, "The CPUs to hold a variant for [host]")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("CPU,...");
  compile_command
      .add_option("--runtime", compiling.runtime, "The libsinter_runtime for a .so [the installed one]")
      ->type_name("PATH");

  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A command");
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    // A misspelt option is the cause when a required one then seems to be missing.
    const std::vector<std::string> unknown = app.remaining(true);
    const std::string problem =
        unknown.empty() ? error.what() : fmt::format("unexpected {}", fmt::join(unknown, " "));
    throw Error(problem + "\n" + alternatives(app));
  }
  if (std::fflush(stdout) != 0) throw Error("cannot write to the standard output");
  return 0;
}

}  // namespace
}  // namespace sinter::cli

int main(int argc, char** argv) {
  try {
    return sinter::cli::execute(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs("sinter: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "sinter: %s\n", error.what());
  }
  // An ordinary exit would wait for a compilation that an abort has abandoned.
  std::fflush(stdout);
  std::_Exit(sinter::cli::interrupted() ? 128 + SIGINT : 1);
}
