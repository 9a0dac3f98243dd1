// A YAML file, then any overrides, each as !KEY=VALUE on a line of its own.
#include "fuzzing.h"

void shoal::fuzz::read(const std::string& bytes) {
  std::size_t end = bytes.find("\n!");
  Config config = Config::parse(bytes.substr(0, end));
  while (end != std::string::npos) {
    const std::size_t start = end + 2;
    end = bytes.find("\n!", start);
    const std::string assignment = bytes.substr(start, end - start);
    const std::size_t equals = assignment.find('=');
    config.set(assignment.substr(0, equals), assignment.substr(equals + 1));
  }
  resolve(config);
}
