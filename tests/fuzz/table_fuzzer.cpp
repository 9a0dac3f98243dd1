#include "fuzzing.h"
#include "sim/table_file.h"

void shoal::fuzz::read(const std::string& bytes) {
  const sim::NumberTable table = sim::read_table_file(as_file(bytes));
  if (std::ssize(table.values) != std::int64_t{table.rows} * table.columns) throw std::logic_error("a wrong shape");
}
