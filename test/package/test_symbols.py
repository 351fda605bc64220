"""The static libraries define no symbol that an application, or another library of its, could define differently."""

import re
import subprocess
from pathlib import Path

import pytest

# The standard library's templates are the same for all code that one toolchain links.
STANDARD = re.compile(r"std|__gnu_cxx|__cxxabiv1|__pstl")
# What the compiler adds for exceptions, sanitizers and coverage.
COMPILERS_OWN = re.compile(r"DW\.ref\.|__clang_|__odr_asan|__llvm_|__cov|operator (new|delete)")
# The first part of each qualified name, such as `a` and `c` in `a::b<c::d>`.
OUTERMOST_SCOPE = re.compile(r"(?<![\w:~])([A-Za-z_]\w*)::")


def may_clash(symbol: str) -> bool:
    """A template that is given one of our types, or lies in one of our namespaces, is ours alone."""
    if re.search(r"\blinnet(::|_)", symbol) or COMPILERS_OWN.match(symbol):
        return False
    scopes = OUTERMOST_SCOPE.findall(symbol)
    return not scopes or not all(STANDARD.fullmatch(scope) for scope in scopes)


@pytest.mark.parametrize(
    ("symbol", "clashes"),
    [
        ("flatbuffers::FlatBufferBuilder::EndTable(unsigned int)", True),
        ("std::vector<flexbuffers::Builder::Value>::~vector()", True),
        ("typeinfo for protozero::exception", True),
        ("stbi_zlib_decode_buffer", True),
        ("linnet_flatbuffers::FlatBufferBuilder::EndTable(unsigned int)", False),
        ("std::vector<int, std::allocator<int> >::~vector()", False),
    ],
)
def test_the_rule(symbol: str, clashes: bool) -> None:
    assert may_clash(symbol) == clashes


def test_archives_define_only_our_names_and_the_standard_librarys(linnet: Path) -> None:
    folder = linnet.parents[1] / "lib"
    archives = [folder / f"liblinnet_{name}.a" for name in ("runtime", "text", "convert")]
    archives += [path for name in ("opencl", "xnnpack") if (path := folder / f"liblinnet_{name}.a").exists()]
    command = ["nm", "--extern-only", "--defined-only", "--demangle", *archives]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    symbols = set(re.findall(r"^[0-9a-f]+ \w (.+)$", listing, re.MULTILINE))
    assert "linnet_model_save" in symbols
    assert sorted(filter(may_clash, symbols)) == []
