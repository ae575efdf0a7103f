"""Certificates that last a day, made with the openssl program."""
import subprocess


class Certificate:
    """`cert` and `key` are PEM files. Without an issuer it is an authority that signs itself."""

    def __init__(self, folder, name, issuer=None, names=None, usage=None, authority=False,
                 kind="ec"):
        self.cert, self.key = folder / f"{name}.crt", folder / f"{name}.key"
        extensions = ["basicConstraints=CA:" + ("true" if authority or not issuer else "false")]
        extensions += [f"subjectAltName={names}"] if names else []
        extensions += [f"extendedKeyUsage={usage}"] if usage else []
        subprocess.run(
            ["openssl", "req", "-config", "/dev/null", "-x509", "-days", "1", "-noenc",
             "-newkey", kind, *(["-pkeyopt", "ec_paramgen_curve:P-256"] if kind == "ec" else []),
             "-subj", f"/CN={name}", "-out", self.cert, "-keyout", self.key,
             *(["-CA", issuer.cert, "-CAkey", issuer.key] if issuer else []),
             *(word for each in extensions for word in ("-addext", each))],
            check=True, capture_output=True)
