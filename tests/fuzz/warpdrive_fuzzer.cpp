#include "fuzzing.h"

void shoal::fuzz::read(const std::string& bytes) { resolve(Config::parse(bytes)); }
