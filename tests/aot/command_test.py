"""Tests `sinter compile`, and what it writes from C, C++ and ctypes."""

import ctypes
import os
import platform
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import numpy as np

SINTER = os.environ["SINTER"]
RUNTIME = Path(os.environ["RUNTIME"])
CXX = os.environ["CXX"]
IS_X86 = platform.machine() == "x86_64"

SCALE = """sir 1
graph scale
input x: f32[n, 3]
input gain: f32[3]
%0: f32[n, 3] = multiply(x, gain)
output %0
"""

CALLER = r"""
#include <stdio.h>
#include "FIRST.h"
#include "SECOND.h"

int main(void) {
  float in[6] = {1, 2, 3, 4, 5, 6}, gains[3] = {1, 10, 100}, out[6];
  sinter_tensor x = {.data = in, .type = SINTER_F32, .rank = 2, .shape = {2, 3}, .strides = {3, 1}};
  sinter_tensor gain = {.data = gains, .type = SINTER_F32, .rank = 1, .shape = {3}, .strides = {1}};
  sinter_tensor y = {.data = out};
  sinter_call call = {.size = sizeof call};
  if (FIRST_plan(&call, &x, &gain, &y) || FIRST(&call, &x, &gain, &y) || SECOND(&call, &y, &gain, &y)) {
    puts(call.error);
  } else {
    printf("%g %g\n", out[0], out[5]);
  }
  return 0;
}
"""

# Its weights are packed, and it is worth several threads.
DENSE = """sir 1
graph dense
input x: f32[n, 64]
w: f32[64, 64] = constant({weights})
column: f32[n, 64, 1] = reshape(x)
terms = multiply(column, w)
y = sum(terms, axes=[1])
output y
"""

# Loads the file again after each replacement, with the runtime in the library or in this program.
RELOADER = r"""
#include <dlfcn.h>
#include <stdio.h>
#include "first.h"

static float in[512 * 64], out[512 * 64];

int main(int count, char** files) {
  sinter_tensor x = {.data = in, .type = SINTER_F32, .rank = 2, .shape = {512, 64}, .strides = {64, 1}};
  sinter_tensor y = x;
  y.data = out;
  in[0] = 1;
  for (int i = 1; i < count; ++i) {
    void* library = rename(files[i], "live.so") == 0 ? dlopen("./live.so", RTLD_NOW) : NULL;
    if (library == NULL || ((__typeof__(&dense))dlsym(library, "dense"))(NULL, &x, &y)) return 1;
    dlclose(library);
    printf("%g ", out[0]);
  }
  return 0;
}
"""


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("type", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.c_int64 * 8),
        ("strides", ctypes.c_int64 * 8),
    )


def describe(array: np.ndarray) -> Tensor:
    sinter_f32 = 11
    strides = tuple(stride // array.itemsize for stride in array.strides)
    return Tensor(array.ctypes.data, sinter_f32, array.ndim, array.shape, strides)


class CompileTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "scale.sir").write_text(SCALE)

    def execute(self, *words: str, status: int = 0) -> str:
        done = subprocess.run(words, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stderr if status else done.stdout

    def compile(self, *options: str, status: int = 0) -> str:
        return self.execute(SINTER, "compile", "scale.sir", *options, status=status)

    def build_caller(self, first: str, second: str, *libraries: str) -> None:
        (self.folder / "main.c").write_text(CALLER.replace("FIRST", first).replace("SECOND", second))
        self.execute(CXX, "-xc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-c", "main.c")
        self.execute(
            CXX, "-s", "main.o", *libraries, str(RUNTIME), f"-Wl,-rpath,{RUNTIME.parent}", "-o", "main"
        )

    def test_two_libraries_link_into_one_program(self) -> None:
        self.compile("-o", "scale.o")
        self.compile("-o", "again.a", "--name", "again")
        self.build_caller("scale", "again", "scale.o", "again.a")
        self.assertEqual(self.execute("./main"), "1 60000\n")
        self.assertRegex((self.folder / "scale.h").read_text(), r"input +x +f32\[n, 3\]")

    @unittest.skipUnless(IS_X86 and shutil.which("qemu-x86_64"), "needs QEMU, on x86")
    def test_a_small_program_picks_its_variant(self) -> None:
        self.compile("-o", "scale.o", "--target", "x86-64-v3,x86-64-v4")
        self.build_caller("scale", "scale", "scale.o")
        self.assertLessEqual((self.folder / "main").stat().st_size, 200 * 1024)
        self.assertNotRegex(self.execute("ldd", "./main"), "LLVM|fmt")
        self.assertEqual(self.execute("qemu-x86_64", "-cpu", "Haswell", "./main"), "1 60000\n")
        self.assertRegex(self.execute("qemu-x86_64", "-cpu", "Nehalem", "./main"), "no variant suits.*avx2")

    @unittest.skipUnless(IS_X86 and shutil.which("qemu-x86_64"), "needs QEMU, on x86")
    def test_cpus_of_any_vendor(self) -> None:
        self.compile("-o", "scale.o", "--target", "x86-64-v3")
        self.build_caller("scale", "scale", "scale.o")
        for cpu in ("Dhyana", "Haswell,vendor=CentaurHauls", "Haswell,vendor=  Shanghai  "):
            self.assertEqual(self.execute("qemu-x86_64", "-cpu", cpu, "./main"), "1 60000\n")
        np.save(self.folder / "x.npy", np.ones((2, 3), np.float32))
        np.save(self.folder / "gain.npy", np.ones(3, np.float32))
        run = "run scale.sir --input x=x.npy gain=gain.npy --output-dir out"
        self.execute("qemu-x86_64", "-cpu", "Dhyana", SINTER, *run.split())

    def test_a_recompiled_library_replaces_the_old_one(self) -> None:
        names = ("first", "second", "third")
        for value, name in enumerate(names, 1):
            (self.folder / "scale.sir").write_text(DENSE.format(weights=", ".join([str(value)] * 64 * 64)))
            self.compile("-o", f"{name}.so")
            self.compile("-o", f"{name}.o")
            self.execute(CXX, "-shared", f"{name}.o", "-o", f"{name}.bare")
        (self.folder / "main.c").write_text(RELOADER)
        runtime = ("-rdynamic", "-u", "sinter_run", str(RUNTIME), f"-Wl,-rpath,{RUNTIME.parent}")
        self.execute(CXX, "-xc", "main.c", "-xnone", *runtime, "-ldl", "-o", "main")
        for kind in ("so", "bare"):
            self.assertEqual(self.execute("./main", *(f"{name}.{kind}" for name in names)), "1 2 3 ")

    def test_a_shared_library_is_well_formed_and_cxx_may_have_arguments(self) -> None:
        with mock.patch.dict(os.environ, CXX=f"env {CXX} '-Wl,-rpath,/a b'"):
            self.compile("-o", "libscale.so")
        dynamic = self.execute("readelf", "--dynamic", "libscale.so")
        self.assertRegex(dynamic, r"SONAME.*\[libscale.so\]")
        self.assertIn("/a b", dynamic)
        self.compile("-o", "scale.o")
        self.assertRegex(
            self.execute("readelf", "--relocs", "--wide", "scale.o"), r"(?s)eh_frame.*\.text\.sinter\."
        )

    def test_ctypes_and_the_registry_load_a_shared_library(self) -> None:
        self.compile("-o", "scale.so")
        x = np.arange(30, dtype=np.float32).reshape(10, 3)[::2]
        gain = np.array([1, 2, 3], dtype=np.float32)
        y = np.empty_like(x)
        library = ctypes.CDLL(str(self.folder / "scale.so"))
        self.assertEqual(library.scale(None, *(ctypes.byref(describe(a)) for a in (x, gain, y))), 0)
        np.testing.assert_array_equal(y, x * gain)

        np.save(self.folder / "x.npy", x)
        np.save(self.folder / "gain.npy", gain)
        inputs = ("--input", "x=x.npy", "--input", "gain=gain.npy")
        self.execute(SINTER, "run", "./scale.so", *inputs, "--output-dir", "out")
        np.testing.assert_array_equal(np.load(self.folder / "out/out0.npy"), x * gain)

    def test_names_stay_names(self) -> None:
        for first, second in [("call", '"*/ int"'), ("INT32_MAX", "BUFSIZ"), ("__LINE__", "uint8_t")]:
            text = SCALE.replace("gain", second).replace("x:", f"{first}:").replace("(x", f"({first}")
            (self.folder / "scale.sir").write_text(text)
            self.compile("-o", "scale.o")
            self.build_caller("scale", "scale", "scale.o")
            self.assertEqual(self.execute("./main"), "1 60000\n")

    def test_refusals_write_nothing(self) -> None:
        (self.folder / "mine.h").write_text("// by hand")
        for options, message in [
            (("-o", "scale.dll"), ".o, .a or .so"),
            (("-o", "mine.o"), "mine.h was not written by Sinter"),
            (("-o", "a.o", "--name", "my kernel"), "my_kernel"),
            (("-o", "a.o", "--name", "INT32_MAX"), "'INT32_MAX_' can"),
            (("-o", "a.o", "--name", "exp"), "C library"),
            (("-o", "a.o", "--target", "pentium9"), "x86-64-v3"),
            (("-o", "a.o", "--target", "x86-64,aarch64"), "different architectures"),
            (("-o", "a.so", "--runtime", "missing.a"), "could not link"),
        ]:
            with self.subTest(options):
                self.assertIn(message, self.compile(*options, status=1))
        self.assertEqual({path.name for path in self.folder.iterdir()}, {"mine.h", "scale.sir"})


if __name__ == "__main__":
    unittest.main()
