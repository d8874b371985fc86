"""Compiles a file of mistakes, once: each line that ends in `// error: TEXT` must fail with that text.

usage: check.py SOURCE COMPILER [OPTION...]
"""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

source, *compiler = sys.argv[1:]
lines = enumerate(Path(source).read_text().splitlines(), 1)
expected = {number: found[1] for number, line in lines if (found := re.search(r"// error: (.*)", line))}

version = subprocess.run([compiler[0], "--version"], capture_output=True, text=True, check=True).stdout
limits = ["-ferror-limit=0"] if "clang" in version else []
command = [*compiler, "-std=c++20", "-fsyntax-only", "-w", "-ftemplate-backtrace-limit=0", *limits, source]
output = subprocess.run(command, capture_output=True, text=True, check=False).stderr

blamed = {int(number) for number in re.findall(rf"^{re.escape(source)}:(\d+):\d+:", output, re.MULTILINE)}
errors = [line for line in output.splitlines() if "error: " in line and "// error: " not in line]
problems = [f"line {number} compiles" for number in expected.keys() - blamed]
problems += [f"line {number} does not compile" for number in blamed - expected.keys()]
for text, count in Counter(expected.values()).items():
    if (found_count := sum(text in error for error in errors)) < count:
        problems.append(f"'{text}' is reported {found_count} times instead of {count}")
if problems:
    sys.exit("\n".join([*errors, *problems]))
