// The API's plain structs, as the dataclasses of shoal/_records.py.
#pragma once

#include <shoal/shoal.h>

#include "bindings.h"

namespace shoal::python {

nb::object record(const ActionSpace& space);
nb::object record(const EnvSpec& spec);
nb::object record(const Evaluation& evaluation);
nb::object record(const Metrics& metrics);
nb::object record(const Placement& placement);
nb::object record(const ReplaySummary& replay);
nb::object record(const Run& run);

}  // namespace shoal::python
