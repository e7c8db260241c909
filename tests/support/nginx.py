"""A real nginx on loopback, for tests and benchmarks."""

import contextlib
import subprocess
import tempfile
from pathlib import Path

from tests.support.programs import free_port, require, serving

# A login that sets a cookie and gives a token; the other routes refuse a request without them.
SHOP_LOCATIONS = r"""
    default_type application/json;
    location = /plain { return 200 '{"ok":true}'; }
    location = /login {
        add_header Set-Cookie "sid=s-$request_id; Path=/; HttpOnly";
        return 200 '{"token":"t-$request_id","user":{"id":7}}';
    }
    location = /orders {
        if ($cookie_sid !~ ^s-) { return 403; }
        if ($http_authorization !~ "^Bearer t-") { return 401; }
        if ($http_idempotency_key !~ "^.{36}$") { return 400; }
        return 201 '{"id":$connection_requests,"state":"confirmed"}';
    }
    location ~ ^/orders/[0-9]+$ {
        if ($cookie_sid !~ ^s-) { return 403; }
        return 200 '{"state":"confirmed","items":[{"sku":"lamp","quantity":1}]}';
    }
"""

_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr crit;
worker_rlimit_nofile 16384;
events {{ worker_connections 16000; }}
http {{
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    keepalive_requests 100000000; keepalive_timeout 300s;
    {logging}
    server {{
        listen 127.0.0.1:{port} {listen} backlog=4096;
        {server}
    }}
}}
"""


@contextlib.contextmanager
def running_nginx(server=SHOP_LOCATIONS, *, certificate=None, listen="", log=None, log_format=""):
    """Yields the base URL. `server` is the inside of a server block, `certificate` a pair of
    certificate and key files, and `log` a file that gets one `log_format` line a request."""
    port = free_port()
    logging = f"log_format own '{log_format}'; access_log {log} own;" if log else "access_log off;"
    if certificate:
        listen += " ssl"
        server += "ssl_certificate {}; ssl_certificate_key {};".format(*certificate)
        server += "ssl_protocols TLSv1.2 TLSv1.3;"
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "nginx.conf")
        config.write_text(_CONFIG.format(port=port, listen=listen, logging=logging, server=server))
        command = [require("nginx"), "-p", folder, "-c", config, "-e", "stderr"]
        with serving(command, port, stdout=subprocess.DEVNULL) as process:
            yield f"{'https' if certificate else 'http'}://127.0.0.1:{port}"
            if log:  # A line is written after its reply, and a kill could come between them.
                process.terminate()
                process.wait(30)
