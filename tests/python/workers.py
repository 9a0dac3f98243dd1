"""workers.py (fork | spawn | late_gpus): uses shoal from worker processes, for test_processes.py."""

import multiprocessing
import os
import sys

import shoal
import shoal.gymnasium
import shoal.pettingzoo


def iterate(config):
    return shoal.Trainer(config).iterate()


def step_on(gpu):
    os.environ["CUDA_VISIBLE_DEVICES"] = str(gpu)
    batch = shoal.Batch("cartpole", {"num_envs": 2})
    batch.step()
    return batch.device, batch.rewards().to_host().tolist(), [gpu.uuid[:8] for gpu in shoal.devices().reported]


def in_a_worker(method, function, argument):
    with multiprocessing.get_context(method).Pool(1) as pool:
        return pool.apply_async(function, [argument]).get(timeout=120)


if __name__ == "__main__":
    config = shoal.Config("mpe_spread", {"device": "cpu", "threads": 2, "num_envs": 512})
    expected = iterate(config)
    if sys.argv[1] == "late_gpus":
        for gpu in (1, 0):
            assert in_a_worker("fork", step_on, gpu) == ("cuda:0", [[1], [1]], ["GPU-" + str(gpu) * 4])
    else:
        assert in_a_worker(sys.argv[1], iterate, config) == expected
