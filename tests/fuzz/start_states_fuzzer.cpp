#include "fuzzing.h"

void shoal::fuzz::read(const std::string& bytes) {
  Config::parse("env: {name: mpe_adversary, N: 1}").set("env.start_states", as_file(bytes).string()).environment();
}
