"""The CUDA side, read by a DLPack consumer of its own. test_processes.py runs this under the emulator.

The emulator runs queued work as late as CUDA's rules allow, so a read that lacks a wait gives stale values.
"""

import ctypes
from ctypes import byref, c_char_p, c_int32, c_size_t, c_void_p, py_object

import numpy as np
import pytest
import shoal

CUDA = ctypes.CDLL(None)
NON_BLOCKING = 1
TO_HOST, WITHIN_DEVICE = 2, 3
LEGACY, PER_THREAD = 1, 2
VERSIONED_HEADER_BYTES = 32

open_capsule = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


class Tensor(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("device_type", c_int32), ("device_id", c_int32))


def new_stream():
    stream = c_void_p()
    assert CUDA.cudaStreamCreateWithFlags(byref(stream), NON_BLOCKING) == 0
    return stream.value


def address(capsule):
    tensor = Tensor.from_address(open_capsule(capsule, b"dltensor_versioned") + VERSIONED_HEADER_BYTES)
    assert (tensor.device_type, tensor.device_id) == (2, 0)
    return tensor.data


def queue_copy(to, source, size, direction, stream):
    assert CUDA.cudaMemcpyAsync(c_void_p(to), c_void_p(source), c_size_t(size), direction, c_void_p(stream)) == 0


def read(capsule, stream):
    values = np.empty(4, np.float32)
    queue_copy(values.ctypes.data, address(capsule), values.nbytes, TO_HOST, stream)
    assert CUDA.cudaStreamSynchronize(c_void_p(stream)) == 0
    return values.tolist()


def share(array, stream):
    return array.__dlpack__(stream=stream, max_version=(1, 0))


def make(device="cuda", **options):
    batch = shoal.Batch("cartpole", {"num_envs": 4, "device": device}, **options)
    batch.wait()
    return batch


def stepped(**options):
    """Its rewards go from 0 to 1 once the queued step has run."""
    batch = make(**options)
    batch.step()
    return batch


@pytest.mark.parametrize("consumer", ["new", None, LEGACY, PER_THREAD])
def test_the_consumers_stream_waits_for_the_batchs_own(consumer):
    named = new_stream() if consumer == "new" else consumer
    rewards = stepped(stream=new_stream()).rewards()
    assert read(share(rewards, -1), named or LEGACY) == [0] * 4  # what a missing wait gives
    assert read(share(rewards, named), named or LEGACY) == [1] * 4


def test_a_batch_queues_on_the_legacy_stream():
    side = new_stream()
    capsule = share(stepped().rewards(), -1)
    assert read(capsule, side) == [0] * 4
    assert read(capsule, LEGACY) == [1] * 4
    assert read(share(stepped().rewards(), side), side) == [1] * 4


def test_hand_over_orders_an_array_that_is_already_shared():
    batch, side = make(), new_stream()
    capsule = share(batch.rewards(), side)
    batch.step()
    batch.hand_over(type("Stream", (), {"__cuda_stream__": lambda _: (0, side)})())
    assert read(capsule, side) == [1] * 4


def test_actions_written_in_place_come_before_the_step():
    gpu, cpu, ones = make(), make("cpu"), make()
    cpu.set_actions([1] * 4)
    ones.set_actions(cpu.actions())
    queue_copy(address(share(gpu.actions(), None)), address(share(ones.actions(), None)), 16, WITHIN_DEVICE, LEGACY)
    for batch in (gpu, cpu):
        batch.step()
    np.testing.assert_array_equal(gpu.observations(), cpu.observations())


def test_copies_go_only_to_the_host_and_only_when_allowed():
    rewards = stepped().rewards()
    assert (rewards.device, rewards.__dlpack_device__()) == ("cuda:0", (2, 0))
    assert np.from_dlpack(rewards, device="cpu").tolist() == [[1]] * 4
    assert not np.asarray(rewards).flags.writeable
    for keywords in ({"dl_device": (1, 0), "copy": False}, {"copy": True}, {"dl_device": (2, 1)}):
        with pytest.raises(BufferError):
            rewards.__dlpack__(**keywords)
    for stream in (0, -2):
        with pytest.raises(ValueError, match="stream"):
            rewards.__dlpack__(stream=stream)


def test_inputs_on_the_gpu_are_checked():
    batch = stepped()
    batch.set_actions(type("Foreign", (), {"__dlpack__": batch.state("total_steps").__dlpack__})())
    assert batch.actions().to_host().all()
    batch.step()
    with pytest.raises(ValueError, match="is 2, but"):
        batch.set_actions(batch.state("total_steps"))


def test_training_lends_its_trainer(tmp_path):
    small, sizes = {"device": "cuda", "num_envs": 4, "train": {"iterations": 2, "rollout_steps": 2}}, []
    shoal.train("cartpole", small, out=tmp_path, on_iteration=lambda _, t: sizes.append(t.policy().observation_size))
    assert sizes == [4, 4]


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("smax", {}),
        ("smax", {"gru_size": 16, "hidden": [16], "agent_id": True}),
        ("pendulum", {"network": [{"dense": 16}, "layer_norm"]}),
        ("overcooked", {"network": [{"conv": 8}]}),
        ("connect_four", {"network": [{"dense": 16}, {"dense": 16}]}),
    ],
)
def test_a_policy_on_the_gpu_acts_as_on_the_cpu(tmp_path, name, keys):
    small = {"num_envs": 6, "train": {"iterations": 3, "rollout_steps": 8}, "policies.agent": keys}
    shoal.train(name, {"device": "cpu", **small}, out=tmp_path)
    cpu, gpu = shoal.Policy.load(tmp_path), shoal.Policy.load(tmp_path, device="cuda", stream=new_stream())
    for envs in (5, 3, 9):
        batch = shoal.Batch(name, {"num_envs": envs, "device": "cuda"}, stream=new_stream())
        memories = [policy.new_memory(envs, batch.spec.agents) for policy in (cpu, gpu)]
        for _ in range(2):
            batch.sample_actions()
            batch.step()  # it is only queued, so the policy must wait for it
            results = []
            for policy, memory in ((gpu, memories[1]), (cpu, memories[0])):
                run = policy.probabilities if policy.action_space.choices else policy.act
                results.append(run(batch.observations(), masks=batch.action_masks(), memory=memory))
            assert results[0].device == "cuda:0"
            np.testing.assert_allclose(*results, atol=0.01)
            np.testing.assert_allclose(*memories, atol=0.02)


def test_a_policy_writes_into_a_batch_and_refuses_other_devices(tmp_path):
    shoal.train("cartpole", {"device": "cpu", "train.iterations": 3}, out=tmp_path)
    batch, policy = make(), shoal.Policy.load(tmp_path, device="cuda")
    expected = shoal.Policy.load(tmp_path).act(batch.observations())
    policy.act(batch.observations(), out=batch.actions())
    assert batch.actions().to_host().tolist() == expected.tolist() != [[[0]]] * 4
    for observations, out, cause in (
        (batch.observations().to_host(), None, "an array on cuda:0"),
        (batch.observations(), batch.rewards(), "writable"),
        (batch.observations(), batch.reset_mask(), "shape"),
    ):
        with pytest.raises(ValueError, match=cause):
            policy.act(observations, out=out)
