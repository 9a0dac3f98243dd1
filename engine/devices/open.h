#pragma once

#include "backend.h"
#include "config/settings.h"

namespace shoal::devices {

struct OpenDevice {
  std::unique_ptr<kernels::Backend> backend;
  std::string description;  // which it is, and why
};

OpenDevice open_device(const config::Settings& settings);

}  // namespace shoal::devices
