"""An interval's work and the kernel's memory on a simulated host of 384 CPUs."""
import subprocess

from contenders import PROGRAMS, allow_descriptors

allow_descriptors()
subprocess.run([PROGRAMS / "large_host"], check=True)
