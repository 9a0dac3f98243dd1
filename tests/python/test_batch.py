"""Batches and their arrays, on the CPU."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
import shoal


def make(name="mpe_spread", overrides=None, **options):
    return shoal.Batch(shoal.Config(name, {"num_envs": 4, "device": "cpu"}), overrides, **options)


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_it_steps_as_gymnasium_does():
    batch, original = make("cartpole", auto_reset=False), gymnasium.make("CartPole-v1")
    original.reset(seed=0)
    batch.set_state("state", np.tile(original.unwrapped.state, (4, 1)))
    observations, ended = np.from_dlpack(batch.observations()), False
    while not ended:
        expected, reward, ended, *_ = original.step(1)
        batch.set_actions([1, 1, 1, 1])
        batch.step()
        np.testing.assert_allclose(observations[3, 0], expected, atol=1e-4)
        assert batch.rewards().to_host()[3, 0] == reward
        assert batch.terminated().to_host()[3] == ended
    assert batch.endings().to_host()[3, 0] == shoal.Ending.TERMINATED


def test_arrays_describe_themselves():
    batch = make("tag_gridworld", {"env.mask_wall_moves": True})
    taggers = len(batch.spec.groups["tagger"].agents)
    for array, shape, dtype in [
        (batch.actions("tagger"), (4, taggers, 1), np.int32),
        (batch.action_masks("runner"), (4, 1, 5), np.bool_),
        (batch.endings(0), (4, taggers), np.uint8),
        (batch.global_state(), (4, 2 * taggers + 3), np.float32),
        (batch.state("episode"), (4, 1, 1), np.int32),
        (make().action_masks(), (4, 3, 0), np.bool_),
    ]:
        for form in (array, array.to_host(), np.from_dlpack(array), np.asarray(array)):
            assert (form.shape, form.dtype, form.device) == (shape, dtype, "cpu")


def test_views_share_memory_and_copies_do_not():
    batch = make()
    array = batch.observations()
    view = np.from_dlpack(array)
    assert np.asarray(array).ctypes.data == view.ctypes.data
    assert not view.flags.writeable
    for copy in (array.to_host(), np.array(array), np.from_dlpack(array, copy=True)):
        np.testing.assert_array_equal(copy, view)
        assert copy.flags.writeable
        assert not np.shares_memory(copy, view)
    np.from_dlpack(batch.actions())[:] = 3
    assert (batch.actions().to_host() == 3).all()


def test_the_protocols_keywords():
    array = make().rewards()
    assert '"dltensor"' in repr(array.__dlpack__())
    assert '"dltensor_versioned"' in repr(array.__dlpack__(max_version=(1, 0), dl_device=(1, 0), copy=False))
    with pytest.raises(BufferError):
        array.__dlpack__(dl_device=(2, 0))
    with pytest.raises(ValueError, match="stream must be None"):
        array.__dlpack__(stream=1)


@pytest.mark.parametrize("hold", [np.from_dlpack, np.asarray, shoal.Array.__dlpack__])
def test_a_batch_and_its_stream_live_just_as_long_as_an_array(hold):
    stream = type("Stream", (), {"cuda_stream": 0})()
    held, watched = hold(make(stream=stream).observations()), weakref.ref(stream)
    del stream
    gc.collect()
    assert watched() is not None
    del held
    assert watched() is None


@pytest.mark.parametrize(
    "convert", [np.ndarray.tolist, np.uint8, np.int32, np.uint64, np.asfortranarray, OnlyDlpack, lambda a: a[..., None]]
)
def test_actions_come_in_many_forms(convert):
    batch, choices = make(), np.arange(12).reshape(4, 3) % 5
    batch.set_actions(convert(choices))
    np.testing.assert_array_equal(batch.actions().to_host()[..., 0], choices)


@pytest.mark.parametrize(
    ("name", "values", "error", "words"),
    [
        ("mpe_spread", np.zeros((3, 4), int), ValueError, r"shape \(4, 3, 1\), not \(3, 4\)"),
        ("mpe_spread", np.zeros(12, int), ValueError, "shape"),
        ("cartpole", np.zeros(4), TypeError, "integers, not float64"),
        ("cartpole", ["a"] * 4, TypeError, "integers"),
        ("cartpole", [0, 1, 2, 0], ValueError, "from 0 to 1"),
        ("cartpole", [0, -1, 0, 0], ValueError, "from 0 to 1"),
        ("cartpole", [0, 2**32 + 1, 0, 0], ValueError, "4294967297"),
        ("cartpole", np.full(4, 2**63, np.uint64), ValueError, "32 bits"),
        ("pendulum", [0, 0, 2.5, 0], ValueError, "from -2 to 2, not 2.5"),
        ("pendulum", [0, 0, -1e300, 0], ValueError, "from -2 to 2"),
        ("pendulum", [0, np.nan, 0, 0], ValueError, "not nan"),
        ("pendulum", [1j] * 4, TypeError, "real numbers"),
    ],
)
def test_bad_actions_are_refused_whole(name, values, error, words):
    batch = make(name)
    with pytest.raises(error, match=words):
        batch.set_actions(values)
    assert not batch.actions().to_host().any()


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda batch: batch.rewards(), "speaker, listener; name one"),
        (lambda batch: batch.rewards(2), "2 is none of them"),
        (lambda batch: batch.state("position"), "it has pos"),
        (lambda batch: batch.metric("tags"), "it has none"),
        (lambda batch: batch.set_state("pos", np.full((4, 2, 2), 1e300)), "finite"),
        (lambda batch: batch.set_state("pos", batch.state("landmark_pos")), "shape"),
        (lambda batch: batch.reset([0, 1, 2, 3]), "only 0 and 1"),
        (lambda batch: batch.reseed(-1), "seed cannot be -1"),
    ],
)
def test_other_mistakes_name_their_cause(mistake, words):
    with pytest.raises(ValueError, match=words):
        mistake(make("mpe_speaker_listener"))


def test_reseeding_resetting_and_restoring():
    batch = make()
    seen = np.from_dlpack(batch.observations())
    batch.reseed(np.int64(7))
    start, saved = make(overrides={"seed": 7}).observations().to_host(), {n: batch.state(n) for n in batch.spec.state}
    np.testing.assert_array_equal(seen, start)

    batch.reset([True, False, False, False])
    np.from_dlpack(batch.reset_mask())[:] = [False, False, True, False]
    batch.reset(batch.reset_mask())
    assert (seen != start).any(axis=(1, 2)).tolist() == [True, False, True, False]
    for name, values in saved.items():
        batch.set_state(name, values)
    np.testing.assert_array_equal(seen, start)


def test_threads_take_turns():
    batch, together = make(overrides={"num_envs": 2048, "threads": 1}), threading.Barrier(4)

    def work(_):
        together.wait()
        for _ in range(200):
            batch.step()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert (batch.state("total_steps").to_host() == 800).all()
