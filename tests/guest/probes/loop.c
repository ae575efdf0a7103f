// usage: loop INSTRUCTIONS
// Runs that many instructions in user mode, to the nearest hundred.

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  unsigned long rounds = argc == 2 ? strtoul(argv[1], NULL, 10) / 100 : 0;
  if (rounds == 0) {
    fputs("usage: loop INSTRUCTIONS\n", stderr);
    return 2;
  }
  // Mostly no-ops, which QEMU counts but takes no time to emulate.
  __asm__ volatile(
      "1: .rept 98\n"
      "nop\n"
      ".endr\n"
      "subs %0, %0, 1\n"
      "b.ne 1b"
      : "+r"(rounds)
      :
      : "cc");
  return 0;
}
