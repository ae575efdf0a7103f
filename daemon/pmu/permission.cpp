#include "pmu/permission.h"

#include <fmt/format.h>
#include <linux/capability.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "pmu/event_group.h"

namespace topdown {

std::string explain_denial(const HostPaths& paths) {
  const std::string paranoid =
      read_attribute(paths.procfs / "sys/kernel/perf_event_paranoid").value_or("unknown");
  const std::string status = read_attribute(paths.procfs / "self/status").value_or("");
  const std::uint64_t held =
      parse_unsigned(fmt::format("0x{}", find_field(status, "CapEff").value_or("0"))).value_or(0);
  const bool filtered = find_field(status, "Seccomp").value_or("0") != "0";

  std::vector<std::string_view> lacking;
  const auto need = [&](int capability, std::string_view name) {
    if ((held >> capability & 1) == 0) lacking.push_back(name);
  };
  need(CAP_PERFMON, "CAP_PERFMON");
  need(CAP_BPF, "CAP_BPF");
  // Debian and Ubuntu add levels above 2, at which CAP_PERFMON is not enough.
  if (parse_unsigned(paranoid).value_or(0) > 2) need(CAP_SYS_ADMIN, "CAP_SYS_ADMIN");

  const std::string facts = fmt::format("kernel.perf_event_paranoid is {}, seccomp is {}", paranoid,
                                        filtered ? "on" : "off");
  const std::string_view filter_cure =
      filtered ? " The seccomp profile must allow perf_event_open and bpf." : "";
  if (lacking.empty()) {
    return fmt::format(
        "{}, and the process lacks no capability. Capabilities do not count inside a user "
        "namespace, and a security module such as SELinux can refuse perf events.{}",
        facts, filter_cure);
  }
  return fmt::format(
      "{0}, and the process lacks {1}. Run topdownd as root, or grant it {1} (systemd: "
      "AmbientCapabilities=; Docker: --cap-add).{2}",
      facts, fmt::join(lacking, " "), filter_cure);
}

void demand_permission(Syscalls& syscalls, const HostPaths& paths) {
  const int cpu = read_online_cpus(paths).at(0);
  try {
    const GroupSpec spec{
        .events = {{.name = "page-faults", .config = {PERF_COUNT_SW_PAGE_FAULTS}}}};
    const EventGroup probe(syscalls, spec, Target::whole_cpu(cpu));
  } catch (const Error& error) {
    if (error.code() != EACCES && error.code() != EPERM && error.code() != ENOSYS) throw;
    throw Error(fmt::format("no permission to count anything ({}): {}", error.what(),
                            explain_denial(paths)),
                error.code());
  }
}

}  // namespace topdown
