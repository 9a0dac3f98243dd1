#include "config/yaml.h"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <sstream>

#include "config/scalars.h"
#include "config/wording.h"

namespace shoal::config {
namespace {

using Kind = Value::Kind;

constexpr std::size_t kMaxDepth = 32;
constexpr std::size_t kMaxExpandedBytes = 256 << 20;

std::string place(const std::string& file, int line) {
  return file.empty() ? "" : fmt::format("{}:{}", file, line + 1);
}

/// Builds the tree from the parser's events, which unlike yaml-cpp's nodes show duplicate keys and the cost of aliases.
class TreeBuilder final : public YAML::EventHandler {
 public:
  explicit TreeBuilder(std::string file) : file_(std::move(file)) {}

  Value take() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add(at(mark, {}), anchor); }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    const bool is_text = tag == "!" || tag.ends_with(":str");
    add(at(mark, is_text ? Value::quoted(text) : Value::plain(text)), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) refuse_at(place(file_, mark.line), "an alias stands inside the value that it names");
    charge(found->second, open_.size());
    add(found->second, YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open_.push_back({at(mark, Value::list({})), anchor});
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open_.push_back({at(mark, Value::map()), anchor});
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Collection {
    Value value;
    YAML::anchor_t anchor;
    std::optional<Value> key = {};  // awaiting its value
    std::set<std::string> keys = {};
    std::vector<Value> merged = {};
  };

  Value at(const YAML::Mark& mark, Value value) {
    value.origin = place(file_, mark.line);
    charge(value, open_.size());
    return value;
  }

  void charge(const Value& value, std::size_t depth) {
    if (depth > kMaxDepth) refuse_at(value.origin, fmt::format("nested more than {} deep", kMaxDepth));
    bytes_ += sizeof value + value.text.size() + value.key.size() + value.origin.size();
    if (bytes_ > kMaxExpandedBytes) {
      refuse_at(file_, fmt::format("its values take over {} MB once aliases are expanded", kMaxExpandedBytes >> 20));
    }
    for (const Value& item : value.items) charge(item, depth + 1);
  }

  void close() {
    Collection done = std::move(open_.back());
    open_.pop_back();
    for (Value& source : done.merged) {
      if (source.kind != Kind::kMap) refuse_at(source.origin, "<< takes a section, or a list of sections");
      for (Value& entry : source.items) {
        if (done.keys.insert(entry.key).second) done.value.items.push_back(std::move(entry));
      }
    }
    add(std::move(done.value), done.anchor);
  }

  void add(Value value, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) charge(anchors_[anchor] = value, open_.size());
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (Collection& parent = open_.back(); parent.value.kind == Kind::kList) {
      parent.value.items.push_back(std::move(value));
    } else if (!parent.key) {
      if (!value.is_scalar()) refuse_at(value.origin, "a key must be a name, not " + value.describe());
      if (!parent.keys.insert(value.text).second) {
        refuse_at(value.origin, fmt::format("the key {} appears twice; keep one", quote(value.text)));
      }
      parent.key = std::move(value);
    } else {
      value.key = parent.key->text;
      value.origin = parent.key->origin;
      parent.key.reset();
      if (value.key != "<<") return parent.value.items.push_back(std::move(value));
      parent.merged = value.kind == Kind::kList ? std::move(value.items) : std::vector{std::move(value)};
    }
  }

  std::string file_;
  Value root_;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, Value> anchors_;
  std::size_t bytes_ = 0;
};

/// The parser's own complaints about these name some later symptom.
void refuse_tab_indents(const std::string& text, const std::string& file) {
  std::istringstream lines(text);
  int number = 0;
  for (std::string line; std::getline(lines, line); ++number) {
    const std::size_t content = line.find_first_not_of(" \t\r");
    if (content != std::string::npos && line[content] != '#' && line.find('\t') < content) {
      refuse_at(place(file, number), "this line is indented with a tab; YAML needs spaces");
    }
  }
}

void emit_text(YAML::Emitter& out, const std::string& text) {
  if (parse_real(text) || parse_flag(text)) out << YAML::DoubleQuoted;
  out << text;
}

void emit(YAML::Emitter& out, const Value& value) {
  switch (value.kind) {
    case Kind::kNull:
      out << YAML::Null;
      break;
    case Kind::kPlain:
      out << value.text;
      break;
    case Kind::kQuoted:
      emit_text(out, value.text);
      break;
    case Kind::kList:
      out << YAML::Flow << YAML::BeginSeq;
      for (const Value& item : value.items) emit(out, item);
      out << YAML::EndSeq;
      break;
    case Kind::kMap:
      out << YAML::BeginMap;
      for (const Value& item : value.items) {
        emit_text(out, item.key);
        emit(out, item);
      }
      out << YAML::EndMap;
  }
}

}  // namespace

Value parse_yaml(const std::string& text, const std::string& file) {
  if (text.size() > kMaxYamlBytes) refuse_at(file, fmt::format("a config may hold {} MB", kMaxYamlBytes >> 20));
  refuse_tab_indents(text, file);
  try {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    TreeBuilder first(file);
    parser.HandleNextDocument(first);
    // The parser finds an empty document, over and over, at a token that it cannot place.
    for (int empty = 0; empty < 100; ++empty) {
      TreeBuilder next(file);
      if (!parser.HandleNextDocument(next)) return first.take();
      if (const Value extra = next.take(); extra.kind != Kind::kNull) {
        refuse_at(extra.origin, "a second document starts here; check the indentation, or remove the ---");
      }
    }
    refuse_at(file, "not valid YAML: look for a stray comma or bracket");
  } catch (const YAML::Exception& error) {
    refuse_at(place(file, std::max(error.mark.line, 0)), "not valid YAML: " + error.msg);
  }
}

std::string emit_yaml(const Value& value) {
  YAML::Emitter out;
  emit(out, value);
  return std::string(out.c_str()) + "\n";
}

}  // namespace shoal::config
