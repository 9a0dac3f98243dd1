"""`shoal new`, and the plug-ins that its projects build."""

import re
import shutil

import pytest
from conftest import Shoal
from pages import data_of

BRIEF = ["train.iterations=1", "num_envs=2"]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The sample, as it stands, built against the build tree."""
    shoal = Shoal(tmp_path_factory.mktemp("my projects"))
    shoal.run("new", "berry-race")
    shoal.build_project("berry-race")
    return shoal.folder / "berry-race"


def test_the_sample_is_short_and_has_no_cuda(project):
    source = (project / "berry-race.cpp").read_text()
    assert len(source.splitlines()) <= 80
    assert not re.search("__device__|__global__|threadIdx|#if", source)
    assert len((project / "CMakeLists.txt").read_text().splitlines()) <= 5


def test_the_sample_learns(shoal, project):
    shoal.run("check", project / "config.yaml")
    shoal.run("train", project / "config.yaml", "--out", "run")
    trained, random = (shoal.json("eval", "run", *mode) for mode in ([], ["policies.forager.mode=random"]))
    assert trained["environment"]["picked"] > 5 * random["environment"]["picked"] > 0
    assert trained["environment"]["picked"] == pytest.approx(3 * trained["policies"]["forager"]["return_mean"])
    assert "picked" in shoal.metrics("run")[1]["environment"]


def test_the_sample_gives_the_same_bits_on_a_gpu(shoal, emulated, project):
    check = ["check", project / "config.yaml", "num_envs=9", "env.foragers=40"]
    assert emulated("--race").json(*check, "--device", "cuda") == shoal.json(*check)
    emulated().run("train", project / "config.yaml", *BRIEF, "--device", "cuda")


def test_shoal_build_makes_the_same_plugin_as_cmake(shoal, emulated, project):
    shoal.run("new", "berry-race")
    assert shoal.json("build", "berry-race") == {"file": "berry-race/berry-race.so", "cuda": True}
    on_gpu = emulated().json("check", "berry-race/config.yaml", "num_envs=3", "--device", "cuda")
    assert on_gpu == shoal.json("check", project / "config.yaml", "num_envs=3")


def test_a_failed_build_keeps_the_plugin_and_says_why(shoal):
    assert "holds 0 .cpp files" in shoal.run("build", status=2).stderr
    (shoal.folder / "a.cpp").write_text("#error unfinished")
    (shoal.folder / "a.so").write_text("earlier")
    assert "unfinished" in shoal.run("build", status=1).stderr
    assert "install GCC" in shoal.under(CXX="no-such-compiler").run("build", status=1).stderr
    assert (shoal.folder / "a.so").read_text() == "earlier"
    assert not list(shoal.folder.glob(".*"))


def test_parameters_are_declared_once(shoal, project):
    speed = shoal.json("envs", project)["parameters"]["speed"]
    assert (speed["default"], speed["accepts"]) == ("0.1", "a number from 0 to 1")
    assert "a number from 0 to 1" in shoal.run("check", project / "config.yaml", "env.speed=2", status=2).stderr
    assert "speed" in shoal.run("check", project / "config.yaml", "env.sped=1", status=2).stderr


def test_new_refuses_a_bad_name_and_a_folder_in_use(shoal, project):
    assert "cannot name" in shoal.run("new", "my game", status=2).stderr
    assert "exists already" in shoal.run("new", project, status=2).stderr


def test_a_plugin_that_does_not_fit_is_refused(shoal, project, build):
    def refusal(plugin):
        return shoal.run("check", project / "config.yaml", f"env.plugin={plugin}", status=2).stderr

    version = shoal.run("--version").stdout.split()[1].encode()
    older = re.sub(rb"\d", b"0", version)
    (shoal.folder / "old.so").write_bytes((project / "berry-race.so").read_bytes().replace(version, older))
    assert f"was built for shoal {older.decode()}" in refusal("old.so")
    whole = (project / "berry-race.so").read_bytes()
    for length in (100, 5000, len(whole) // 2, len(whole) - 1):
        (shoal.folder / "cut.so").write_bytes(whole[:length])
        assert "cut short" in refusal("cut.so")
    assert "shoal build" in refusal("missing.so")
    assert "cannot be loaded" in refusal("configs/cartpole.yaml")
    assert "not a shoal plug-in" in refusal(next(build.glob("**/libshoal.so")))


def test_a_plugin_without_a_gpu_kernel_says_so(shoal, emulated):
    shoal.run("new", "plain")
    shoal.build_project("plain", "-DSHOAL_CUDA=OFF")
    train = ["train", "plain/config.yaml", *BRIEF]
    assert "built without CUDA" in emulated().run(*train, status=2).stderr
    emulated().run(*train, "--device", "cpu")


def test_code_in_a_run_folder_loads_only_when_trusted(shoal, project):
    shoal.run("train", project / "config.yaml", *BRIEF, "--out", "theirs")
    config = shoal.folder / "theirs/config.yaml"
    shipped = shutil.copy(project / "berry-race.so", shoal.folder / "theirs")
    watched = shoal.under(LD_DEBUG="files")
    for path in ["berry-race.so", shipped, "../theirs/berry-race.so"]:
        config.write_text(re.sub("plugin: .*", f"plugin: {path}", config.read_text()))
        for command in (["eval", "theirs"], ["train", config], ["check", config], ["envs", "theirs"]):
            message = watched.run(*command, status=2).stderr
            assert "--trust-plugin" in message
            assert "file=" + str(shoal.folder) not in message
    assert "file=" + str(shoal.folder) in watched.run("eval", "theirs", "--trust-plugin").stderr
    shoal.run("eval", "theirs", f"env.plugin={project / 'berry-race.so'}")


def test_a_report_replays_a_plugin_only_when_trusted(shoal, project):
    shoal.run("train", project / "config.yaml", *BRIEF, "--out", "theirs")
    config = shoal.folder / "theirs/config.yaml"
    shutil.copy(project / "berry-race.so", shoal.folder / "theirs")
    config.write_text(re.sub("plugin: .*", "plugin: berry-race.so", config.read_text()))
    report = ["report", "theirs", "--out", "page.html"]
    assert "file=" + str(shoal.folder) not in shoal.under(LD_DEBUG="files").run(*report).stderr
    assert "--trust-plugin" in data_of(shoal.folder / "page.html")["variants"][0]["whyNoReplay"]
    shoal.run(*report, "--trust-plugin")
    drawing = data_of(shoal.folder / "page.html")["variants"][0]["replay"]["episodes"][0]["drawings"][0]
    assert len(drawing) == 1 + 5 + 3  # the field, the berries and the foragers


def test_a_resume_takes_a_rebuilt_plugin_but_not_another_game(shoal, project):
    shoal.run("new", "berry-race")
    source = shoal.folder / "berry-race/berry-race.cpp"
    shoal.build_project("berry-race", "-DSHOAL_CUDA=OFF")
    resume = ["train", "berry-race/config.yaml", "num_envs=2", "--out", "run", "--resume"]
    shoal.run(*resume, "train.iterations=1", f"env.plugin={project / 'berry-race.so'}")
    shoal.run(*resume, "train.iterations=2")
    source.write_text(source.read_text().replace(".reward(", ".reward(1 + "))
    shoal.build_project("berry-race")
    assert "(env.plugin) has changed" in shoal.run(*resume, "train.iterations=3", status=2).stderr
    shoal.run(*resume, "train.iterations=3", "train.accept_changed_env=true")
