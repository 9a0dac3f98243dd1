#include "kernels/nn/sequential.h"

#include "kernels/device/compiled.h"
#include "kernels/nn/layers/pointwise.h"
#include "kernels/nn/layers/registry.h"

namespace shoal::kernels {

template <class D>
std::unique_ptr<Layer<D>> make_layer(const D& device, const LayerShape& shape, Capacity capacity) {
  std::unique_ptr<Layer<D>> layer;
  constexpr bool kIsFloat = std::is_same_v<typename D::Value, float>;
  for_each_layer_class<D>([&]<class L>(std::type_identity<L>) {
    if constexpr (kIsFloat || kTakesBf16<L>) {
      if (L::kind().name == shape.spec.kind) layer = std::make_unique<L>(device, shape, capacity);
    }
  });
  if constexpr (kIsFloat) {
    if (shape.spec.kind == kActivationNames[static_cast<int>(shape.activation)])
      layer = std::make_unique<Pointwise<D>>(device, shape, capacity);
  }
  if (!layer) throw std::logic_error("this device cannot run the layer " + shape.spec.kind);
  return layer;
}

template std::unique_ptr<Layer<CompiledDevice>> make_layer(const CompiledDevice&, const LayerShape&, Capacity);

#ifdef __CUDACC__
using RoundedDevice = CudaDevice<cuda::Bf16>;
template std::unique_ptr<Layer<RoundedDevice>> make_layer(const RoundedDevice&, const LayerShape&, Capacity);
#else
const std::vector<LayerKind>& layer_kinds() {
  static const std::vector<LayerKind> kinds = [] {
    std::vector<LayerKind> all;
    for_each_layer_class<CpuDevice>([&]<class L>(std::type_identity<L>) {
      all.push_back(L::kind());
      all.back().takes_bf16 = kTakesBf16<L>;
    });
    return all;
  }();
  return kinds;
}
#endif

}  // namespace shoal::kernels
