import subprocess


def test_an_outside_project_builds_against_the_installed_library(root, build, tmp_path):
    def run(*command):
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=tmp_path).stdout

    run("cmake", "--install", build, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    run("cmake", "-S", root / "tests/consumer", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "build")
    assert float(run(tmp_path / "build/consumer")) > -20  # random play scores -26.6
    assert "hash" in run(prefix / "bin/shoal", "check", prefix / "share/shoal/configs/mpe_spread.yaml")
