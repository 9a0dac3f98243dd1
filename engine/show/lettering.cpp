#include "show/lettering.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace shoal::show {
namespace {

// Each printable ASCII character, as strokes parted by spaces. A stroke joins points, each two digits: x from 0 to 4,
// and y from 0 to 8 with the baseline at 2.
// clang-format off
constexpr std::array<std::string_view, 95> kGlyphs{
    "", "2824 2222", "1816 3836", "1812 3832 0646 0444",                                                  // space ! " #
    "4717061535443303 2822", "0248 0707 4343", "4216172837360403122244", "2826",                          // $ % & '
    "38262432", "18262412", "2723 0644 0446", "2723 0545",                                                // ( ) * +
    "2211", "1535", "2222", "1238",                                                                       // , - . /
    "120307183847433212 1436", "172822 1232", "07183847460242", "07183847463525 354443321203",            // 0 1 2 3
    "32380444", "4808063645433202", "38180703123243443505", "084812",                                     // 4 5 6 7
    "15060718384746351504031232434435", "12324347381807061545", "2626 2323", "2626 2311",                 // 8 9 : ;
    "470543", "0646 0444", "074503", "07183847462524 2222",                                               // < = > ?
    "3212030718384744242646", "022842 1434", "02083847463505 3544433202", "4738180703123243",             // @ A B C
    "02082846442202", "48080242 0535", "480802 0535", "47381807031232434525",                             // D E F G
    "0208 4248 0545", "1838 2822 1232", "4843321203", "0208 4804 1542",                                   // H I J K
    "080242", "0208254842", "02084248", "120307183847433212",                                             // L M N O
    "02083847463505", "120307183847433212 2441", "02083847463505 2542", "473818070615354443321203",       // P Q R S
    "0848 2822", "080312324348", "082248", "0812253248",                                                  // T U V W
    "0248 0842", "082548 2522", "08480242", "38181232",                                                   // X Y Z [
    "1832", "18383212", "162836", "0141",                                                                 // backslash ] ^ _
    "1827", "16364542 441403123243", "0802 0516364543321203", "4536160503123243",                         // ` a b c
    "4842 4536160503123243", "044445361605031242", "48382722 1646", "46413010 4536160503123243",          // d e f g
    "0802 0516364542", "162622 1232 2828", "2636312010 3838", "0802 3603 1442",                           // h i j k
    "1828233242", "0206 05162522 25364542", "0206 0516364542", "120305163645433212",                      // l m n o
    "0600 0516364543321203", "4640 4536160503123243", "1216 14263645", "4616051434433202",                // p q r s
    "18132232 0636", "0603123243 4642", "062246", "0612253246",                                           // t u v w
    "0246 0642", "0622 461000", "06460242", "38272615242332",                                             // x y z {
    "2821", "18272635242312", "05163445",                                                                 // | } ~
};
// clang-format on

constexpr Vec2 kGlyphCentre{2, 4.8f};
constexpr Vec2 kGridStep{0.1f, -0.118f};  // in heights of the text
constexpr float kPenWidth = 0.095f;

}  // namespace

Drawing strokes_of(const Shape& text) {
  std::string characters = text.text;
  std::erase_if(characters, [](char byte) { return (byte & 0xc0) == 0x80; });  // the later bytes of UTF-8's characters
  const float advance = kCharacterWidth * text.size;
  Vec2 centre = text.points.front() - Vec2{advance * (characters.size() - 1.f) / 2, 0};
  Drawing strokes;
  for (const char character : characters) {
    const std::string_view glyph = kGlyphs[(character >= ' ' && character <= '~' ? character : '?') - ' '];
    const auto point = [&](std::size_t at) {
      const Vec2 offset = Vec2{to_float(glyph[at] - '0'), to_float(glyph[at + 1] - '0')} - kGlyphCentre;
      return centre + Vec2{offset.x * kGridStep.x, offset.y * kGridStep.y} * text.size;
    };
    for (std::size_t at = 0; at + 2 < glyph.size(); at += glyph[at + 2] == ' ' ? 3 : 2) {
      if (glyph[at + 2] == ' ') continue;
      strokes.push_back(Shape::line(point(at), point(at + 2), kPenWidth * text.size, text.colour));
    }
    centre.x += advance;
  }
  return strokes;
}

}  // namespace shoal::show
