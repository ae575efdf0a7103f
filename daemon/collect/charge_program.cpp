#include "collect/charge_program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"

// The compiled charge.bpf.c.
asm(".pushsection .rodata\n"
    ".balign 8\n"
    "topdown_charge_begin: .incbin \"" TOPDOWND_BPF_OBJECT
    "\"\n"
    "topdown_charge_end:\n"
    ".popsection");
extern "C" __attribute__((visibility("hidden"))) const char topdown_charge_begin[];
extern "C" __attribute__((visibility("hidden"))) const char topdown_charge_end[];

namespace topdown {
namespace {

constexpr std::size_t kBatch = 256;

std::size_t value_bytes(std::size_t events) {
  return sizeof(charge_head) + events * sizeof(bpf_perf_event_value);
}

// One entry for each cgroup on each CPU that it runs on in an interval.
std::uint32_t map_entries(int cpus, std::size_t events) {
  constexpr std::size_t kPerCpu = 4096;
  constexpr std::size_t kMostPairs = 65536;
  constexpr std::size_t kMostBytes = std::size_t{64} << 20;
  constexpr std::size_t kKernelBytesPerEntry = 96;
  return std::min(
      {cpus * kPerCpu, kMostPairs, kMostBytes / (value_bytes(events) + kKernelBytesPerEntry)});
}

int log_libbpf(libbpf_print_level level, const char* format, va_list arguments) {
  if (level == LIBBPF_DEBUG) return 0;
  std::array<char, 1024> line{};
  std::vsnprintf(line.data(), line.size(), format, arguments);
  spdlog::debug("{}", trim(line.data()));
  return 0;
}

Error refusal(int code, std::string_view verifier_log) {
  std::string cause;
  for (const auto line : split(verifier_log, '\n')) {
    if (!line.starts_with("processed ")) cause = line;
  }
  if (cause.empty() && code == EPERM) cause = "it takes CAP_BPF and CAP_PERFMON";
  if (cause.empty() && code == ESRCH) cause = "the kernel has no BTF";
  const auto error = Error::from_errno(code, "the kernel refused the BPF program");
  return cause.empty() ? error
                       : Error(fmt::format("{} ({})", error.what(), printable(cause)), code);
}

void check(int result, const char* what) {
  if (result < 0) throw Error::from_errno(-result, what);
}

}  // namespace

ChargeProgram::ChargeProgram(int possible_cpus, std::size_t events_per_cpu)
    : events_per_cpu_(events_per_cpu),
      object_(nullptr, bpf_object__close),
      link_(nullptr, bpf_link__destroy),
      event_counts_(possible_cpus),
      keys_(kBatch),
      values_(kBatch * value_bytes(events_per_cpu) / sizeof(__u64)) {
  libbpf_set_print(log_libbpf);
  std::vector<char> verifier_log(std::size_t{1} << 20);
  const bpf_object_open_opts options{.sz = sizeof options,
                                     .object_name = "topdownd",
                                     .kernel_log_buf = verifier_log.data(),
                                     .kernel_log_size = verifier_log.size()};
  const auto size = reinterpret_cast<std::uintptr_t>(topdown_charge_end) -
                    reinterpret_cast<std::uintptr_t>(topdown_charge_begin);
  object_.reset(bpf_object__open_mem(topdown_charge_begin, size, &options));
  if (!object_) check(-errno, "cannot open the BPF object");

  const auto map = [&](const char* name) {
    return bpf_object__find_map_by_name(object_.get(), name);
  };
  const auto program = [&](const char* name) {
    return bpf_object__find_program_by_name(object_.get(), name);
  };
  const auto stride = static_cast<__u32>(events_per_cpu);
  check(bpf_map__set_initial_value(map(".rodata"), &stride, sizeof stride),
        "cannot set a constant");
  bpf_map__set_max_entries(map("events"), possible_cpus * stride);
  for (bpf_map* const side : {map("side0"), map("side1")}) {
    bpf_map__set_value_size(side, value_bytes(events_per_cpu));
    bpf_map__set_max_entries(side, map_entries(possible_cpus, events_per_cpu));
  }
  if (const int result = bpf_object__load(object_.get()); result < 0) {
    throw refusal(-result, verifier_log.data());
  }
  link_.reset(bpf_program__attach(program("topdown_switch")));
  if (!link_) check(-errno, "cannot attach the BPF program to sched_switch");
  flush_fd_ = bpf_program__fd(program("topdown_flush"));
  events_fd_ = bpf_map__fd(map("events"));
  side_fds_ = {bpf_map__fd(map("side0")), bpf_map__fd(map("side1"))};
}

bool ChargeProgram::flush(int cpu) {
  const flush_request request{side_, event_counts_[cpu]};
  bpf_test_run_opts options{.sz = sizeof options,
                            .ctx_in = &request,
                            .ctx_size_in = sizeof request,
                            .flags = BPF_F_TEST_RUN_ON_CPU,
                            .cpu = static_cast<__u32>(cpu)};
  const int result = bpf_prog_test_run_opts(flush_fd_, &options);
  if (result == -ENXIO) return false;
  check(result, "cannot run the BPF flush");
  return true;
}

bool ChargeProgram::set_events(int cpu, std::span<const int> descriptors) {
  // The hook stops reading first, or it would subtract an old event's count from a new one's.
  event_counts_[cpu] = 0;
  const bool online = flush(cpu);
  for (std::size_t i = 0; i < events_per_cpu_; ++i) {
    const auto slot = static_cast<__u32>(cpu * events_per_cpu_ + i);
    if (online && i < descriptors.size()) {
      check(bpf_map_update_elem(events_fd_, &slot, &descriptors[i], BPF_ANY),
            "cannot hand an event to the BPF program");
    } else {
      bpf_map_delete_elem(events_fd_, &slot);
    }
  }
  if (!online) return false;
  event_counts_[cpu] = descriptors.size();
  return flush(cpu);
}

void ChargeProgram::drain(const std::vector<int>& online, const Visitor& visit) {
  const int full = side_fds_[side_];
  side_ ^= 1;
  for (const int cpu : online) flush(cpu);

  const std::size_t words = values_.size() / kBatch;
  __u32 position = 0;
  for (__u32* from = nullptr;; from = &position) {
    __u32 count = kBatch;
    const int result = bpf_map_lookup_and_delete_batch(full, from, &position, keys_.data(),
                                                       values_.data(), &count, nullptr);
    if (result != -ENOENT) check(result, "cannot read the BPF map");
    for (std::size_t i = 0; i < count; ++i) {
      const auto* const head = reinterpret_cast<const charge_head*>(&values_[i * words]);
      visit(keys_[i], *head,
            {reinterpret_cast<const bpf_perf_event_value*>(head + 1), events_per_cpu_});
    }
    if (result == -ENOENT) return;
  }
}

}  // namespace topdown
