"""The CPU tests and the fuzzers, in one build with AddressSanitizer and UBSan; and ThreadSanitizer."""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import BUILD, ROOT

SANITIZED = BUILD / "sanitized"
FUZZERS = sorted(file.stem.removesuffix("_fuzzer") for file in (ROOT / "tests/fuzz").glob("*_fuzzer.cpp"))
SECONDS_EACH = os.environ.get("SHOAL_FUZZ_SECONDS", "15")
JOBS = int(os.environ.get("JOBS", "2"))


def run(*command, **env):
    words = [str(word) for word in command]
    env = {**os.environ, "OMP_WAIT_POLICY": "passive", "UBSAN_OPTIONS": "print_stacktrace=1", **env}
    env["KMP_HOT_TEAMS_MAX_LEVEL"] = "0"  # or Clang's OpenMP leaks when the number of threads changes
    env["LSAN_OPTIONS"] = f"suppressions={ROOT / 'tests/full/leak_suppressions.txt'}"
    return subprocess.run(words, cwd=ROOT, env=env, capture_output=True, text=True, errors="replace")


def expect_success(result):
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr[-8000:]


def build_sanitized(target):
    options = ["-DCMAKE_CXX_COMPILER=clang++", "-DSHOAL_SANITIZE=ON", "-DSHOAL_TESTS=ON"]
    expect_success(run("scripts/build.sh", SANITIZED, target, *options, "-DSHOAL_CUDA=OFF", "-DSHOAL_MPI=OFF"))


def test_the_unit_tests_pass_under_the_sanitizers():
    build_sanitized("shoal_tests")
    ctest = ["ctest", "--test-dir", SANITIZED, "--output-on-failure", "--no-tests=error", "--parallel", JOBS]
    expect_success(run(*ctest, "--label-exclude", "gpu", "--exclude-regex", r"^cli\."))


@pytest.mark.parametrize("weakened", [None, "acquire", "release"])
def test_the_thread_pool_has_no_race_and_needs_its_orderings(tmp_path, weakened):
    source = (ROOT / "kernels/device/cpu/thread_pool.cpp").read_text()
    (tmp_path / "pool.cpp").write_text(source.replace(f"memory_order_{weakened}", "memory_order_relaxed"))
    flags = ["-std=c++20", "-O1", "-g", "-fsanitize=thread", "-fopenmp", "-I.", "-Iinclude", "-o", tmp_path / "loops"]
    expect_success(run("g++", tmp_path / "pool.cpp", "tests/support/pool_under_tsan.cpp", *flags))
    result = run("setarch", "--addr-no-randomize", tmp_path / "loops")  # its shadow memory has fixed places
    if weakened:
        assert "ThreadSanitizer: data race" in result.stderr
    else:
        expect_success(result)


def fuzz(name):
    """The corpus stays in the build's folder, so each run goes on from the last. So does an input that fails."""
    corpus = SANITIZED / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    limits = [f"-max_total_time={SECONDS_EACH}", "-timeout=60", "-malloc_limit_mb=1024"]
    seeds = ROOT / "tests/fuzz/seeds" / name
    return run(SANITIZED / f"{name}_fuzzer", *limits, f"-artifact_prefix={SANITIZED}/{name}-", corpus, seeds)


@pytest.fixture(scope="module")
def fuzzed():
    build_sanitized("shoal_fuzzers")
    with ThreadPoolExecutor(JOBS) as pool:
        return dict(zip(FUZZERS, pool.map(fuzz, FUZZERS), strict=True))


@pytest.mark.parametrize("name", FUZZERS)
def test_a_reader_survives_fuzzing(fuzzed, name):
    expect_success(fuzzed[name])
    counters = re.findall(r"\((\d+) inline 8-bit counters\)", fuzzed[name].stderr)
    assert int(counters[0]) > 20_000, "the fuzzer does not see the engine's branches"


@pytest.mark.skipif(not shutil.which("localedef"), reason="needs localedef")
def test_a_program_may_set_a_c_locale_with_a_decimal_comma(build, tmp_path):
    expect_success(run("localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8"))
    report = tmp_path / "report.xml"
    test = [build / "shoal_tests", "--gtest_filter=*InAnyLocale", f"--gtest_output=xml:{report}"]
    expect_success(run(*test, LOCPATH=str(tmp_path)))
    assert "German" in report.read_text()
