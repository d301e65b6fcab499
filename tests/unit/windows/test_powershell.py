"""The PowerShell code as text and as pure functions."""

from __future__ import annotations

import base64
import subprocess
from ipaddress import ip_address, ip_network
from xml.etree import ElementTree

from ansible_collections.aiagent.sandbox.plugins.module_utils._model.windows.quoting import powershell_text
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.windows.windows_sandbox import logon_command
from hypothesis import strategies as st

from .powershell import ROOT, UTILS, examples, powershell

TEXT = st.text(
    st.sampled_from("a <>&\"'`$%;\\\n\té\u2018\u2019\u201b]") | st.characters(min_codepoint=32, max_codepoint=0xD7FF),
    min_size=1,
)
TOO_NEW = """
foreach ($text in $given) {
    $tokens = $errors = $null
    $tree = [Management.Automation.Language.Parser]::ParseInput($text, [ref]$tokens, [ref]$errors)
    $kinds = 'AndAnd', 'OrOr', 'QuestionMark', 'QuestionQuestion', 'QuestionQuestionEquals',
        'QuestionDot', 'QuestionLBracket', 'Clean'
    $words = '^(-As(Hashtable|ByteStream|Array)|-Parallel|-AdditionalChildPath|-Stable|-Top|' +
        '\\$Is(Windows|Linux)|Join-String)$|`u\\{|`e'
    $background = $tree.FindAll({ $args[0].Background }, $true)
    $new = $tokens | Where-Object { $_.Kind -in $kinds -or ($_.Kind -ne 'Comment' -and $_.Text -match $words) }
    -join @($errors; $background; $new)
}"""


def test_no_syntax_is_newer_than_5_1():
    files = [*UTILS.glob("*.psm1"), *ROOT.glob("plugins/modules/*.ps1"), *ROOT.glob("tests/lab/windows/*.ps1")]
    newer = ["$a ?? 1", "$a ? 1 : 2", "a && b", "${a}?.b", "ConvertFrom-Json -AsHashtable", "a &", '"`u{41}"', "if ("]
    # Windows PowerShell would read anything but ASCII in the host's code page.
    found = powershell(TOO_NEW, newer + [file.read_text("ascii") for file in files])
    assert all(found[: len(newer)])
    assert dict(zip(files, found[len(newer) :])) == dict.fromkeys(files, "")


def test_the_c_sharp_is_version_5_as_one_text(tmp_path):
    (source := tmp_path / "all.cs").write_text("\n".join(file.read_text() for file in UTILS.glob("*.cs")))
    subprocess.run(["mcs", "-langversion:5", "-warnaserror", "-target:library", source], check=True)


def test_any_text_survives_quoting():
    texts = examples(TEXT, 200)
    assert powershell("$given | ForEach-Object { Invoke-Expression $_ }", list(map(powershell_text, texts))) == texts


def test_a_logon_command_passes_on_its_words_and_variables():
    line = logon_command(["it's.exe", 'a "b', "$x"], {"NOTE": "$(exit) \u2019"}, [], "C:\\sandbox\\code")
    script = """function New-Item {}; function Set-Location {}
    function Start-Process($FilePath, $ArgumentList) { $FilePath, $ArgumentList, $env:NOTE }
    Invoke-Expression $given"""
    assert powershell(script, base64.b64decode(line.split()[-1]).decode("utf-16-le")) == [
        "it's.exe",
        '"a \\"b" "$x"',
        "$(exit) \u2019",
    ]


def test_any_text_survives_in_a_sandbox_file():
    texts = examples(TEXT, 100)
    specs = [{"command": text, "memory_mb": 2048, "folders": [{"host": text}]} for text in texts]
    script = f"Import-Module {UTILS}/WindowsSandbox.psm1; $given | % {{ Format-AgentSandboxConfig $_ }}"
    switches = ("Networking", "vGPU", "ClipboardRedirection", "AudioInput", "VideoInput", "PrinterRedirection")
    for text, xml in zip(texts, powershell(script, specs)):
        found = {element.tag: element.text for element in ElementTree.fromstring(xml).iter()}
        assert found["Command"] == found["HostFolder"] == found["SandboxFolder"] == text
        assert found["ReadOnly"] == "true"
        assert {found[name] for name in switches} == {"Disable"}


def _covers(spans, value, parse):
    ends = [(parse(span.partition("-")[0]), parse(span.rpartition("-")[2])) for span in spans]
    return any(isinstance(first, type(value)) and first <= value <= last for first, last in ends)


def test_block_rules_leave_open_exactly_what_is_allowed():
    addresses = st.sampled_from(["203.0.113.0", "203.0.113.130", "255.255.255.255", "10.0.0.0", "2001:db8::10"])
    networks = st.builds(
        lambda address, host_bits: ip_network((address, ip_address(address).max_prefixlen - host_bits), False),
        addresses,
        st.integers(0, 24),
    )
    policies = examples(st.lists(st.tuples(networks, st.sampled_from([1, 443, 444, 65535])), max_size=4), 40)
    specs = [{"allow": [{"network": str(network), "port": port} for network, port in policy]} for policy in policies]
    script = f"Import-Module {UTILS}/Firewall.psm1; $given | % {{ @{{ rules = @(Get-AgentBlockRule $_) }} }}"
    for policy, found in zip(policies, powershell(script, specs)):
        edges = [
            (type(network[0]), int(network[end]) + step)
            for network, _port in policy
            for end, step in ((0, -1), (0, 0), (-1, 0), (-1, 1))
        ]
        for address in [
            ip_address("198.51.100.1"),
            ip_address("2001:db8:1::"),
            *(kind(number) for kind, number in edges if number != 1 << 32),
        ]:
            near = [
                rule
                for rule in found["rules"]
                if rule["Direction"] == "Outbound" and _covers(rule["RemoteAddress"], address, ip_address)
            ]
            assert any(rule["Protocol"] in ("Any", "UDP") for rule in near)
            for port in (1, 2, 443, 444, 445, 65535):
                is_blocked = any(
                    rule["Protocol"] == "Any" or _covers(rule.get("RemotePort", []), port, int) for rule in near
                )
                assert is_blocked != any(address in network and port == listed for network, listed in policy)
