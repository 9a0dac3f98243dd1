// print_starts CONFIG NAME: one part of every environment's first state, for comparing with other implementations.
#include <shoal/shoal.h>

#include <algorithm>
#include <iostream>

int main(int count, char** words) try {
  if (count != 3) throw std::invalid_argument("give a config, and the name of some state");
  const shoal::Batch batch(shoal::Config::parse(words[1]));
  const auto print = [](const auto& values) {
    for (const auto value : values) std::cout << value << '\n';
  };
  const auto state = std::ranges::find(batch.spec().state, std::string(words[2]), &shoal::StateSpec::name);
  if (state != batch.spec().state.end() && state->is_integer) {
    print(batch.state<int>(words[2]).to_host());
  } else {
    print(batch.state<float>(words[2]).to_host());
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
