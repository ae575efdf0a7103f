#include "collect/cpu_time.h"

#include <fcntl.h>

#include <array>

#include "base/fd.h"
#include "base/files.h"
#include "base/text.h"

namespace topdown {

std::optional<double> read_cgroup_cpu_seconds(int folder_fd) {
  const Fd file(::openat(folder_fd, "cpu.stat", O_RDONLY | O_CLOEXEC));
  std::array<char, 1024> text;
  const ssize_t size = ::read(file.get(), text.data(), text.size());
  if (size <= 0) return std::nullopt;
  const auto usage = find_field({text.data(), static_cast<std::size_t>(size)}, "usage_usec");
  const auto microseconds = parse_unsigned(usage.value_or(""));
  if (!microseconds) return std::nullopt;
  return static_cast<double>(*microseconds) * 1e-6;
}

void read_busy_seconds(const std::filesystem::path& proc_stat, std::span<double> by_cpu) {
  // user, nice, system, irq and softirq. A guest's time is within user and nice.
  constexpr std::array<std::size_t, 5> kBusyColumns = {1, 2, 3, 6, 7};
  const auto ticks_per_second = static_cast<double>(::sysconf(_SC_CLK_TCK));
  const std::string text = read_file(proc_stat, std::size_t{16} << 20);
  for (const auto line : split(text, '\n')) {
    if (!line.starts_with("cpu")) break;
    const auto columns = split(line, ' ');
    const auto cpu = parse_unsigned(columns[0].substr(3));
    if (!cpu || *cpu >= by_cpu.size() || columns.size() <= kBusyColumns.back()) continue;
    std::uint64_t ticks = 0;
    for (const std::size_t column : kBusyColumns)
      ticks += parse_unsigned(columns[column]).value_or(0);
    by_cpu[*cpu] = static_cast<double>(ticks) / ticks_per_second;
  }
}

}  // namespace topdown
