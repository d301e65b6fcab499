"""The form that a proof's evidence must have."""

from __future__ import annotations

import re

# A sentence starts with a capital, or with a path or a name such as agent-sandbox.verify.timer.
SENTENCE = re.compile(r"([A-Z]|\S*[/.\\-])\S* \S+.*[.!?]", re.DOTALL)
PYTHON_REPR = re.compile(r"""[\[({]b?['"]|\[\]|\{\}|\b(True|False|None)\b|(?<!\S)b?'[^' ]+'|\[Errno """)
FRAGMENT = re.compile(r"not true:|does not confirm|: (worked|failed|refused)\b")
# What another program printed is passed on as it is.
QUOTATION = re.compile(r'says ".*"', re.DOTALL)


def is_sentence(text):
    own_words = QUOTATION.sub("", text)
    return bool(SENTENCE.fullmatch(text)) and not PYTHON_REPR.search(own_words) and not FRAGMENT.search(own_words)


def not_sentences(proof):
    """Return the evidence that breaks the form. `proof` has each control's result by its id."""
    return [text for control in proof.values() for text in control["evidence"] if not is_sentence(text)]
