"""An agent on Windows trusts its gateway's certificates through variables. Wine stands in for Windows' store."""

from __future__ import annotations

import base64

FETCH = """
import os, ssl, urllib.request
for name in ("REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"):
    print(name, len(ssl.create_default_context(cafile=os.environ[name]).get_ca_certs()) > 2)
request = urllib.request.Request("https://model.example/", headers={"x-api-key": os.environ["MODEL_KEY"]})
print(urllib.request.urlopen(request).read().decode())
try:
    open(os.environ["SSL_CERT_FILE"], "a")
except OSError:
    print("read-only")
"""


def test_python_reaches_an_upstream_under_its_real_name(windows):
    decoder = "import base64, sys; exec(base64.b64decode(sys.argv[1]))"
    encoded = base64.b64encode(FETCH.encode()).decode()
    status, output = windows.shell(f'agent-sandbox exec plain -- python -c "{decoder}" {encoded}')
    assert status == 0, output
    for line in ("REQUESTS_CA_BUNDLE True", "NODE_EXTRA_CA_CERTS True", "hello from model.example", "read-only"):
        assert line in output


def test_the_call_that_fetches_a_root_is_well_formed(windows):
    """Wine builds the chain, but downloads nothing."""
    code = (
        "import ssl, sys; sys.path.append('C:/Program Files/agent-sandbox/agent-sandbox.pyz'); "
        "from agent_sandbox._system.windows import root_store as store; "
        "store.fetch_root_of(ssl.PEM_cert_to_DER_cert(store.read_roots()[0])); print('built')"
    )
    done = windows.run(f'"C:\\Program Files\\Python312\\python.exe" -c "{code}"')
    assert done.stdout.strip() == "built", done.stderr
