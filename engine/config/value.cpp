#include "engine/config/value.h"

#include <fmt/format.h>
#include <shoal/error.h>

#include <algorithm>

#include "engine/base/scalars.h"
#include "engine/base/wording.h"

namespace shoal::engine {
namespace {

/// The section of a list that has that number, from 1, or that `name`. Null for any other value.
Value* listed_section(Value& list, const std::string& name) {
  for (int number = 1; Value & item : list.items) {
    const Value* own = item.find("name");
    const bool is_meant = parse_count(name) == number++ || (own != nullptr && own->text == name);
    if (list.kind == Value::Kind::kList && item.kind == Value::Kind::kMap && is_meant) return &item;
  }
  return nullptr;
}

}  // namespace

const Value* Value::find(std::string_view name) const {
  if (kind != Kind::kMap) return nullptr;
  const auto found = std::find_if(items.begin(), items.end(), [&](const Value& item) { return item.key == name; });
  return found != items.end() ? &*found : nullptr;
}

const Value* Value::find_at(std::string_view path) const {
  const std::size_t dot = path.find('.');
  const Value* child = find(path.substr(0, dot));
  return child == nullptr || dot == std::string_view::npos ? child : child->find_at(path.substr(dot + 1));
}

Value& Value::put(const std::string& name, Value value) {
  kind = Kind::kMap;
  value.key = name;
  const Value* old = find(name);
  if (old == nullptr) return items.emplace_back(std::move(value));
  if (!value.declaration) value.declaration = old->declaration;
  return items[old - items.data()] = std::move(value);
}

void Value::put_at(const std::string& path, Value value) {
  constexpr int kMostDots = 8;
  if (("." + path + ".").find("..") != std::string::npos || std::count(path.begin(), path.end(), '.') > kMostDots) {
    refuse_at("", fmt::format("{} is not a key; write one such as train.rollout_steps", quote(path)));
  }
  Value* parent = this;
  std::size_t start = 0;
  for (std::size_t dot = path.find('.'); dot != std::string::npos; start = dot + 1, dot = path.find('.', start)) {
    const std::string name = path.substr(start, dot - start);
    const Value* child = parent->find(name);
    parent = child != nullptr ? &parent->items[child - parent->items.data()] : &parent->put(name, map());
    const std::size_t next = path.find('.', dot + 1);
    if (Value* item =
            next != std::string::npos ? listed_section(*parent, path.substr(dot + 1, next - dot - 1)) : nullptr) {
      // The keys there may be dotted or nested, and the last one counts.
      std::erase_if(item->items, [&](const Value& old) { return old.key == path.substr(next + 1); });
      item->put(path.substr(next + 1), std::move(value));
      return;
    }
    if (next != std::string::npos && !parent->items.empty() && parent->kind == Kind::kList &&
        parent->items[0].kind == Kind::kMap) {
      refuse_at(
          "", fmt::format("cannot set {}: no entry of {} is {}; use an entry's `name`, or a number from 1 to {}", path,
                          path.substr(0, dot), quote(path.substr(dot + 1, next - dot - 1)), parent->items.size()));
    }
    if (parent->kind != Kind::kMap && parent->kind != Kind::kNull) {
      refuse_at("",
                fmt::format("cannot set {}: {} is {}, not a section", path, path.substr(0, dot), parent->describe()));
    }
  }
  parent->put(path.substr(start), std::move(value));
}

std::filesystem::path Value::path() const {
  return std::filesystem::absolute(std::filesystem::path(origin.substr(0, origin.rfind(':'))).parent_path() / text);
}

std::string Value::describe() const {
  if (kind == Kind::kNull) return "empty";
  if (is_scalar()) return (kind == Kind::kQuoted ? "the quoted text " : "") + quote(text);
  return kind == Kind::kList ? fmt::format("a list of {}", items.size()) : "a section";
}

void refuse_at(const std::string& origin, const std::string& message) {
  throw ConfigError(origin.empty() ? message : origin + ": " + message);
}

}  // namespace shoal::engine
