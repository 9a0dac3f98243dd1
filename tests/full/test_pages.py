"""Replays and reports as others' programs show them: the pages in Chromium, and GIFs in Pillow."""

import io
import json
import shutil

import pytest
from browser import Browser
from pages import HOSTILE, make_run, make_scored_runs, write_timing
from PIL import Image, ImageChops, ImageSequence, ImageStat

STILL = {"prefers_reduced_motion": "reduce"}  # the player then starts paused
YELLOW = (251, 200, 60)
HOSTILE_RUN = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("needs Chromium")
    browser = Browser(program, tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def browser(chromium):
    yield chromium
    assert chromium.problems() == []


@pytest.fixture
def replay(shoal):
    def write(name, *files, options=()):
        shoal.run("train", f"configs/{name}.yaml", "train.iterations=2", "num_envs=2", "--out", "run")
        for file in files:
            shoal.run("replay", "run", *options, "--out", file)
        return [shoal.folder / file for file in files]

    return write


def test_the_players_controls(browser, replay):
    page, data = replay("mpe_spread", "page.html", "data.json")
    episodes = json.loads(data.read_text())["episodes"]
    browser.open(page, **STILL)
    start = browser.get("canvas", "toDataURL()")
    browser.click("[aria-label='Step forward']")
    assert browser.get(".clock") == "1 / 25"
    assert browser.get("canvas", "toDataURL()") != start
    browser.click(".scrubber", across=0.6)
    assert browser.get(".clock") == "15 / 25"
    so_far = sum(map(sum, episodes[0]["rewards"]["agent"][:15])) / 3
    assert float(browser.get(".score output")) == pytest.approx(so_far, rel=1e-3)
    for key, shift, step in [("ArrowLeft", False, 14), ("ArrowLeft", True, 4), ("End", False, 25), ("Home", False, 0)]:
        browser.press(key, shift)
        assert browser.get(".clock") == f"{step} / 25"
    assert browser.get("canvas", "toDataURL()") == start

    browser.press("[")
    browser.press("ArrowRight")
    browser.click("summary")
    shown = [float(word) for line in browser.get("pre").splitlines() for word in line.split()[1:]]
    assert shown == pytest.approx([value for point in episodes[2]["state"]["pos"][1] for value in point], rel=1e-3)


def test_playing_moves_on_and_pausing_stops(browser, replay):
    browser.open(*replay("mpe_spread", "page.html"))
    browser.press("+")
    assert browser.get("[aria-label=Speed]", "selectedOptions[0].index") == 4
    browser.wait_for("document.querySelector('[aria-label=Episode]').selectedIndex === 1")
    browser.press(" ")
    paused = browser.get("canvas", "toDataURL()")
    browser.wait_for_frames()
    assert browser.get("canvas", "toDataURL()") == paused
    browser.click("[type=checkbox]")
    browser.click("[aria-label=Play]")
    browser.wait_for("document.querySelector('[aria-label=Play]') !== null")
    assert browser.get(".clock") == "25 / 25"


@pytest.mark.parametrize("name", ["tag_continuous", "tag_gridworld", "mountain_car", "mpe_reference"])
def test_a_gif_shows_what_the_browser_paints(browser, replay, name):
    page, gif = replay(name, "page.html", "a.gif", options=["--episodes", 1])
    browser.open(page, **STILL)
    browser.press("End")
    with Image.open(gif) as animation:
        assert (animation.n_frames, animation.info["loop"]) == (int(browser.get(".scrubber", "max")) + 1, 0)
        animation.seek(animation.n_frames - 1)
        last = animation.convert("RGB").crop((0, 0, animation.width, animation.height - 28))
    size = f"width: {last.width}px; height: {last.height}px; min-height: 0"
    browser.get("canvas", f"style.cssText += 'position: fixed; inset: 0; border-radius: 0; {size}'")
    browser.wait_for_frames()
    painted = Image.open(io.BytesIO(browser.screenshot())).convert("RGB").crop((0, 0, *last.size))
    difference = ImageChops.difference(last, painted).convert("L")
    assert ImageStat.Stat(difference).mean[0] < 2
    assert sum(difference.histogram()[64:]) < 150


def test_a_gif_puts_the_pendulum_where_the_data_says(replay):
    gif, data = replay("pendulum", "a.gif", "data.json", options=["--episodes", 1, "env.max_episode_steps=30"])
    observations = json.loads(data.read_text())["episodes"][0]["observations"]["agent"]
    with Image.open(gif) as animation:
        for frame, ((cos, sin, _),) in zip(ImageSequence.Iterator(animation), observations, strict=True):
            bob = (round(240 - sin * 240 / 1.35), round(240 - cos * 240 / 1.35))
            assert frame.convert("RGB").getpixel(bob) == YELLOW


def test_the_reports_controls(browser, shoal, tmp_path):
    timing = [
        {"env_steps": 1000 * i, "seconds": 2 * i, "stages": {"act": 0.25, "gradient": 0.75}} for i in range(1, 11)
    ]
    for seed in (1, 3):
        make_run(tmp_path / f"fast/seed-{seed}", [10 * seed] * 100, f"seed: {seed}\nnum_envs: 8", timing)
    make_run(tmp_path / "slow", [0, 10] * 50, "seed: 1\nnum_envs: 4", timing)
    shoal.run("report", "fast", "slow", "--out", "page.html")
    browser.open(tmp_path / "page.html")
    chart = "[aria-label='Return agent']"
    assert browser.get("h1") == "fast against slow"
    assert "num_envs\t8\t4" in browser.get(".settings")
    assert "gradient 75.0%" in browser.get("main")
    assert (browser.count(f"{chart} .line"), browser.count(f"{chart} .band")) == (2, 1)
    browser.mouse("mouseMoved", chart)
    assert "20 (10 to 30, 2 runs)" in browser.get(".tooltip")

    browser.click("[aria-pressed]")
    assert (browser.count(f"{chart} .line"), browser.count(f"{chart} .band")) == (1, 0)
    browser.click(".toolbar input", across=0.01)
    assert browser.get(f"{chart} .line", "getAttribute('d')") == browser.get(f"{chart} .raw", "getAttribute('d')")
    browser.drag(chart, 0.3, 0.5)
    assert "10k" not in browser.get(chart, "textContent")
    browser.click(".toolbar > button")
    assert "10k" in browser.get(chart, "textContent")
    browser.get(".toolbar select", "focus()")
    browser.press("ArrowDown")
    assert browser.get(chart, "textContent").endswith("20seconds")


def test_a_report_plays_its_replay_on_a_phone(browser, shoal, replay, tmp_path):
    replay("mpe_tag")
    write_timing(tmp_path / "run", [{"env_steps": 64, "seconds": 1}])
    shoal.run("report", "run", "--out", "page.html")
    browser.open(tmp_path / "page.html", width=380, **STILL)
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
    browser.click("canvas")
    browser.wait_for("document.querySelector('.scrubber').value > 2")
    browser.press("Home")
    assert browser.get(".clock") == "0 / 25"


def test_odd_runs_and_hostile_text_are_shown_as_they_are(browser, shoal, tmp_path):
    make_run(tmp_path / HOSTILE, [None, None], f"__proto__: {json.dumps(HOSTILE)}")
    make_run(tmp_path / "empty", [])
    make_run(tmp_path / "extreme", [1e300, -1e300, 5e-324], "num_envs: 1")
    shoal.run("report", HOSTILE, "empty", "extreme", "--out", "page.html")
    browser.open(tmp_path / "page.html")
    assert HOSTILE in browser.get(".settings", "textContent")
    assert (browser.count("img"), browser.count("script")) == (0, 2)
    for text in ("No iteration has been logged", "No timing", "There is no replay"):
        assert text in browser.get("main")


def test_a_report_of_200_runs(browser, shoal, tmp_path):
    scores = {
        (f"task{task}", f"method{method}"): [method + seed / 10 for seed in range(10)]
        for task in range(4)
        for method in range(5)
    }
    make_scored_runs(tmp_path / "sweep", scores)
    shoal.run("report", "sweep", "--out", "page.html")
    browser.open(tmp_path / "page.html")
    text = browser.get("main", "innerText")
    assert "200 runs" in text
    assert "scenario=task3 algorithm=method4\t10\t4.45\t4.45" in text
    assert "algorithm=method4\talgorithm=method3\t1\t" in text


def test_a_tournaments_heat_map_and_a_leagues_rating(browser, shoal):
    shoal.run("train", "configs/connect_four.yaml", "train.env_steps=200k", "league.snapshots=2", "--out", HOSTILE_RUN)
    result = shoal.json("tournament", "random", HOSTILE_RUN, "--episodes", 200, "--out", "table.html")
    browser.open(shoal.folder / "table.html")
    assert browser.get(".heat tbody th") == f"1. {HOSTILE_RUN}"
    cell = browser.get(".heat tbody td:last-child div", "firstChild.data")
    assert float(cell) == pytest.approx(result["returns"][1][0], abs=1e-3)
    browser.open(shoal.folder / HOSTILE_RUN / "report.html")
    assert browser.get(".charts h3").startswith("Rating")
