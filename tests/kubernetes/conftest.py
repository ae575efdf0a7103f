import contextlib
import secrets
import subprocess

import pytest

from harness import free_port, wait_for


@contextlib.contextmanager
def running(folder, program, *flags):
    with open(folder / f"{program}.log", "wb") as log:
        process = subprocess.Popen([program, *flags], cwd=folder, stdout=log, stderr=log)
    try:
        yield
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def kubectl(tmp_path_factory):
    """Runs kubectl against an API server of its own, which has no nodes."""
    folder = tmp_path_factory.mktemp("kubernetes")
    store, peers, port = f"http://127.0.0.1:{free_port()}", free_port(), free_port()
    token = secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},test,test,system:masters\n")
    (folder / "kubeconfig").touch()
    subprocess.run(["openssl", "genrsa", "-out", folder / "key.pem"], check=True)

    def run(*arguments, text=None):
        return subprocess.run(
            ["kubectl", f"--kubeconfig={folder}/kubeconfig", f"--cache-dir={folder}/cache",
             f"--server=https://127.0.0.1:{port}", f"--token={token}",
             f"--certificate-authority={folder}/apiserver.crt", *arguments],
            input=text, capture_output=True, text=True)

    with running(folder, "etcd", f"--listen-client-urls={store}",
                 f"--advertise-client-urls={store}",
                 f"--listen-peer-urls=http://127.0.0.1:{peers}"), \
         running(folder, "kube-apiserver", f"--etcd-servers={store}", f"--secure-port={port}",
                 "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
                 "--endpoint-reconciler-type=none", "--cert-dir=.", "--token-auth-file=tokens.csv",
                 "--service-account-key-file=key.pem", "--service-account-issuer=test",
                 "--service-account-signing-key-file=key.pem"):
        wait_for(lambda: run("get", "--raw=/readyz").returncode == 0, f"the server in {folder}")
        yield run
