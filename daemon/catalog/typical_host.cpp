#include "catalog/typical_host.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/tokenizer.hpp>

#include "base/error.h"
#include "base/text.h"
#include "catalog/builtin_files.h"
#include "catalog/catalog.h"

namespace topdown {
namespace {

// The files of a PMU's folder in sysfs, by their path in it.
using Files = std::map<std::string, std::string>;

// A row is: file, contents, and if wanted "smt" or the microarchitectures that it is for. Without
// contents, it takes away the files whose paths start that way.
void apply_rows(std::string_view text, const MapRow& model, bool smt, Files& files) {
  for (const auto line : split(text, '\n')) {
    if (line.starts_with('#')) continue;
    const std::string row(line);
    const boost::tokenizer<boost::escaped_list_separator<char>> tokens(row);
    std::vector<std::string> columns(tokens.begin(), tokens.end());
    columns.resize(3);
    const auto only = split(columns[2], ' ');
    if (!only.empty() && std::none_of(only.begin(), only.end(), [&](std::string_view name) {
          return name == model.microarchitecture || (smt && name == "smt");
        })) {
      continue;
    }
    if (columns[1].empty()) {
      std::erase_if(files, [&](const auto& file) { return file.first.starts_with(columns[0]); });
    } else {
      files[columns[0]] = columns[1];
    }
  }
}

Files files_of(const MapRow& model, bool smt) {
  Files files;
  std::string folder;
  for (const auto part : split(model.folder, '/')) {
    folder.append(part).append("/");
    for (const auto& file : builtin_files()) {
      if (file.path == folder + "sysfs.csv") apply_rows(file.text, model, smt, files);
    }
  }
  return files;
}

Pmu pmu_of(const MapRow& model, bool smt) {
  const Files files = files_of(model, smt);
  const auto number = [&](const std::string& path, std::uint64_t otherwise) {
    return files.contains(path) ? parse_unsigned(files.at(path)).value_or(otherwise) : otherwise;
  };
  Pmu pmu{.name = model.pmu.empty() ? files.at("name") : model.pmu,
          .type = static_cast<std::uint32_t>(number("type", 0)),
          .slots = number("caps/slots", 0)};
  for (const auto& [path, contents] : files) {
    const std::string name = path.substr(path.find('/') + 1);
    if (path.starts_with("format/")) pmu.formats[name] = contents;
    if (path.starts_with("events/") && !path.ends_with(".scale")) {
      pmu.aliases[name] = {contents, static_cast<double>(number(path + ".scale", 1))};
    }
  }
  return pmu;
}

bool is_identity(const std::string& cpuid) {
  if (architecture_of(cpuid) == "arm64") return parse_unsigned(cpuid).has_value();
  const auto parts = split(cpuid, '-');
  return (parts.size() == 3 || parts.size() == 4) && parse_unsigned(parts[1]) &&
         std::all_of(parts.begin() + 2, parts.end(), [](std::string_view part) {
           return parse_unsigned("0x" + std::string(part)).has_value();
         });
}

// The first row that matches or, on a hybrid, the first for each PMU.
std::vector<MapRow> models_of(const std::string& cpuid) {
  const Catalog catalog = Catalog::builtin();
  std::vector<MapRow> models;
  for (const MapRow& row : catalog.rows()) {
    const Pmu pmu{.name = row.pmu, .cpuid = cpuid};
    if (catalog.match(pmu) == &row && (models.empty() || !row.pmu.empty())) models.push_back(row);
  }
  return models;
}

}  // namespace

Host typical_host(const std::string& cpuid, bool smt) {
  const auto models = is_identity(cpuid) ? models_of(cpuid) : std::vector<MapRow>();
  if (models.empty()) {
    throw Error(
        fmt::format("'{}' is not the identity of a known CPU; write it like GenuineIntel-6-8F-8, "
                    "AuthenticAMD-25-11-1 or 0x410fd490",
                    printable(cpuid)));
  }
  Host host{.cpuid = cpuid, .dies = 1, .packages = 1, .smt = smt, .virtualized = false};
  for (const MapRow& model : models) {
    Pmu pmu = pmu_of(model, smt);
    pmu.cpuid = cpuid;
    // The kernel numbers further PMUs at boot, after the fixed types.
    constexpr std::uint32_t kFirstDynamicType = 6;
    if (host.cores > 0) pmu.type = kFirstDynamicType + host.cores;
    for (int thread = 0; thread < (smt ? 2 : 1); ++thread) {
      pmu.cpus.push_back(host.present_cpus);
      host.online.push_back(host.present_cpus++);
    }
    ++host.cores;
    host.pmus.push_back(std::move(pmu));
  }
  host.possible_cpus = host.present_cpus;
  return host;
}

}  // namespace topdown
