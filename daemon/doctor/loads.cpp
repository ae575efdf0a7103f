#include "doctor/loads.h"

#if defined(__aarch64__)
#define TOPDOWND_JUMP "b"
#else
#define TOPDOWND_JUMP "jmp"
#endif

// 512 KiB of code that is nothing but jumps, in a scrambled order. They are far enough apart to
// miss every instruction cache, and few enough for the branch predictor to know them all. The
// assembler makes it, so that it costs the compiler nothing.
asm(".pushsection .text\n"
    ".balign 256\n"
    "topdown_jump_around:\n"
    ".set .Lblock, 0\n"
    ".rept 2048\n"
    "  .set .Lnext, (.Lblock * 1029 + 715) & 2047\n"  // one cycle through all blocks
    "  .if .Lnext\n"
    "    " TOPDOWND_JUMP
    " topdown_jump_around + .Lnext * 256\n"
    "  .else\n"
    "    ret\n"
    "  .endif\n"
    "  .balign 256, 0\n"
    "  .set .Lblock, .Lblock + 1\n"
    ".endr\n"
    ".popsection");
extern "C" __attribute__((visibility("hidden"))) void topdown_jump_around();

namespace topdown {
namespace {

// 64 MiB: more than any level 2 cache holds. A hit in a larger level 3 still stalls the core.
constexpr std::size_t kLines = std::size_t{1} << 20;

// Goes through all numbers below any power of two before it repeats.
constexpr std::uint64_t scramble(std::uint64_t number) {
  return number * 6364136223846793005 + 1442695040888963407;
}

// In these, an empty asm costs nothing, but keeps the compiler from folding the work away.

// Eight chains that do not wait for one another, so that a wide core has enough to do.
void do_arithmetic(std::uint64_t seed) {
  std::uint64_t a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8;
#pragma GCC unroll 4
  for (int step = 0; step < 1'000'000; ++step) {
    a += seed, b ^= seed, c -= seed, d += seed, e ^= seed, f -= seed, g += seed, h ^= seed;
    asm volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f), "+r"(g), "+r"(h));
  }
}

// A branch on a random bit, which the core guesses wrong half the time.
std::uint64_t guess_branches(std::uint64_t random) {
  std::uint64_t a = 1, b = 2, c = 3, d = 4;
  for (int step = 0; step < 200'000; ++step) {
    random = scramble(random);
    if (random >> 63 != 0) {
      a += random, b ^= random;
      asm volatile("" : "+r"(a), "+r"(b));
    } else {
      c -= random, d += random;
      asm volatile("" : "+r"(c), "+r"(d));
    }
  }
  return random;
}

}  // namespace

Loads::Loads() : lines_(kLines), position_(lines_.data()) {
  for (std::size_t i = 0; i < kLines; ++i) lines_[i].next = &lines_[scramble(i) % kLines];
}

void Loads::run_slice(Load load) {
  switch (load) {
    case Load::kArithmetic:
      do_arithmetic(random_);
      break;
    case Load::kBranches:
      random_ = guess_branches(random_);
      break;
    case Load::kCodeFootprint:
      for (int lap = 0; lap < 200; ++lap) topdown_jump_around();
      break;
    case Load::kPointerChasing:
      for (int step = 0; step < 5'000; ++step) position_ = position_->next;
      break;
  }
}

}  // namespace topdown
