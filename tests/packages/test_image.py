"""The Dockerfile. A chroot stands in for a runtime, so this tests contents and not confinement."""
import json
import subprocess

from products import CLONE, assert_counts, output, serving


def test_the_image_counts_and_knows_its_health(debian, tmp_path, tmp_path_factory):
    buildah = ["buildah", "--root", tmp_path / "store", "--runroot", tmp_path / "run",
               "--storage-driver=vfs"]
    output(*buildah, "from", "--name=empty", "scratch")
    output(*buildah, "add", "empty", debian, "/")
    output(*buildah, "commit", "--rm", "empty", "base")
    # Only Docker's format has a health check.
    subprocess.run([*buildah, "build", "--isolation=chroot", "--pull-never", "--format=docker",
                    "--build-arg=BASE=base", "--tag=topdownd", CLONE], check=True)
    print(output(*buildah, "images"))
    config = json.loads(output(*buildah, "inspect", "--type=image", "topdownd"))["Docker"]["config"]
    output(*buildah, "from", "--pull-never", "--name=app", "topdownd")

    # buildah cannot enter a running container, so the two commands share the socket's folder.
    run = [*buildah, "run", "--isolation=chroot", "--cap-add=CAP_PERFMON,CAP_BPF,CAP_SYS_ADMIN",
           "--volume=/sys/fs/cgroup:/sys/fs/cgroup:ro",
           f"--volume={tmp_path_factory.mktemp('socket')}:/run/topdownd", "app", "--"]
    health = [*run, *config["Healthcheck"]["Test"][1:]]
    early = subprocess.run(health, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert early.returncode != 0 and "curl: (7)" in early.stderr
    with serving(*run, *config["Entrypoint"]) as scrape:
        assert_counts(scrape)
        assert output(*health) == "ready\n"
    assert output(*run, "sh", "-c", "command -v c++ cmake git || true") == ""
