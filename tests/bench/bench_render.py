"""/metrics from a snapshot of containers, against prometheus-cpp's TextSerializer alone."""
import json
import statistics
import subprocess
from collections import defaultdict

from contenders import PROGRAMS
from figures import ROUNDS, print_method, print_ratio, spread, verdict

sizes = defaultdict(lambda: defaultdict(list))
for line in subprocess.check_output([PROGRAMS / "render", str(ROUNDS)], text=True).splitlines():
    measured = json.loads(line)
    for key, value in measured.items():
        sizes[measured["cgroups"]][key].append(value)

print_method()
for cgroups, figures in sizes.items():
    print(f"{cgroups} cgroups: {figures['bytes'][0] / 1e6:.1f} MB, "
          f"{figures['gzipped'][0] / 1e6:.2f} MB gzipped")
    for key, title in {"serializer": "TextSerializer", "metrics": "/metrics", "gzip": "gzip",
                       "snapshot": "/v1/snapshot"}.items():
        print(f"  {title:16}{spread(figures[key], ' ms', 1)}")
few, many = sizes.values()
print_ratio("/metrics over TextSerializer, 1000 cgroups", few["metrics"], few["serializer"], 0.2)
ours = ["metrics", "gzip", "snapshot"]
for keys in [*([key] for key in ours), ours]:
    small, large = (sum(statistics.median(size[key]) for key in keys) for size in (few, many))
    print(f"From 1000 to 10000 cgroups, {' + '.join(keys)}: {large / small:.1f}-fold"
          + (f"; {verdict(large / small, 12)}" if keys == ours else ""))
