#include "capture/dialect.h"

#include "base/text.h"
#include "catalog/catalog.h"
#include "catalog/folder_rows.h"

namespace topdown::capture {

Dialect dialect_of(const Pmu& pmu) {
  static const Catalog catalog = Catalog::builtin();
  Dialect dialect;
  const MapRow* const model = catalog.match(pmu);
  if (model == nullptr) return dialect;
  for (const auto& [kind, name, value, note] : folder_rows(model->folder, "captures.csv")) {
    if (kind == "name") {
      dialect.names[to_lower(name)] = {value};
    } else {
      dialect.substitutes.push_back({to_lower(name), value, note, kind == "prefer"});
    }
  }
  return dialect;
}

}  // namespace topdown::capture
