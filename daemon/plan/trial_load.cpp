#include "plan/trial_load.h"

#include <sys/mman.h>

#include <cstddef>

#include "base/error.h"

namespace topdown {
namespace {

// More pages than any second-level TLB holds.
constexpr std::size_t kBytes = std::size_t{16} << 20;
constexpr std::size_t kWords = kBytes / sizeof(std::uint64_t);
constexpr std::size_t kWordsPerPage = 4096 / sizeof(std::uint64_t);
constexpr int kStepsPerSlice = 8000;

}  // namespace

// Mapped directly, so that the memory goes back to the kernel when the trial ends.
TrialLoad::TrialLoad()
    : memory_(static_cast<std::uint64_t*>(
          ::mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
  if (memory_ == MAP_FAILED) throw Error::from_errno(ENOMEM, "cannot map the trial's memory");
  ::madvise(memory_, kBytes, MADV_NOHUGEPAGE);
  for (std::size_t word = 0; word < kWords; word += kWordsPerPage) memory_[word] = word;
}

TrialLoad::~TrialLoad() {
  ::munmap(memory_, kBytes);
}

void TrialLoad::run_slice() {
  // Volatile accesses keep the compiler from turning the branches into conditional moves.
  volatile std::uint64_t* const memory = memory_;
  std::uint64_t random = random_;
  for (int step = 0; step < kStepsPerSlice; ++step) {
    random = random * 6364136223846793005 + 1442695040888963407;
    const std::size_t word = (random >> 24) % kWords;
    if (random >> 63 != 0) memory[0] = random;
    if ((random >> 61 & 3) == 0) random += memory[word] & 2;
  }
  random_ = random;
}

}  // namespace topdown
