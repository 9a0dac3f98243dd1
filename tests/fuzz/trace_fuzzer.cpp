#include <shoal/check.h>

#include "fuzzing.h"

void shoal::fuzz::read(const std::string& bytes) {
  check_trace(as_file(bytes), Config().set("device", "cpu").set("threads", 1));
}
