#include "fuzzing.h"
#include "learn/weights_file.h"

void shoal::fuzz::read(const std::string& bytes) { learn::load_weights(as_file(bytes)); }
