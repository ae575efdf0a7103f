"""What a soak saw, and what is wrong with that."""
import dataclasses
import re
import statistics

CPU_TOLERANCE = 0.01
# A leak shows in every quarter. The heap also takes single steps of about 5%, up and down.
STEADY_GROWTH_TOLERANCE = 0.01
MEMORY_TOLERANCE = 0.1
LEAST_SHARE_OF_RATE = 0.95


class Ledger:
    """Follows the counters from scrape to scrape."""

    def __init__(self, cgroup):
        self.of_children = f'cgroup="{cgroup}/'
        self.counters = {}
        self.cpu_seconds = {}  # of each series below the cgroup, also after it has gone
        self.falls = []
        self.comparisons = 0
        self.most_series = 0

    def add(self, text):
        before = self.counters
        self.counters = dict(re.findall(r"(?m)^(\w+_total(?:\{.*\})?) (\S+)$", text))
        self.comparisons += len(self.counters.keys() & before.keys())
        self.most_series = max(self.most_series, len(self.counters))
        for series, value in self.counters.items() - before.items():
            if not float(value) >= float(before.get(series, 0)):  # NaN is no rise either
                self.falls.append(f"{series} fell from {before.get(series, 0)} to {value}")
            if series.startswith("topdown_cpu_seconds_total{") and self.of_children in series:
                self.cpu_seconds[series] = float(value)


@dataclasses.dataclass
class Record:
    ledger: Ledger
    wanted_rate: float
    seconds: float = 0
    scrape_seconds: list = dataclasses.field(default_factory=list)
    faults: list = dataclasses.field(default_factory=list)
    reloads: int = 0
    watched: int = 0
    kernel_cpu_seconds: float = 0
    descriptors: tuple = (0, 0)  # before and after
    memory: list = dataclasses.field(default_factory=list)  # resident bytes, at even steps

    @property
    def rate(self):
        return len(self.scrape_seconds) / self.seconds

    @property
    def cpu_error(self):
        return sum(self.ledger.cpu_seconds.values()) / self.kernel_cpu_seconds - 1

    @property
    def memory_by_quarter(self):
        size = len(self.memory) // 4
        return [statistics.median(self.memory[i * size:(i + 1) * size]) for i in range(4)]

    def logical_faults(self):
        """Those that no slow machine or short run can excuse."""
        yield from self.faults
        yield from self.ledger.falls
        if not (self.ledger.comparisons and self.reloads and self.watched):
            yield "counters were not compared, or there was no reload or watch"
        if self.descriptors[0] != self.descriptors[1]:
            yield "descriptors went from {} to {}".format(*self.descriptors)

    def all_faults(self):
        yield from self.logical_faults()
        if self.rate < LEAST_SHARE_OF_RATE * self.wanted_rate:
            yield f"only {self.rate:.1f} scrapes a second were reached"
        if not abs(self.cpu_error) <= CPU_TOLERANCE:
            yield f"CPU time is {self.cpu_error:+.2%} from cpu.stat"
        # The limit of series is reached in the first quarter.
        _, second, third, last = self.memory_by_quarter
        if (min(third / second, last / third) > 1 + STEADY_GROWTH_TOLERANCE or
                last / second > 1 + MEMORY_TOLERANCE):
            yield f"memory grew by {last / second - 1:.1%} from the second quarter to the last"

    def summary(self):
        times = sorted(self.scrape_seconds)
        return "\n".join([
            f"{len(times)} scrapes in {self.seconds:.0f} s: {self.rate:.1f} a second, median "
            f"{1000 * statistics.median(times):.1f} ms, slowest {1000 * times[-1]:.0f} ms",
            f"{self.reloads} reloads and {self.watched} lines of a watch",
            f"{self.ledger.comparisons} comparisons of counters, up to "
            f"{self.ledger.most_series} in a scrape",
            f"CPU time of {len(self.ledger.cpu_seconds)} series: {self.cpu_error:+.3%} from "
            f"cpu.stat's {self.kernel_cpu_seconds:.2f} s",
            "descriptors: {} before, {} after".format(*self.descriptors),
            "resident MiB, median of each quarter: " +
            ", ".join(f"{size / 2**20:.1f}" for size in self.memory_by_quarter)])
