// Lets tests that the host compiler builds run the learners' device code.
#pragma once

#include "engine/algorithms/ddpg/explore.h"
#include "engine/algorithms/off_policy.h"
#include "engine/algorithms/ppo/advantages.h"
#include "kernels/nn/network.h"
#include "kernels/nn/shuffle.h"

namespace shoal::test {

struct DdpgGradients {
  std::function<void(const engine::TransitionDraws&, engine::Smoothing)> draw;
  std::function<void(engine::Smoothing, float*)> of_critics;
  std::function<void(float*)> of_actor;
};

class DeviceCalls {
 public:
  virtual ~DeviceCalls() = default;

  virtual void for_each(int count, const engine::StoreTransitions& function) = 0;
  virtual void for_each(int count, const engine::ddpg::Explore& function) = 0;
  virtual void for_each(int count, const engine::ppo::RescaleValues& function) = 0;
  virtual void for_each(int count, const kernels::Shuffle& function) = 0;
  virtual void each_value(int count, const engine::PolyakUpdate& function) = 0;
  virtual void sum(int count, const engine::ppo::EstimateAdvantages& function, engine::ValueFit* sums) = 0;
  virtual void select(int count, const std::uint8_t* flags, int* indices, int* found) = 0;
  /// Refreshes the model's copies of its parameters too.
  virtual DdpgGradients ddpg(engine::Model& model, int batch_size) = 0;
};

template <class D>
std::unique_ptr<DeviceCalls> make_device_calls(kernels::Backend backend);

std::unique_ptr<DeviceCalls> calls_on(kernels::Backend backend);

}  // namespace shoal::test
