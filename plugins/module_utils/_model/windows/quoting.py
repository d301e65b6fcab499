"""Joins arguments into the one string that Windows gives a process, so that it parses them back unchanged."""

from __future__ import annotations

import re

from ..errors import SandboxError

LONGEST_LINE = 32766


def quote(word: str) -> str:
    """Quote for the C runtime, in which a backslash counts only before a quotation mark."""
    if re.fullmatch(r"[\w./:\\=@+-]+", word, re.ASCII):
        return word
    return '"' + re.sub(r'(\\*)("|\Z)', lambda found: found[1] * 2 + ('\\"' if found[2] else ""), word) + '"'


def command_line(program: str, arguments: list[str], shell: str) -> tuple[str, str]:
    """Return the file to start and its command line. A batch file needs `shell`, which has its own quoting rules."""
    if not program.lower().endswith((".bat", ".cmd")):
        line = " ".join([f'"{program}"', *map(quote, arguments)])
    elif unsafe := next((word for word in (program, *arguments) if re.search('["%!\r\n]', word)), None):
        problem = f'{program} is a batch file, and cmd.exe would act on the ", %, ! or line break in {unsafe!r}.'
        raise SandboxError(f"{problem} Name the program that it starts.", "usage")
    else:
        words = [
            word if re.fullmatch(r"[\w./:\\+-]+", word, re.ASCII) else '"' + re.sub(r"(\\+)\Z", r"\1\1", word) + '"'
            for word in arguments
        ]
        program, line = shell, f'"{shell}" /d /e:on /v:off /s /c "' + " ".join([f'"{program}"', *words]) + '"'
    if len(line.encode("utf-16-le", "surrogatepass")) // 2 > LONGEST_LINE:
        problem = f"the command is longer than the {LONGEST_LINE} characters that Windows allows."
        raise SandboxError(f"{problem} Put its text in a file.", "usage")
    return program, line


def powershell_text(text: str) -> str:
    """Return a PowerShell string literal. PowerShell also treats typographic single quotes as quotes."""
    return "'" + re.sub("(['\u2018-\u201b])", r"\1\1", text) + "'"
