#include "sinter/codegen/aot/names.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fnmatch.h>
#include <gnu/lib-names.h>

#include <algorithm>
#include <set>

#include "sinter/runtime/error.h"

namespace sinter::codegen {
namespace {

/// The keywords of C and C++, and the macros and types that the header may meet.
constexpr std::string_view kReserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t"
    " class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue"
    " decltype default delete do double dynamic_cast else enum explicit export extern false float for friend"
    " goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private"
    " protected public register reinterpret_cast requires restrict return short signed sizeof static"
    " static_assert static_cast struct switch template this thread_local throw true try typedef typeid"
    " typename typeof typeof_unqual union unsigned using virtual void volatile wchar_t while xor xor_eq"
    " EOF I NULL complex errno linux unix stdin stdout stderr main std size_t"
    " assert offsetof unreachable ptrdiff_t max_align_t nullptr_t ";
/// What C reserves for stdint.h, which the header includes.
constexpr const char* kReservedPatterns[] = {"?(u)int@(?(_least|_fast)+([0-9])|ptr|max)_t",
                                             "?(U)INT@(?(_LEAST|_FAST)+([0-9])|PTR|MAX)_@(MIN|MAX|WIDTH|C)",
                                             "@(PTRDIFF|SIG_ATOMIC|SIZE|WCHAR|WINT)_@(MIN|MAX|WIDTH)"};

bool is_reserved(const std::string& name) {
  return kReserved.find(' ' + name + ' ') != std::string_view::npos ||
         std::ranges::any_of(kReservedPatterns, [&](const char* pattern) {
           return fnmatch(pattern, name.c_str(), FNM_EXTMATCH) == 0;
         });
}

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/// Defining one of these would redirect the calls of the whole program.
bool is_in_c_library(const std::string& name) {
  void* math = dlopen(LIBM_SO, RTLD_LAZY);  // The search goes on into libc.
  if (math == nullptr) return false;
  const bool found = dlsym(math, name.c_str()) != nullptr;
  dlclose(math);
  return found;
}

}  // namespace

std::string to_identifier(std::string_view name) {
  std::string identifier;
  for (const char c : name) {
    if (is_letter(c) || (c >= '0' && c <= '9')) {
      identifier += c;
    } else if (!identifier.empty() && identifier.back() != '_') {
      identifier += '_';
    }
  }
  const bool is_ours = identifier.starts_with("sinter") || identifier.starts_with("SINTER_");
  if (identifier.empty() || !is_letter(identifier[0]) || is_ours) identifier.insert(0, "x");
  return is_reserved(identifier) ? identifier + '_' : identifier;
}

std::vector<std::string> to_identifiers(std::span<const std::string> names) {
  std::set<std::string> taken;
  std::vector<std::string> identifiers;
  for (const std::string& name : names) {
    std::string identifier = to_identifier(name);
    while (!taken.insert(identifier).second) {
      identifier = to_identifier(fmt::format("{}_{}", identifier, identifiers.size()));
    }
    identifiers.push_back(std::move(identifier));
  }
  return identifiers;
}

void check_function_names(std::span<const Graph> graphs) {
  std::set<std::string> symbols;
  for (const Graph& graph : graphs) {
    const std::string& name = graph.name;
    if (const std::string nearest = to_identifier(name); nearest != name) {
      throw Error(fmt::format("'{}' cannot be the name of a C function; '{}' can", name, nearest));
    }
    if (is_in_c_library(name)) {
      throw Error(fmt::format("the C library has a function '{}' already; choose another name", name));
    }
    for (const std::string& symbol : {name, name + "_plan"}) {
      if (!symbols.insert(symbol).second) {
        throw Error(fmt::format("two functions would be called '{}'", symbol));
      }
    }
  }
}

}  // namespace sinter::codegen
