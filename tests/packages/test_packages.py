"""The build from a git URL, the Debian package and the tarball."""
import os
import re
import shutil
from pathlib import Path

from products import BUILT, COMMIT, LIBRARIES, PACKAGE, TARBALL, assert_counts, output, serving

CONFIG = "etc/topdownd/topdownd.yaml"
SHIPPED = {
    "bin/topdownctl", "bin/topdownd", "lib/sysusers.d/topdownd.conf",
    "lib/systemd/system/topdownd.service", "lib/systemd/system-generators/topdownd-generator",
    "share/bash-completion/completions/topdownctl", "share/bash-completion/completions/topdownd",
    "share/man/man1/topdownctl.1", "share/man/man8/topdownd.8",
    "share/doc/topdownd/docs/install.md",
    "share/topdownd/prometheus/alerts.yml", "share/topdownd/prometheus/rules.yml",
    "share/topdownd/dashboards/topdownd-fleet.json", "share/topdownd/topdownd.yaml"}


def contents(root):
    """Every path with its bytes, but for the package manager's own records."""
    paths = (Path(folder, name) for folder, folders, files in os.walk(root)
             for name in folders + files)
    return {name: hash(path.read_bytes()) if not path.is_symlink() and path.is_file() else None
            for path in paths if not re.match(r"var/(cache|log|lib/(apt|dpkg))/",
                                              name := str(path.relative_to(root)))}


def next_release(folder):
    """The package again, with a later version and another default configuration."""
    output("dpkg-deb", "--raw-extract", PACKAGE, folder)
    output("sed", "-i", "s/^Version: .*/&+1/", folder / "DEBIAN/control")
    output("sed", "-i", "s/^interval: 2s/interval: 3s/", folder / CONFIG)
    output("dpkg-deb", "--build", folder)
    return f"{folder}.deb"


def test_the_build_from_a_git_url_counts(tmp_path):
    with serving(BUILT / "build/bin/topdownd", "--config=/dev/null",
                 f"--socket={tmp_path}/socket") as scrape:
        assert_counts(scrape)


def test_lintian_finds_nothing():
    assert output("lintian", "--allow-root", "--fail-on=error,warning", PACKAGE) == ""


def test_the_package_has_every_part():
    names = re.findall(r"(?m) \./(?:usr/)?(\S+?)(?:\.gz)?$", output("dpkg-deb", "-c", PACKAGE))
    assert SHIPPED - set(names) == set()
    assert output("dpkg-deb", "--info", PACKAGE, "conffiles") == f"/{CONFIG}\n"


def test_the_list_of_libraries_has_all_that_the_programs_need():
    needed = set(re.findall(r"\blib[\w.+-]+", output("dpkg-deb", "--field", PACKAGE, "Depends")))
    # libspdlog1.10 provides the name that also fixes the version of fmt.
    assert {name.removesuffix("-fmt9") for name in needed} - {*LIBRARIES} == \
        {"libc6", "libgcc-s1", "libstdc++6", "libtinfo6"}


def test_install_upgrade_and_purge(chroot, tmp_path):
    shutil.copy(PACKAGE, chroot.root / "first.deb")
    shutil.copy(next_release(tmp_path / "next"), chroot.root / "next.deb")
    chroot.run("apt-get", "satisfy", "--yes", "--no-install-recommends",
               output("dpkg-deb", "--field", PACKAGE, "Depends").strip())
    before = contents(chroot.root)

    chroot.run("dpkg", "--install", "/first.deb")
    assert chroot.run("systemctl", "--root=/", "is-enabled", "topdownd") == "enabled\n"
    assert COMMIT in chroot.run("topdownctl", "--version")
    # As the unit and its generator start it.
    capabilities = "+perfmon,+bpf,+sys_admin"
    chroot.run("install", "--directory", "--owner=topdownd", "/run/topdownd")
    with serving(*chroot.command(
            "setpriv", "--reuid=topdownd", "--regid=topdownd", "--clear-groups",
            f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}", "topdownd")) as scrape:
        assert_counts(scrape)
    shutil.rmtree(chroot.root / "run/topdownd")

    (chroot.root / CONFIG).write_text("level: 2\n")
    chroot.run("dpkg", "--force-confdef", "--install", "/next.deb")
    assert chroot.run("dpkg-query", "--show", "topdownd").endswith("+1\n")
    assert (chroot.root / CONFIG).read_text() == "level: 2\n"
    chroot.run("dpkg", "--remove", "topdownd")
    assert (chroot.root / CONFIG).read_text() == "level: 2\n"

    chroot.run("dpkg", "--purge", "topdownd")
    changed = {name for name, _ in before.items() ^ contents(chroot.root).items()}
    # The account stays, so that no other gets its files.
    assert {name.rstrip("-") for name in changed} == \
        {"etc/passwd", "etc/shadow", "etc/group", "etc/gshadow"}


def test_the_tarball_counts(chroot):
    chroot.install(*LIBRARIES)
    output("tar", "-C", chroot.root / "usr/local", "--strip-components=1", "--no-overwrite-dir",
           "-xf", TARBALL)
    assert [name for name in SHIPPED if not (chroot.root / "usr/local" / name).exists()] == []
    assert "\nExecStart=/usr/local/bin/topdownd\n" in \
        (chroot.root / "usr/local/lib/systemd/system/topdownd.service").read_text()
    with serving(*chroot.command("topdownd")) as scrape:
        assert_counts(scrape)
