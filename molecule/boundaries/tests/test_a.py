def test_a(host, lab):
    assert host.run("agent-sandbox list").stdout == lab.run("agent-sandbox list").stdout != ""
