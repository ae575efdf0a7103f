#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace topdown {

using FolderRow = std::array<std::string, 4>;

// The rows of the built-in CSV files called `name`, from the top of the catalog down to `folder`,
// without comments.
std::vector<FolderRow> folder_rows(std::string_view folder, std::string_view name);

}  // namespace topdown
