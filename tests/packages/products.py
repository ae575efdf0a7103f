"""What tests/packages/run has built, a place to install it, and the job that it must do."""
import contextlib
import http.client
import os
import signal
import subprocess
from pathlib import Path

from pytest import approx

import harness


def output(*argv, **options):
    return subprocess.check_output(argv, text=True, stdin=subprocess.DEVNULL, **options)


FOLDER = Path(os.environ["TOPDOWND_PACKAGES"])
CLONE = FOLDER / "clone"
COMMIT = output("git", "-C", CLONE, "rev-parse", "HEAD")[:12]
BUILT = CLONE / "build/packages" / output("dpkg", "--print-architecture").strip()
PACKAGE, = BUILT.glob("topdownd_*.deb")
TARBALL, = BUILT.glob("topdownd-*.tar.gz")
LIBRARIES = (CLONE / "packaging/packages/runtime.txt").read_text().split()


class Chroot:
    def __init__(self, archive, root):
        self.root = root
        root.mkdir()
        output("tar", "--extract", "--file", archive, "--directory", root)
        self.run("apt-get", "update")

    def command(self, *argv):
        """The mounts are in a namespace of their own, so they end with the command."""
        script = ('for path in proc sys; do mount --rbind /$path "$0/$path"; done\n'
                  'exec chroot "$0" "$@"')
        return ["unshare", "--mount", "sh", "-ec", script, self.root, "env", "-i",
                "PATH=/usr/local/bin:/usr/sbin:/usr/bin", "DEBIAN_FRONTEND=noninteractive", *argv]

    def run(self, *argv):
        return output(*self.command(*argv))

    def install(self, *packages):
        self.run("apt-get", "install", "--yes", "--no-install-recommends", *packages)


@contextlib.contextmanager
def serving(*argv):
    """Starts a daemon, and gives a function that scrapes it."""
    port = harness.free_port()

    def scrape():
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", "/metrics")
            return harness.Scrape(connection.getresponse().read().decode())

    def ready():
        assert process.poll() is None, "the daemon exited"
        with contextlib.suppress(ConnectionError):
            return scrape().samples

    with subprocess.Popen([*argv, "--interval=100ms", f"--web.listen-address=127.0.0.1:{port}"],
                          stdin=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            harness.wait_for(ready, "the daemon")
            yield scrape
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)


def assert_counts(scrape):
    """The main job: work in a new cgroup shows in a scrape, of the build of this commit."""
    def collected():
        return scrape().total("topdownd_last_collection_timestamp_seconds")

    with harness.Cgroup() as cgroup:
        cgroup.burn(0.5)
        for _ in range(2):  # the first may have been read before the work ended
            last = collected()
            harness.wait_for(lambda: collected() > last, "a collection")
        assert scrape().total("topdown_cpu_seconds_total", cgroup=cgroup.path) == \
            approx(cgroup.cpu_seconds(), rel=0.05)
    assert scrape().select("topdownd_build_info", commit=COMMIT)
