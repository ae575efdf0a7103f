#pragma once

#include <filesystem>
#include <string>

namespace topdown {

// What the firmware says about the machine. None of it tells one machine from its twin.
struct Firmware {
  std::string vendor;
  std::string product;
  bool is_azure = false;
  bool is_xen = false;
};

// Reads only sysfs. A cloud's metadata service is never asked.
Firmware read_firmware(const std::filesystem::path& sysfs);

struct Platform {
  std::string name;  // empty if the firmware has none
  std::string cure;  // how a virtual machine there gets hardware counters
};

Platform identify_platform(const Firmware& firmware);

}  // namespace topdown
