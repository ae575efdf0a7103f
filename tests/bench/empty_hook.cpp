// Keeps a BPF program that only returns on sched_switch, until standard input ends. No hook there
// can cost less.

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include <array>
#include <cstdio>
#include <iostream>

#include "collect/bpf_options.h"

int main() {
  const btf* const kernel = btf__load_vmlinux_btf();
  if (kernel == nullptr) {
    std::perror("cannot read the kernel's BTF");
    return 1;
  }
  const std::array<bpf_insn, 2> return_zero = {
      {{.code = BPF_ALU64 | BPF_MOV}, {.code = BPF_JMP | BPF_EXIT}}};
  bpf_prog_load_opts options;
  topdown::reset_bpf_options(options);
  options.expected_attach_type = BPF_TRACE_RAW_TP;
  options.attach_btf_id = btf__find_by_name(kernel, "btf_trace_sched_switch");
  const int program = bpf_prog_load(BPF_PROG_TYPE_TRACING, "empty_hook", "Dual MIT/GPL",
                                    return_zero.data(), return_zero.size(), &options);
  if (program < 0 || bpf_raw_tracepoint_open(nullptr, program) < 0) {
    std::perror("cannot attach to sched_switch");
    return 1;
  }
  std::cout << "ready" << std::endl;
  std::cin.get();
}
