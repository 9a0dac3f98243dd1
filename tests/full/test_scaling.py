"""Ten times the agents, at the same density, by the emulator's exact counts."""


def test_an_agent_step_of_tag_costs_about_the_same(counted, root):
    def cost(agents):
        """Each config has 8,000 agents over all its environments."""
        bench = ["bench", root / f"bench/configs/tag_{agents}.yaml", "--mode", "sim"]
        one, two = (counted(*bench, f"train.iterations={count}") for count in (1, 2))
        before, after = (sum(kernel["warp_instructions"] for kernel in run["kernels"]) for run in (one, two))
        return after - before, two["device_bytes_allocated"]

    (few_instructions, few_bytes), (many_instructions, many_bytes) = cost(200), cost(2000)
    assert 0 < many_instructions <= 1.5 * few_instructions
    assert many_bytes <= 1.01 * few_bytes
