#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "sinter/codegen/aot/header.h"
#include "sinter/codegen/aot/library.h"
#include "sinter/codegen/aot/names.h"
#include "sinter/codegen/llvm/cpu.h"
#include "sinter/codegen/llvm/object.h"
#include "sinter/dsl/io/file.h"
#include "sinter/runtime/error.h"
#include "sinter/tools/cli/source.h"
#include "sinter/tools/cli/terminal.h"

namespace sinter::cli {
namespace {

namespace fs = std::filesystem;

class TemporaryFolder {
 public:
  TemporaryFolder() {
    if (mkdtemp(path_.data()) == nullptr) {
      throw Error(fmt::format("cannot create {}: {}", path_, std::strerror(errno)));
    }
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] std::string file(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_ = fs::absolute(fs::temp_directory_path() / "sinter-XXXXXX");
};

fs::path find_runtime(const CompileOptions& options) {
  if (!options.runtime.empty()) return fs::absolute(options.runtime);
  if (!options.targets.empty() &&
      codegen::find_target(options.targets[0]).triple != codegen::find_target("host").triple) {
    throw Error(
        "a .so for another architecture needs its --runtime, and its compiler in CXX; a .o or .a needs "
        "neither");
  }
  const fs::path programs = fs::read_symlink("/proc/self/exe").parent_path();
  for (const char* folder : {SINTER_LIBRARY_DIR, /* in the build tree */ "../runtime"}) {
    if (const fs::path path = programs / folder / SINTER_RUNTIME_FILE; fs::exists(path)) {
      return fs::canonical(path);
    }
  }
  throw Error("cannot find " SINTER_RUNTIME_FILE "; give its path with --runtime");
}

void run_linker(std::vector<std::string> words) {
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  pid_t child = 0;
  if (const int error = posix_spawnp(&child, arguments[0], nullptr, nullptr, arguments.data(), environ)) {
    throw Error(fmt::format("cannot run {}, which links a .so: {}; name a C++ compiler in CXX", words[0],
                            std::strerror(error)));
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) {
    throw Error(words[0] + " could not link the library");
  }
}

/// The words of CXX, as a shell splits them, unless it is the path of a program as it stands.
std::vector<std::string> compiler_command() {
  const char* given = std::getenv("CXX");
  if (given == nullptr) return {"c++"};
  if (std::strchr(given, '/') != nullptr && access(given, X_OK) == 0) return {given};
  wordexp_t split;
  if (wordexp(given, &split, WRDE_NOCMD) != 0) {
    throw Error(fmt::format("CXX must be a compiler and its arguments, but is '{}'", given));
  }
  std::vector<std::string> words(split.we_wordv, split.we_wordv + split.we_wordc);
  wordfree(&split);
  if (words.empty()) words.emplace_back("c++");
  return words;
}

/// The runtime goes inside, with its symbols hidden, so that the library stands alone.
std::string link_shared(const std::string& object, const std::string& soname, const fs::path& runtime) {
  const TemporaryFolder folder;
  io::save_text(folder.file("kernels.o"), object);
  std::vector<std::string> command = compiler_command();
  command.insert(command.end(), {"-shared", "-pthread", "-Wl,--gc-sections,--exclude-libs,ALL,-z,defs",
                                 "-Xlinker", "-soname=" + soname, "-o", folder.file("kernels.so"),
                                 folder.file("kernels.o"), runtime, "-ldl"});
  if (runtime.extension() != ".a") {
    command.insert(command.end(), {"-Xlinker", "-rpath=" + runtime.parent_path().string()});
  }
  run_linker(std::move(command));
  return std::string(io::FileBytes(folder.file("kernels.so")).text());
}

}  // namespace

void compile(const SourceOptions& source_options, const CompileOptions& options) {
  const fs::path output = options.output;
  const fs::path kind = output.extension();
  if (kind != ".o" && kind != ".a" && kind != ".so") {
    throw Error(options.output + " must end in .o, .a or .so");
  }
  const fs::path header = fs::path(output).replace_extension(".h");
  if (fs::exists(header) && !io::FileBytes(header).text().starts_with(codegen::kHeaderMark)) {
    throw Error(header.string() +
                " was not written by Sinter, and would be overwritten; choose another output");
  }
  const fs::path runtime = kind == ".so" ? find_runtime(options) : fs::path();

  const Progress progress("compiling");
  Source source = load_source(source_options);
  if (!source.graph) throw Error(source_options.file + " is compiled already; give a .sir or .onnx file");
  codegen::Graph& graph = *source.graph;
  const std::string own_name =
      graph.name.empty() ? fs::path(source_options.file).stem().string() : graph.name;
  graph.name = options.name.empty() ? codegen::to_identifier(own_name) : options.name;
  codegen::Library library = codegen::compile_library({&graph, 1}, options.targets, kind == ".so");
  if (kind == ".a") library.object = codegen::write_archive(library.object, graph.name + ".o");
  if (kind == ".so") library.object = link_shared(library.object, output.filename(), runtime);

  io::AtomicFile declarations(header);
  declarations.write(library.header);
  io::save_text(output, library.object);
  declarations.commit();
}

}  // namespace sinter::cli
