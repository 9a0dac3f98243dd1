#include "engine/config/yaml.h"

#include <fmt/format.h>
#include <shoal/error.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>

#include "engine/base/files.h"
#include "engine/base/scalars.h"
#include "engine/base/wording.h"

namespace shoal::engine {
namespace {

using Kind = Value::Kind;

constexpr std::size_t kMaxDepth = 32;
constexpr std::size_t kMaxKeys = 1000;  // in one section, where they are looked up one by one
constexpr std::size_t kMaxExpandedBytes = 256 << 20;

std::string place(const std::string& file, int line) {
  return file.empty() ? "" : fmt::format("{}:{}", file, line + 1);
}

/// Builds the tree from the parser's events, which unlike yaml-cpp's nodes show duplicate keys and the cost of aliases.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(std::string_view source, std::string file) : source_(source), file_(std::move(file)) {}

  Value take() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const std::string_view rest = source_from(mark);
    if (rest.starts_with('!') && !rest.starts_with("!!null"))
      refuse_tag(mark, std::string(rest.substr(0, rest.find_first_of(" \n"))));
    add(at(mark, {}), anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    const std::string origin = place(file_, mark.line);
    if (!is_standard(tag) || (tag == "!" && source_from(mark).starts_with('!'))) refuse_tag(mark, tag);
    if (text.find('\0') != std::string::npos) refuse_at(origin, "text cannot hold \\0");
    if (continues_a_number(mark, text))
      refuse_at(origin, fmt::format("a comma comes between digits, before {}; {}", quote(text), kNoCommas));
    const bool is_text = tag == "!" || tag.ends_with(":str");
    add(at(mark, is_text ? Value::quoted(text) : Value::plain(text)), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) refuse_at(place(file_, mark.line), "an alias stands inside the value that it names");
    charge(found->second, open_.size());
    add(found->second, YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    if (!is_standard(tag)) refuse_tag(mark, tag);
    open_.push_back({at(mark, Value::list({})), anchor});
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    if (!is_standard(tag)) refuse_tag(mark, tag);
    open_.push_back({at(mark, Value::map()), anchor});
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Collection {
    Value value;
    YAML::anchor_t anchor;
    std::optional<Value> key = {};                    // awaiting its value
    std::map<std::string, std::string> origins = {};  // by key
    std::vector<Value> merged = {};
  };

  static bool is_standard(const std::string& tag) {
    const auto is = [&](const char* type) { return tag == std::string("tag:yaml.org,2002:") + type; };
    return tag == "?" || tag == "!" || is("str") || is("int") || is("float") || is("bool") || is("seq") || is("map");
  }

  [[noreturn]] void refuse_tag(const YAML::Mark& mark, const std::string& tag) const {
    refuse_at(place(file_, mark.line),
              fmt::format("the tag {} means nothing here; remove it, or put the value in quotes", quote(tag)));
  }

  std::string_view source_from(const YAML::Mark& mark) const {
    return source_.substr(std::min<std::size_t>(mark.pos, source_.size()));
  }

  /// Within brackets a comma parts values, so {gamma: 0,9} has a key 9 and [1,024] two items, while [64,64] is meant.
  bool continues_a_number(const YAML::Mark& mark, const std::string& text) const {
    const auto start = static_cast<std::size_t>(mark.pos);
    if (open_.empty() || start < 2 || start >= source_.size()) return false;
    if (!is_digit(source_[start - 2]) || source_[start - 1] != ',' || !is_digit(source_[start])) return false;
    return open_.back().value.kind == Kind::kMap || (text.size() > 1 && text[0] == '0' && is_digit(text[1]));
  }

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
        if (done.origins.try_emplace(entry.key).second) done.value.items.push_back(std::move(entry));
      }
    }
    if (done.origins.size() > kMaxKeys)
      refuse_at(done.value.origin, fmt::format("a section may hold {} keys", kMaxKeys));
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
      if (const auto [first, is_new] = parent.origins.try_emplace(value.text, value.origin); !is_new) {
        refuse_at(value.origin, fmt::format("the key {} appears twice{}; keep one", quote(value.text),
                                            file_.empty() ? "" : ", first at " + first->second));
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

  std::string_view source_;
  std::string file_;
  Value root_;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, Value> anchors_;
  std::size_t bytes_ = 0;
};

/// What the parser would blame on some later symptom, pass over, or spend gigabytes on.
void screen_lines(const std::string& text, const std::string& file) {
  constexpr int kMostOpenBrackets = 1000;  // well over kMaxDepth, since those in comments and quotes count too
  int open_brackets = 0;
  std::istringstream lines(text);
  int number = 0;
  for (std::string line; std::getline(lines, line); ++number) {
    const auto refuse = [&](const std::string& message) { refuse_at(place(file, number), message); };
    const std::size_t content = std::min(line.find_first_not_of(" \t"), line.size());
    if (content < line.size() && line[content] != '#' && line.find('\t') < content)
      refuse("this line is indented with a tab; YAML needs spaces");
    if (line.substr(content).starts_with("\u00a0") || line.find(":\u00a0") < line.find_first_of("#'\""))
      refuse("this line has a no-break space, as pasted text may; type a plain one");
    if (line.starts_with("```")) refuse("this line is a Markdown fence; remove it");
    for (const char c : line) {
      if (c > 0 && c < ' ' && c != '\t') refuse(fmt::format("remove the control character {}", quote({&c, 1})));
      if (c == ']' || c == '}') open_brackets = std::max(open_brackets - 1, 0);
      if ((c == '[' || c == '{') && ++open_brackets > kMostOpenBrackets)
        refuse(fmt::format("nested more than {} deep", kMaxDepth));
    }
  }
}

std::string prepare(const std::string& bytes, const std::string& file) {
  std::string text;
  try {
    text = decode_text(bytes);
  } catch (const ConfigError& error) {
    refuse_at(file, error.what());
  }
  screen_lines(text, file);
  // The parser reads this number in the program's locale, and does nothing with it.
  if (const std::size_t version = ("\n" + text).find("\n%YAML 1."); version != std::string::npos) text[version] = '#';
  // It misses a quote that is never closed, if the text ends in white space.
  text.erase(text.find_last_not_of(" \t\n") + 1);
  return text;
}

/// Adds the usual cause to a complaint of the parser's.
std::string explain(const std::string& complaint) {
  namespace said = YAML::ErrorMsg;
  if (complaint == said::EOF_IN_SCALAR) return "a quote on or before this line is never closed";
  if (complaint == said::END_OF_MAP_FLOW) return "a { on or before this line is never closed, or a comma is missing";
  if (complaint == said::END_OF_SEQ_FLOW) return "a [ on or before this line is never closed, or a comma is missing";
  if (complaint == said::MAP_VALUE || complaint == said::END_OF_MAP)
    return complaint + "; check the indentation here and above, and that a space follows each key's colon";
  if (complaint.starts_with(said::INVALID_ESCAPE) || complaint == said::INVALID_HEX)
    return complaint + "; put text with a backslash in single quotes";
  return complaint;
}

void emit_text(YAML::Emitter& out, const std::string& text) {
  if (parse_real(text) || parse_integer(text) || parse_flag(text)) out << YAML::DoubleQuoted;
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

Value parse_yaml(const std::string& bytes, const std::string& file) {
  if (bytes.size() > kMaxYamlBytes) refuse_at(file, fmt::format("a config may hold {} MB", kMaxYamlBytes >> 20));
  const std::string text = prepare(bytes, file);
  try {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    TreeBuilder first(text, file);
    parser.HandleNextDocument(first);
    // The parser finds an empty document, over and over, at a token that it cannot place.
    for (int empty = 0; empty < 100; ++empty) {
      TreeBuilder next(text, file);
      if (!parser.HandleNextDocument(next)) return first.take();
      if (const Value extra = next.take(); extra.kind != Kind::kNull) {
        refuse_at(extra.origin, "a second document starts here; check the indentation, or remove the ---");
      }
    }
    refuse_at(file, "not valid YAML: look for a stray comma or bracket");
  } catch (const YAML::Exception& error) {
    refuse_at(place(file, std::max(error.mark.line, 0)), "not valid YAML: " + explain(error.msg));
  }
}

std::string emit_yaml(const Value& value) {
  YAML::Emitter out;
  emit(out, value);
  return std::string(out.c_str()) + "\n";
}

}  // namespace shoal::engine
