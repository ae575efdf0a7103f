#include "catalog/library.h"

#include <algorithm>

#include "base/text.h"
#include "catalog/definitions.h"
#include "catalog/model_check.h"

namespace topdown {
namespace {

// Reads the folders from the top of the catalogs down to a model's, so that the lower ones win.
class ModelLoader {
 public:
  ModelLoader(std::vector<const Catalog*> catalogs, bool is_perfs, std::string pmu)
      : catalogs_(std::move(catalogs)), is_perfs_(is_perfs), pmu_(std::move(pmu)) {}

  Model load(const std::string& folder) {
    add_folder("");
    std::filesystem::path above;
    for (const auto part : split(folder, '/')) {
      const bool is_architecture = above.empty();
      above /= part;
      is_architecture ? add_standard(above) : add_folder(above);
    }
    check_model(model_);
    return std::move(model_);
  }

 private:
  std::vector<std::vector<Entry>> read_folder(const std::string& folder) const {
    std::vector<std::vector<Entry>> files;
    for (const Catalog* catalog : catalogs_) {
      for (const auto& path : catalog->files_in(folder)) {
        const auto& entries = files.emplace_back(catalog->entries(path));
        if (!is_perfs_) std::for_each(entries.begin(), entries.end(), check_fields);
      }
    }
    return files;
  }

  // An architecture's own files are a dictionary for ArchStdEvent. A core need not have their
  // events, so until a model names one, only sysfs can give its encoding.
  void add_standard(const std::string& folder) {
    for (const auto& entries : read_folder(folder)) {
      for (const Entry& entry : entries) {
        if (entry.has("RecipeName")) throw entry.error("a recipe belongs in a model's folder");
        const bool is_event = entry.has("EventName");
        const std::string name = to_lower(trim(entry.get(is_event ? "EventName" : "MetricName")));
        standard_.insert_or_assign(name, entry);
        if (!is_event) continue;
        add_entries(model_, {entry}, pmu_);
        model_.events[name].terms.clear();
      }
    }
  }

  void add_folder(const std::string& folder) {
    for (auto& entries : read_folder(folder)) {
      for (Entry& entry : entries) {
        if (entry.has("ArchStdEvent")) inherit(entry);
      }
      add_entries(model_, entries, pmu_);
    }
  }

  void inherit(Entry& entry) const {
    const std::string name(entry.get("ArchStdEvent"));
    const auto found = standard_.find(to_lower(name));
    if (found == standard_.end()) {
      std::vector<std::string> known;
      for (const auto& standard : standard_) known.push_back(standard.first);
      throw entry.error("unknown ArchStdEvent " + printable(name) + did_you_mean(name, known));
    }
    // As in perf, local fields win, but the encoding is always the standard one.
    entry.fields.erase("EventCode");
    entry.fields.insert(found->second.fields.begin(), found->second.fields.end());
  }

  std::vector<const Catalog*> catalogs_;
  bool is_perfs_;
  std::string pmu_;
  std::map<std::string, Entry> standard_;
  Model model_;
};

void add_names(const Catalog& catalog, const std::string& word, Vocabulary& names) {
  for (const auto& path : catalog.all_files()) {
    if (to_lower(catalog.read(path)).find(word) == std::string::npos) continue;
    const auto entries = catalog.entries(path);
    if (!entries.empty() && entries.front().has("RecipeName")) continue;
    for (const Entry& entry : entries) {
      for (auto& name : entry.list("EventName")) names.events.insert(std::move(name));
      for (auto& name : entry.list("MetricName")) names.metrics.insert(std::move(name));
      for (auto& name : entry.list("MetricGroup")) names.groups.insert(std::move(name));
      for (auto& name : entry.list("GroupName")) names.groups.insert(std::move(name));
    }
  }
}

bool is_perfs(const MapRow& row) {
  return row.microarchitecture.empty();
}

}  // namespace

Library::Library(const std::optional<std::filesystem::path>& further)
    : builtin_(Catalog::builtin()) {
  if (further) further_ = Catalog::open(*further);
}

Model Library::load(const MapRow& row, bool is_further, const std::string& pmu) const {
  std::vector<const Catalog*> catalogs;
  if (!is_perfs(row)) catalogs.push_back(&builtin_);
  if (is_further) catalogs.push_back(&*further_);
  if (std::none_of(catalogs.begin(), catalogs.end(),
                   [&](const Catalog* catalog) { return catalog->has_folder(row.folder); })) {
    throw Error(row.origin + ": there are no files in " + printable(row.folder));
  }
  Model model = ModelLoader(catalogs, is_perfs(row), pmu).load(row.folder);
  if (!is_perfs(row)) {
    model.microarchitecture = row.microarchitecture;
  } else if (!model.recipes.empty()) {
    throw Error(row.origin + ": a CPU with recipes needs its microarchitecture in column 5");
  }
  return model;
}

Model Library::own_model(const Pmu& pmu) const {
  const MapRow* row = further_ ? further_->match(pmu) : nullptr;
  if (row != nullptr && !is_perfs(*row)) return load(*row, true, pmu.name);
  row = builtin_.match(pmu);
  return row != nullptr ? load(*row, false, pmu.name) : common_model();
}

Model Library::perf_model(const Pmu& pmu) const {
  const MapRow* row = further_ ? further_->match(pmu) : nullptr;
  return row != nullptr && is_perfs(*row) ? load(*row, true, pmu.name) : Model();
}

Model Library::common_model() const {
  return ModelLoader({&builtin_}, false, "").load("");
}

Vocabulary Library::vocabulary(const std::string& word) const {
  Vocabulary names;
  add_names(builtin_, word, names);
  const bool found =
      names.events.contains(word) || names.metrics.contains(word) || names.groups.contains(word);
  if (further_ && !found) add_names(*further_, word, names);
  return names;
}

void Library::check_further() const {
  if (!further_) return;
  for (const MapRow& row : further_->rows()) {
    // A hybrid's folder holds one model for each PMU that its entries name.
    std::set<std::string> pmus = {row.pmu};
    for (const auto& path : further_->files_in(row.folder)) {
      if (further_->read(path).find("\"cpu_") == std::string::npos) continue;
      for (const Entry& entry : further_->entries(path)) {
        if (entry.get("Unit").starts_with("cpu_")) pmus.emplace(entry.get("Unit"));
      }
    }
    for (const auto& pmu : pmus) load(row, true, pmu);
  }
}

}  // namespace topdown
