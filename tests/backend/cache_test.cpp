#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "sinter/codegen/llvm/cpu.h"
#include "sinter/codegen/llvm/disk_cache.h"
#include "sinter/dsl/io/file.h"
#include "sinter/tests/backend/support/elementwise.h"

namespace sinter::codegen::test {
namespace {

namespace fs = std::filesystem;

Kernel kernel_storing(std::int64_t number) {
  Builder builder(find_target("host"));
  builder.store(builder.integer(number), {builder.argument(0)});
  return std::move(builder).finish();
}

std::int64_t result_of(const LoadedKernel& kernel) {
  std::int64_t stored = -1;
  run(kernel, {address_of(&stored)});
  return stored;
}

/// Loads, checks and drops a kernel, and says where its code came from.
std::string origin(std::int64_t number, const std::string& target = "host") {
  const CodeCounters before = code_counters();
  if (result_of(*load(kernel_storing(number), find_target(target))) != number) return "wrong";
  const CodeCounters after = code_counters();
  return after.compiled > before.compiled     ? "compiled"
         : after.from_disk > before.from_disk ? "disk"
                                              : "memory";
}

bool is_mapped(sinter_kernel entry) {
  std::ifstream maps("/proc/self/maps");
  const auto address = reinterpret_cast<std::uintptr_t>(entry);
  for (std::string line; std::getline(maps, line);) {
    const bool holds = std::stoull(line, nullptr, 16) <= address &&
                       address < std::stoull(line.substr(line.find('-') + 1), nullptr, 16);
    if (holds) return line.find("r-x") != std::string::npos;
  }
  return false;
}

pid_t start_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) _exit(work() ? 0 : 1);
  return child;
}

bool succeeded(pid_t child) {
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

class Cache : public testing::Test {
 protected:
  Cache() {
    setenv("SINTER_CACHE_DIR", folder_.c_str(), 1);
    unsetenv("SINTER_CACHE_MB");
  }
  ~Cache() override {
    setenv("SINTER_CACHE_DIR", "", 1);
    fs::remove_all(folder_);
  }

  [[nodiscard]] std::vector<fs::path> files() const {
    std::vector<fs::path> found;
    for (const auto& entry : fs::recursive_directory_iterator(folder_)) {
      if (entry.is_regular_file()) found.push_back(entry.path());
    }
    return found;
  }

  fs::path folder_ = fmt::format("{}sinter-cache-test-{}", testing::TempDir(), getpid());
};

TEST_F(Cache, EqualKernelsShareCodeUntilTheLastIsDropped) {
  const Kernel one = kernel_storing(1);
  const Kernel same = kernel_storing(1);
  const Kernel two = kernel_storing(2);
  const NamedKernel batch[] = {{&one, "a"}, {&two, "b"}, {&same, "c"}};
  const std::int64_t before = code_counters().compiled;
  auto loaded = load_kernels(batch, find_target("host"));
  EXPECT_EQ(code_counters().compiled, before + 2);
  EXPECT_EQ(result_of(*loaded[1]), 2);
  EXPECT_EQ(loaded[0], loaded[2]);
  EXPECT_EQ(origin(1), "memory");

  const sinter_kernel entry = loaded[0]->entry;
  loaded.resize(1);
  EXPECT_TRUE(is_mapped(entry));
  loaded.clear();
  EXPECT_FALSE(is_mapped(entry));
  EXPECT_EQ(origin(1), "disk");
}

TEST_F(Cache, ThreadsCompileAKernelOnce) {
  setenv("SINTER_CACHE_DIR", "", 1);
  const std::int64_t before = code_counters().compiled;
  std::vector<std::shared_ptr<const LoadedKernel>> loaded(8);
  {
    std::vector<std::jthread> threads;
    for (auto& code : loaded) {
      threads.emplace_back([&code] { code = load(kernel_storing(3), find_target("host")); });
    }
  }
  EXPECT_EQ(code_counters().compiled, before + 1);
  EXPECT_THAT(loaded, testing::Each(loaded[0]));
  EXPECT_FALSE(fs::exists(folder_));
}

TEST_F(Cache, IsPrivateAndKeyedByTheTarget) {
  EXPECT_EQ(origin(1), "compiled");
  EXPECT_EQ(fs::status(folder_).permissions(), fs::perms::owner_all);
  fs::permissions(files().at(0), fs::perms::others_write, fs::perm_options::add);
  EXPECT_EQ(origin(1), "compiled");
  EXPECT_EQ(origin(1), "disk");
  if (const Target& oldest = runnable_targets()[0]; oldest.name != "host") {
    EXPECT_EQ(origin(1, oldest.name), "compiled");
  }

  fs::permissions(folder_, fs::perms::all);
  const std::size_t count = files().size();
  EXPECT_EQ(origin(2), "compiled");
  EXPECT_EQ(files().size(), count);
}

TEST_F(Cache, DamageIsAMissAndIsMended) {
  origin(2);
  const std::string other(io::FileBytes(files().at(0)).text());
  fs::remove_all(folder_);
  origin(1);
  const fs::path file = files().at(0);
  const std::string whole(io::FileBytes(file).text());
  std::vector<std::string> damaged = {"", whole.substr(0, 64), whole.substr(0, whole.size() - 1), whole + "x",
                                      other};
  for (std::size_t i = 0; i < whole.size(); i += 61) {
    damaged.emplace_back(whole)[i] ^= static_cast<char>(1 << i % 8);
  }
  for (const std::string& contents : damaged) {
    std::ofstream(file, std::ios::binary) << contents;
    ASSERT_EQ(origin(1), "compiled");
    ASSERT_EQ(origin(1), "disk");
  }
}

TEST_F(Cache, AFolderThatTakesNothingIsHarmless) {
  fs::create_directory(folder_);
  const auto always_compiles = [] { return origin(1) == "compiled" && origin(1) == "compiled"; };
  EXPECT_TRUE(succeeded(start_child([&] {  // As when the disk is full.
    const rlimit limit = {100, 100};
    return setrlimit(RLIMIT_FSIZE, &limit) == 0 && always_compiles();
  })));
  fs::permissions(folder_, fs::perms::owner_read | fs::perms::owner_exec);
  EXPECT_TRUE(succeeded(start_child([&] {
    constexpr uid_t kNobody = 65534;  // Permissions do not bind the superuser.
    return (geteuid() != 0 || (chown(folder_.c_str(), kNobody, kNobody) == 0 && setuid(kNobody) == 0)) &&
           always_compiles();
  })));
  EXPECT_THAT(files(), testing::IsEmpty());
  setenv("SINTER_CACHE_DIR", "/dev/null/cache", 1);
  EXPECT_TRUE(always_compiles());
}

TEST_F(Cache, EightProcessesWriteAtOnce) {
  std::vector<pid_t> children(8);
  for (pid_t& child : children) {
    child = start_child([] {
      for (int i = 0; i < 20; ++i) {
        if (origin(i % 10) == "wrong") return false;
      }
      return true;
    });
  }
  for (const pid_t child : children) EXPECT_TRUE(succeeded(child));
  EXPECT_EQ(files().size(), 10);
  EXPECT_EQ(origin(9), "disk");
}

TEST_F(Cache, DropsTheLeastRecentlyUsedAndNothingElse) {
  const DiskCache cache(folder_, 256 * 2500);
  const std::string object(1000, 'x');
  cache.write("00a", object);
  cache.write("00b", object);
  io::save_text(folder_ / "00/notes.txt", std::string(5000, 'y'));
  for (const fs::path& file : files()) {
    fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
  }
  EXPECT_EQ(cache.read("00a"), object);
  cache.write("00c", object);
  cache.write("00d", object + object + object);
  EXPECT_TRUE(cache.read("00a") && cache.read("00c"));
  EXPECT_FALSE(cache.read("00b") || cache.read("00d"));
  EXPECT_TRUE(fs::exists(folder_ / "00/notes.txt"));
}

TEST_F(Cache, NamesKernelsForPerfOnRequest) {
  const std::string map = fmt::format("/tmp/perf-{}.map", getpid());
  origin(1);
  EXPECT_FALSE(fs::exists(map));
  setenv("SINTER_PERF_MAP", "1", 1);
  const auto code = load(kernel_storing(1), find_target("host"));
  unsetenv("SINTER_PERF_MAP");
  EXPECT_THAT(std::string(io::FileBytes(map).text()),
              testing::MatchesRegex(fmt::format("{:x} [1-9a-f][0-9a-f]? sinter:test\n",
                                                reinterpret_cast<std::uintptr_t>(code->entry))));
  fs::remove(map);
}

}  // namespace
}  // namespace sinter::codegen::test
