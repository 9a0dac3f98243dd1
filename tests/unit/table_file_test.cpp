// Tables as spreadsheets save them, where a cell must never be lost in silence.
#include "engine/base/table_file.h"

#include <fmt/format.h>

#include "engine/base/files.h"
#include "support/fixtures.h"

namespace shoal::test {
namespace {

engine::NumberTable read_table(const std::string& bytes) {
  const TemporaryFolder folder;
  engine::replace_file(folder / "table", bytes);
  return engine::read_table_file(folder / "table");
}

void expect_two_rows_of_three(const std::string& text) {
  const engine::NumberTable table = read_table(text);
  EXPECT_EQ(table.rows, 2) << text;
  EXPECT_EQ(table.columns, 3) << text;
  EXPECT_THAT(table.values, testing::ElementsAre(1, 2.5, 3, -4, 5, 60)) << text;
}

void expect_refusal(const std::string& text, const auto&... parts) {
  EXPECT_THAT([&] { read_table(text); }, refuses(parts...)) << text;
}

TEST(Spreadsheet, MayQuoteItsNumbers) {
  expect_two_rows_of_three("\"1\",\"2.5\",\"3\"\r\n\"-4\", \"5\" ,60\r\n");
  expect_two_rows_of_three("\"1\";\"2.5\";\"3\"\n\"-4\";\"5\";\" 60 \"");
  expect_two_rows_of_three("\"1\"\t\"2.5\"\t\"3\"\n\"-4\" \"5\" \"60\"\n");
}

TEST(Spreadsheet, MayHaveEmptyRowsAndMargins) {
  expect_two_rows_of_three("1,2.5,3,\n-4,5,60,,\n");
  expect_two_rows_of_three(",,\n1,2.5,3\n\"\",\"\",\"\"\n\n-4,5,60\n,,\n");
  expect_two_rows_of_three(";;;;\n;1;2.5;3;\n;-4;5;60;\n");
  expect_two_rows_of_three("\t\t\t\n\t1\t2.5\t3\t\n\t-4 \t 5\t60\n");
  expect_two_rows_of_three("1 2.5 3\n\t-4  5 60\t\n");
}

TEST(Spreadsheet, KeepsItsComments) {
  for (const std::string comment : {"#", "# N/A", "#x,y,z", "#X,Y,Z", "#7,8,9", "#TODO", "#Why?", "### Table 1",
                                    "#2024/1", "#!/bin/cat", "\"# x, y\",,"}) {
    expect_two_rows_of_three(fmt::format("{0}\n1,2.5,3\n-4,5,60,{0}", comment));
  }
  expect_two_rows_of_three("#P/E,rate,I/O\n1,2.5,3\n-4,5,60");
  expect_two_rows_of_three("########\n1,2.5,3\n####,,\n-4,5,60");
  expect_two_rows_of_three("1\t2.5\t3\t\t# #N/A was here\n-4\t5\t\"60\"#sixty");
}

TEST(Spreadsheet, IsRefusedAtItsFirstEmptyCell) {
  expect_refusal("\t5\t7\n5\t\t9\n7\t9\t\n", "line 1, column 1 is empty");
  expect_refusal("\t5\n7\t\n", "line 1, column 1 is empty");
  expect_refusal("5\t \t9\n", "line 1, column 2 is empty");
  expect_refusal("1,,3\n4,,6\n", "line 1, column 2 is empty");
  expect_refusal("# x;y\n1;\n3;4\n", "line 2, column 2 is empty");
  expect_refusal("1,2\n,4\n", "line 2, column 1 is empty");
  expect_refusal("1\t2\n3\t\n", "line 2, column 2 is empty");
  expect_refusal("1 2 3\n4 \"\" 6\n", "line 2, column 2 is empty");
}

TEST(Spreadsheet, IsRefusedAtAnErrorValue) {
  for (const std::string value : {"#N/A", "#n/a", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!",
                                  "#ERROR!", "#NV", "#WERT!", "#¡VALOR!", "#Н/Д", "#####", "1.#INF", "-1.#IND"}) {
    expect_refusal("1,2\n" + value + ",4\n", "line 2, column 1 holds '" + value + "'", "error value");
    expect_refusal("\"" + value + "\";2\n3;4\n", "line 1, column 1 holds '" + value + "'");
    expect_refusal(fmt::format("1\t{0}\n3\t{0}", value), "line 1, column 2 holds '" + value + "'");
  }
  for (const std::string row : {"#Error,3", "#Num!,3", "#NAME,3", "###,###"})
    expect_refusal("1,2\n" + row + "\n4,5", "line 2, column 1 holds");
  expect_refusal("1\n###\n3\n", "line 2, column 1 holds");
  expect_refusal("1\n\"\"\n3\n", "line 2, column 1 is empty");
  expect_refusal("1 000\t2 000\n", "may group digits");
  expect_refusal("1 2\n#N/A 4\n", "line 2, column 1 holds '#N/A'");
  expect_refusal("1\n#N/A\n3\n", "line 2, column 1 holds '#N/A'");
}

TEST(Spreadsheet, GetsAdviceThatFitsTheCell) {
  expect_refusal("\"1,5\",2\n", "column 1 holds '1,5'", "decimal point");
  expect_refusal("x,y\n1,2\n", "column 1 holds 'x'", "heading");
  expect_refusal("\"1 000\"\t2\n", "column 1 holds '1 000'");
  for (const std::string cell : {"\"1\"\"2\"", "\"1\"2", "5\"", "\"5"})
    expect_refusal("0," + cell, "column 2", "quotes");
}

}  // namespace
}  // namespace shoal::test
