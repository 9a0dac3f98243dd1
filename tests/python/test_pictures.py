"""A replay's frames, as Pillow and ffmpeg read them."""

import shutil
import subprocess

import numpy as np
import pytest
import shoal
from PIL import Image

PENDULUM = shoal.Config("pendulum", {"device": "cpu", "policies.agent.mode": "random", "env.max_episode_steps": 5})


def frames(folder, name, **options):
    shoal.write_replay(PENDULUM, out=folder / f"{name}.png", episodes=1, **options)
    return np.array([Image.open(file).convert("RGB") for file in sorted(folder.glob(f"{name}-*.png"))]).astype(int)


def test_frames_have_the_chosen_size_theme_and_status_bar(tmp_path):
    dark, bare = frames(tmp_path, "dark", size=240), frames(tmp_path, "bare", size=240, status_bar=False)
    assert (dark.shape, bare.shape) == ((6, 254, 240, 3), (6, 240, 240, 3))
    np.testing.assert_array_equal(dark[:, :240], bare)
    assert dark[:, 243:].max() > 150, "the status bar has no text"
    assert np.median(dark) < 50
    assert np.median(frames(tmp_path, "light", light=True)) > 240
    with pytest.raises(shoal.ConfigError, match="remove the earlier frames"):
        frames(tmp_path, "dark")


def test_a_gif_has_the_chosen_speed(tmp_path):
    shoal.write_replay(PENDULUM, out=tmp_path / "a.gif", speed=4, size=100)
    with Image.open(tmp_path / "a.gif") as gif:
        assert (gif.width, gif.info["duration"]) == (100, 250)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_a_video_has_the_frames(tmp_path):
    video = tmp_path / "-100% a.mp4"
    for _ in range(2):  # it may replace its own
        shoal.write_replay(PENDULUM, out=video, episodes=1, size=240)
    decode = ["ffmpeg", "-i", video, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    decoded = np.frombuffer(subprocess.run(decode, check=True, capture_output=True).stdout, np.uint8)
    assert list(tmp_path.iterdir()) == [video]
    assert np.abs(decoded - frames(tmp_path, "a", size=240).ravel()).mean() < 4


def test_a_video_without_ffmpeg_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(shoal.ConfigError, match="needs ffmpeg"):
        shoal.write_replay(PENDULUM, out=tmp_path / "a.mp4")
