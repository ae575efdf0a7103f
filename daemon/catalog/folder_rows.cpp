#include "catalog/folder_rows.h"

#include <boost/tokenizer.hpp>

#include "base/text.h"
#include "catalog/builtin_files.h"

namespace topdown {
namespace {

void add_rows(std::string_view text, std::vector<FolderRow>& rows) {
  // No escape character, since expressions have their own.
  const boost::escaped_list_separator<char> csv("", ",", "\"");
  for (const auto line : split(text, '\n')) {
    if (line.starts_with('#')) continue;
    FolderRow& row = rows.emplace_back();
    const std::string copy(line);
    std::size_t column = 0;
    for (const auto& value : boost::tokenizer(copy, csv)) row.at(column++) = value;
  }
}

}  // namespace

std::vector<FolderRow> folder_rows(std::string_view folder, std::string_view name) {
  std::vector<FolderRow> rows;
  std::string above;
  for (const auto part : split(folder, '/')) {
    above.append(part).append("/");
    const std::string path = above + std::string(name);
    for (const auto& file : builtin_files()) {
      if (file.path == path) add_rows(file.text, rows);
    }
  }
  return rows;
}

}  // namespace topdown
