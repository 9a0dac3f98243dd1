#include "engine/base/table_file.h"
#include "fuzzing.h"

void shoal::fuzz::read(const std::string& bytes) {
  const engine::NumberTable table = engine::read_table_file(as_file(bytes));
  if (std::ssize(table.values) != std::int64_t{table.rows} * table.columns) throw std::logic_error("a wrong shape");
}
