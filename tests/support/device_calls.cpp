#include "support/device_calls.h"

#include "engine/algorithms/ddpg/gradients.h"
#include "kernels/device/compiled.h"

namespace shoal::test {
namespace {

using namespace engine;
using kernels::CompiledDevice;

class Calls final : public DeviceCalls {
 public:
  explicit Calls(kernels::Backend backend) : device_(backend) {}

  void for_each(int count, const StoreTransitions& function) override { device_.for_each(count, function); }
  void for_each(int count, const ddpg::Explore& function) override { device_.for_each(count, function); }
  void for_each(int count, const ppo::RescaleValues& function) override { device_.for_each(count, function); }
  void for_each(int count, const kernels::Shuffle& function) override { device_.for_each(count, function); }
  void each_value(int count, const PolyakUpdate& function) override { device_.each_value(1, count, function); }
  void sum(int count, const ppo::EstimateAdvantages& function, ValueFit* sums) override {
    device_.sum(count, function, sums);
  }

  void select(int count, const std::uint8_t* flags, int* indices, int* found) override {
    const kernels::Selector selector = device_.selector(count);
    selector(flags, indices, found);
    device_.backend().queue.wait();
  }

  DdpgGradients ddpg(Model& model, int batch_size) override {
    const auto critics = std::make_shared<QCritics<CompiledDevice>>(device_.backend(), model, batch_size, nullptr);
    model.refresh();
    return {[=](const TransitionDraws& draws, Smoothing smoothing) { critics->draw(draws, smoothing); },
            [=](Smoothing smoothing, float* gradient) { ddpg::critics_gradient(*critics, smoothing, gradient); },
            [=](float* gradient) { ddpg::actor_gradient(*critics, gradient); }};
  }

 private:
  CompiledDevice device_;
};

}  // namespace

template <>
std::unique_ptr<DeviceCalls> make_device_calls<CompiledDevice>(kernels::Backend backend) {
  return std::make_unique<Calls>(backend);
}
SHOAL_OFFER(make_device_calls)

#ifndef __CUDACC__
std::unique_ptr<DeviceCalls> calls_on(kernels::Backend backend) {
  return SHOAL_DISPATCH(backend, make_device_calls)(backend);
}
#endif

}  // namespace shoal::test
