#include "engine/algorithms/weights_file.h"
#include "fuzzing.h"

void shoal::fuzz::read(const std::string& bytes) { engine::load_weights(as_file(bytes)); }
