"""lint_includes.py FILE...: holds includes to one direction, and system headers to one place.

Run it from the project's root.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "the public headers"
CORE = ["proto", "platform", "framework/core"]
FRAMEWORK = [*CORE, "framework/graph", "framework/executor", "framework/formats", "framework"]

# What each folder may include besides itself. "operators" is the families and the files above them.
MAY_INCLUDE = {
    "platform": [],
    "framework/core": CORE,
    "framework/graph": CORE,
    "framework/executor": [*CORE, "framework/graph"],
    "framework/formats": CORE,
    "framework": FRAMEWORK,
    "operators/kernels": CORE,
    "operators": [*FRAMEWORK, "operators/kernels"],
    "operators/optimizer": [*FRAMEWORK, "operators/kernels", "operators"],
    "operators/built_in.cc": [*FRAMEWORK, "operators", "operators/optimizer"],
    "bindings": [PUBLIC],
    "examples": [PUBLIC],
    "tools": [PUBLIC],
}
# Exported for the programs of this project, or inline, but not installed.
EXPORTED = {
    "framework/core/suggest.h",
    "framework/formats/file_writer.h",
    "framework/formats/npy.h",
    "platform/cuda/gpu_count.h",
    "platform/loop_scheduler.h",
    "platform/os.h",
    "platform/split.h",
}
# C++'s own headers have no suffix, so any other in angle brackets is a library's or the system's.
NOT_THE_SYSTEM = re.compile(
    r"(?!csignal$)\w+$|std(bool|def|int|io)\.h|(cpuid|immintrin)\.h|cu(da|blas|dnn|b/)"
    r"|(gflags|glog|google|hwy|nanobind|rapidjson|sanitizer|stb|unsupported/Eigen|Eigen)/"
)
PRIVATE_LIBRARIES = re.compile(r"#include <(google/|glog/|gflags/|hwy/|rapidjson/|cu(da|blas|dnn))")


def folder_of(path: Path) -> str | None:
    holders = [folder for folder in ["proto", "tests", *MAY_INCLUDE] if path.is_relative_to(folder)]
    return max(holders, key=len, default=None)


def faults(path: Path, public_headers: dict[str, Path]) -> Iterator[str]:
    folder = folder_of(path)
    if folder not in MAY_INCLUDE:
        return
    is_public = path in public_headers.values()
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if is_public and PRIVATE_LIBRARIES.match(line):
            yield f"{path}:{number}: a public header may not include another library's"
        outside = re.match(r"#\s*include <(.*)>", line)
        if outside and not NOT_THE_SYSTEM.match(outside[1]) and not path.match("platform/os_*.cc"):
            yield f"{path}:{number}: <{outside[1]}> is the system's; go through platform/os.h"
        if not (included := re.match(r'#include "(.*)"', line)):
            continue
        name = included[1]
        target = folder_of(public_headers.get(name, Path(name)))
        if is_public and name not in public_headers:
            yield f"{path}:{number}: a public header may not include the private {name}"
        elif (name in public_headers or name in EXPORTED) and PUBLIC in MAY_INCLUDE[folder]:
            continue
        elif target not in (None, folder, *MAY_INCLUDE[folder]):
            yield f"{path}:{number}: {folder}/ may not include {name}, which is in {target}/"


def main() -> int:
    public_headers = {
        f"oar/{header.name}": header
        for top in ("platform", "framework", "operators")
        for header in Path(top).glob("**/include/oar/*.h")
    }
    found = [fault for name in sys.argv[1:] for fault in faults(Path(name), public_headers)]
    for fault in found:
        print(fault, file=sys.stderr)
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
