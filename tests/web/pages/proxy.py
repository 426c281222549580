"""A real nginx on loopback, with the `location` block that the manual gives."""

import re
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.servers import need, wait_for

MANUAL = Path(__file__).parents[3] / "docs/reference/web.md"
_CERTIFY = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost"
_CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    {folders}
    server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
        {location}
    }}
}}
"""


@contextmanager
def nginx(folder, port, upstream_port, prefix):
    program, openssl = need("nginx", "apt install nginx"), need("openssl", "apt install openssl")
    folder.mkdir()
    certify = [openssl, *_CERTIFY.split(), "-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run(certify, cwd=folder, check=True, capture_output=True)
    [location] = re.findall(r"location / \{.*?\}", MANUAL.read_text(), re.DOTALL)
    location = location.replace("location /", f"location {prefix}/").replace(":8765", f":{upstream_port}")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    folders = "access_log off; " + " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(_CONFIG.format(folders=folders, port=port, location=location))

    def listening():
        assert process.poll() is None, "nginx ended as it started."
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_for(listening, what="nginx")
            yield
        finally:
            process.terminate()
