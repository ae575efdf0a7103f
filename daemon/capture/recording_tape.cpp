// Reads what serve/recording.cpp writes. Every format that was ever released must stay readable.

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "capture/parts.h"
#include "capture/player.h"
#include "capture/tape.h"
#include "pmu/cpu_list.h"

namespace topdown::capture {
namespace {

using Json = nlohmann::json;

constexpr int kNewestFormat = 1;
constexpr std::size_t kMostPmus = 16;

// The texts were printable when they were written, and making them so again would change them.
std::string text_of(const Json& json) {
  std::string text = json.get<std::string>();
  std::string plain = text;
  std::erase(plain, '\\');
  return printable(plain) == plain ? text : printable(text);
}

double amount_of(const Json& json) {
  const auto value = json.get<double>();
  if (!(value >= 0 && value <= 0x1p64)) throw Error(json.dump() + " is not a count or a time");
  return value;
}

std::optional<double> amount_at(const Json& json, const char* key) {
  const auto found = json.find(key);
  return found == json.end() ? std::nullopt : std::optional(amount_of(*found));
}

template <typename Enum>
Enum choice_of(const Json& json) {
  if (const auto value = from_name<Enum>(json.get<std::string>())) return *value;
  throw Error("unknown value " + text_of(json));
}

Pmu pmu_of(const Json& json) {
  Pmu pmu{.name = text_of(json.at("pmu")),
          .cpus = parse_cpu_list(json.at("cpus").get<std::string>()),
          .cpuid = text_of(json.at("cpuid"))};
  if (!json.contains("sysfs")) return pmu;
  const Json& sysfs = json["sysfs"];
  sysfs.at("slots").get_to(pmu.slots);
  sysfs.at("formats").get_to(pmu.formats);
  for (const auto& event : sysfs.at("events").items()) {
    pmu.aliases[event.key()] = {event.value().at(0).get<std::string>(),
                                amount_of(event.value().at(1))};
  }
  return pmu;
}

// Today's formulas for a recorded PMU, fed by the counters that the daemon used for them.
class RecordedPlan {
 public:
  RecordedPlan(const Json& json, const Pmu& pmu, const CoreCatalog& core, int level) : json_(json) {
    plan = {.pmu = pmu.name,
            .microarchitecture = text_of(json.at("microarchitecture")),
            .cpuid = pmu.cpuid,
            .cpus = pmu.cpus,
            .mode = choice_of<Mode>(json.at("mode"))};
    for (const Json& entry : json.at("missing")) {
      const Missing missing{
          text_of(entry.at("what")),
          from_name<Reason>(text_of(entry.at("reason"))).value_or(Reason::kNoEvents),
          text_of(entry.at("detail"))};
      if (missing.what == kLevel1 || (missing.what == kLevel2 && level >= 2)) {
        plan.missing.push_back(missing);
      }
    }
    add_recipe(core, level);
    if (json.contains("ipc")) {
      for (const std::size_t i : {0, 1}) sources.push_back(json["ipc"].at(i).get<std::size_t>());
      add_ipc(plan, event_at(sources.end()[-2]), event_at(sources.back()));
    }
  }

  Plan plan;
  Counters sources;  // for each counter of the plan, the recorded one

 private:
  Event event_at(std::size_t position) const {
    const Json& counter = json_.at("counters").at(position);
    Event event{.name = text_of(counter.at(0))};
    for (std::size_t i = 0; i < event.config.size(); ++i) {
      const auto word = parse_unsigned(counter.at(i + 1).get<std::string>());
      if (!word) throw Error("the encoding of " + event.name + " is not a number");
      event.config[i] = *word;
    }
    return event;
  }

  // Whether the part has all of `events`.
  bool add_sources(const char* part, const Events& events) {
    const auto recorded = json_.at(part).get<Counters>();
    Counters found;
    for (const Event& event : events) {
      const auto same = std::find_if(recorded.begin(), recorded.end(), [&](std::size_t position) {
        return event_at(position).config == event.config;
      });
      if (same == recorded.end()) return false;
      found.push_back(*same);
    }
    sources.insert(sources.end(), found.begin(), found.end());
    return !found.empty();
  }

  void add_recipe(const CoreCatalog& core, int level) {
    const char* const part = json_.contains("level1") ? "level1" : "stalls";
    if (!json_.contains(part)) return;
    const std::string name = text_of(json_.at("formulas"));
    const auto refuse = [&](std::string_view what) {
      plan.missing.push_back(
          {std::string(what), Reason::kNoEvents,
           fmt::format("this release has no formulas '{}' for the recorded events", name)});
    };
    const auto recipe = std::find_if(core.recipes.begin(), core.recipes.end(),
                                     [&](const Recipe& known) { return known.name == name; });
    if (recipe == core.recipes.end() || !add_sources(part, main_inputs(*recipe))) {
      if (json_.contains("level1")) refuse(kLevel1);
      return;
    }
    add_main_part(plan, *recipe);
    plan.quality = std::max(plan.quality, choice_of<Quality>(json_.at("quality")));
    if (level < 2 || !json_.contains("level2")) return;
    add_sources("level2", inputs_of(recipe->level2)) ? add_level2(plan, *recipe) : refuse(kLevel2);
  }

  const Json& json_;
};

class RecordingTape : public Tape {
 public:
  RecordingTape(LineReader lines, int level) : lines_(std::move(lines)), level_(level) {}

  const Frame* advance() override {
    try {
      if (read_frame()) {
        ++frames_;
        return &frame_;
      }
    } catch (const Json::exception& error) {
      const std::string_view message = error.what();  // after a tag in brackets
      throw damaged(printable(message.substr(message.find(' ') + 1, 200)));
    }
    if (frames_ == 0) throw lines_.file_error("the recording holds no whole interval");
    return nullptr;
  }

  void play(const EntrySink& sink) override {
    std::for_each(entries_.begin(), entries_.end(), sink);
  }

  void rewind() override {
    lines_.rewind();
    frames_ = 0;
  }

  std::vector<std::string> notes() const override {
    if (!is_cut_short_) return {};
    return {"the recording ends inside an interval, which is left out"};
  }

 private:
  Error damaged(const std::string& why) const {
    return lines_.error("the recording is damaged: " + why);
  }

  template <typename Step>
  void at_this_line(const Step& step) const {
    try {
      step();
    } catch (const Error& error) {
      throw damaged(error.what());
    }
  }

  // Nothing at the end, or if the writer was stopped in the middle of this line.
  std::optional<Json> next_object() {
    auto line = lines_.next();
    while (line && *line == header_) line = lines_.next();
    if (!line) return std::nullopt;
    if (!lines_.line_was_ended() && !Json::accept(*line)) {
      is_cut_short_ = true;
      return std::nullopt;
    }
    Json json = Json::parse(*line);
    if (json.contains("topdownd_recording")) header_ = *line;
    return json;
  }

  bool read_frame() {
    auto json = next_object();
    for (; json && json->contains("topdownd_recording"); json = next_object()) read_host(*json);
    if (!json) return false;
    std::size_t rows = 0;
    at_this_line([&] {
      constexpr double kLastSecond = 9e9;  // the clock's range
      const std::chrono::duration<double> time(std::min(amount_of(json->at("time")), kLastSecond));
      frame_.time = std::chrono::system_clock::time_point(
          std::chrono::round<std::chrono::milliseconds>(time));
      frame_.seconds = amount_of(json->at("seconds"));
      json->at("rows").get_to(rows);
    });
    if (rows > Player::kMostCgroups) {
      throw lines_.error(fmt::format("the limit is {} rows in an interval", Player::kMostCgroups));
    }
    entries_.resize(rows);
    for (Entry& entry : entries_) {
      json = next_object();
      is_cut_short_ = !json;
      if (!json) return false;
      at_this_line([&] { read_row(*json, entry); });
    }
    return true;
  }

  void read_host(const Json& json) {
    const int format = json["topdownd_recording"].get<int>();
    if (format < 1 || format > kNewestFormat) {
      throw lines_.error(fmt::format(
          "the recording has format {}, and this release reads up to {}; use a newer one", format,
          kNewestFormat));
    }
    const Json& pmus = json.at("pmus");
    if (!pmus.is_array() || pmus.empty() || pmus.size() > kMostPmus) {
      throw damaged(fmt::format("pmus must list from 1 to {} PMUs", kMostPmus));
    }
    Host host{.cpuid = text_of(json.at("cpuid")), .smt = json.at("smt").get<bool>()};
    if (json.contains("virtualized")) host.virtualized = json["virtualized"].get<bool>();
    std::vector<Plan> plans;
    sources_.clear();
    at_this_line([&] {
      for (const Json& pmu : pmus) host.pmus.push_back(pmu_of(pmu));
      const auto cores = consult_catalog(host, {});
      for (std::size_t i = 0; i < cores.size(); ++i) {
        RecordedPlan recorded(pmus[i], host.pmus[i], cores[i], level_);
        plans.push_back(std::move(recorded.plan));
        sources_.push_back(std::move(recorded.sources));
      }
    });
    keep_positions(plans);
    frame_.host = std::make_shared<const Host>(std::move(host));
    frame_.plans = std::make_shared<const std::vector<Plan>>(std::move(plans));
  }

  // A PMU can join when its CPUs come online, and then stays for the rest of a replay.
  void keep_positions(std::vector<Plan>& plans) const {
    for (std::size_t i = 0; frame_.plans && i < frame_.plans->size(); ++i) {
      const Plan& before = (*frame_.plans)[i];
      if (i == plans.size()) plans.push_back({.pmu = before.pmu, .cpuid = before.cpuid});
      if (plans[i].pmu != before.pmu || plans[i].cpuid != before.cpuid) {
        throw lines_.error("a recording of another machine starts here; give it a file of its own");
      }
    }
  }

  void read_row(const Json& json, Entry& entry) const {
    entry.series = {.cgroup = text_of(json.at("cgroup"))};
    if (!entry.series.cgroup.starts_with('/')) throw Error("a cgroup starts with /");
    const auto labels = json.find("labels");
    for (const auto& [name, member] : kNameLabels) {
      if (labels != json.end() && labels->contains(name))
        entry.series.*member = text_of(labels->at(name));
    }
    json.at("pmu").get_to(entry.plan);
    if (entry.plan >= sources_.size()) throw Error("the row is of a PMU that is not listed");
    entry.cpu_seconds = amount_at(json, "cpu_seconds");
    entry.context_switches = amount_at(json, "context_switches");
    entry.page_faults = amount_at(json, "page_faults");
    entry.counts.clear();
    const Json& counts = json.at("counts");
    for (const std::size_t source : sources_[entry.plan]) {
      const Json& count = counts.at(source);
      entry.counts.push_back(
          unscaled(amount_of(count.at(0)), amount_of(count.at(1)), amount_of(count.at(2))));
    }
  }

  LineReader lines_;
  int level_;
  std::string header_;
  std::vector<Counters> sources_;  // by plan
  Frame frame_;
  std::vector<Entry> entries_;
  std::size_t frames_ = 0;
  bool is_cut_short_ = false;
};

}  // namespace

std::unique_ptr<Tape> open_recording_tape(LineReader lines, const Hints& hints) {
  return std::make_unique<RecordingTape>(std::move(lines), hints.level);
}

}  // namespace topdown::capture
