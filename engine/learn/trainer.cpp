#include <fmt/format.h>
#include <shoal/trainer.h>

#include <cmath>

#include "devices/open.h"
#include "learn/worker.h"

namespace shoal {
namespace {

void expect_finite(const Metrics& metrics) {
  for (const PolicyMetrics& policy : metrics.policies) {
    const auto& update = policy.update;
    if (!update || std::isfinite(update->policy_loss + update->value_loss + update->gradient_norm)) continue;
    throw std::runtime_error(
        fmt::format("the loss of the policy {} is not finite in iteration {}; lower its learning_rate "
                    "or the rewards, or look for NaN with `shoal check`",
                    policy.name, metrics.iteration));
  }
}

}  // namespace

struct Trainer::Impl {
  explicit Impl(const Config& config) : settings(config::read_settings(config)) {
    const learn::WeightsByName weights = learn::starting_weights(settings);
    device = devices::open_device(settings);
    worker.emplace(settings, weights, *device.backend, std::vector{kernels::IndexRange{0, settings.num_envs}});
  }

  config::Settings settings;
  devices::OpenDevice device;
  std::optional<learn::Worker> worker;
  std::int64_t iteration = 0;
};

Trainer::Trainer(const Config& config) : impl_(std::make_unique<Impl>(config)) {}
Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

Metrics Trainer::iterate() {
  Metrics metrics;
  metrics.policies = impl_->worker->iterate(impl_->iteration);
  metrics.iteration = ++impl_->iteration;
  metrics.env_steps = metrics.iteration * impl_->settings.env_steps_per_iteration();
  metrics.agent_steps = metrics.env_steps * impl_->settings.environment->spec.agents;
  expect_finite(metrics);
  return metrics;
}

std::int64_t Trainer::iteration() const { return impl_->iteration; }
std::int64_t Trainer::iterations() const { return impl_->settings.iterations; }

std::string Trainer::description() const {
  return fmt::format("{} x {} on {}{}", impl_->settings.num_envs, impl_->settings.environment->spec.name,
                     impl_->device.description, impl_->worker->describe_policies());
}

Policy Trainer::policy(const std::string& name) const {
  return Policy(learn::pick_weights(impl_->worker->download_weights(), name));
}

void Trainer::save(const std::filesystem::path& file) const {
  learn::save_weights(file, impl_->worker->download_weights());
}

}  // namespace shoal
