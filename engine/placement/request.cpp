#include "engine/placement/request.h"

#include <fmt/format.h>
#include <shoal/error.h>

#include <algorithm>
#include <map>

#include "engine/base/scalars.h"
#include "engine/base/variables.h"
#include "engine/base/wording.h"

namespace shoal::engine {
namespace {

[[noreturn]] void refuse(const std::string& text, const std::string& reason) {
  throw ConfigError(fmt::format("cannot be {}{}; use auto, cpu, cuda or cuda:N[,M...]", quote(text), reason));
}

void refuse_other_vendor(const std::string& text, const std::string& name) {
  static const std::map<std::string, std::string> vendors{
      {"rocm", "AMD"},  {"hip", "AMD"},    {"xpu", "Intel"},  {"oneapi", "Intel"}, {"hpu", "Intel"},
      {"mps", "Apple"}, {"tpu", "Google"}, {"npu", "Huawei"}, {"maca", "MetaX"},   {"neuron_cores", "Amazon"}};
  const auto found = vendors.find(name);
  if (found != vendors.end())
    refuse(text, fmt::format(", which is {}'s: shoal runs on NVIDIA GPUs and on CPUs", found->second));
}

}  // namespace

Request parse_request(const std::string& text) {
  std::string word = lower_case(text);
  std::erase(word, ' ');
  if (word == "auto") return {Request::Kind::kAuto};
  if (word == "cpu") return {Request::Kind::kCpu};
  const std::string name = word.substr(0, word.find(':'));
  refuse_other_vendor(text, name);
  if (name != "cuda" && name != "gpu") refuse(text, "");

  Request request{Request::Kind::kCuda};
  if (name == word) return request;
  for (const std::string& entry : split_list(word.substr(name.size() + 1))) {
    const std::optional<int> ordinal = parse_count(entry);
    if (!ordinal) refuse(text, "");
    if (std::ranges::count(request.ordinals, *ordinal) > 0) refuse(text, ", which lists a GPU twice");
    request.ordinals.push_back(*ordinal);
  }
  return request;
}

}  // namespace shoal::engine
