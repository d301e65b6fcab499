from __future__ import annotations

import struct

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway import dns
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.network.rules import clean_host
from hypothesis import given
from hypothesis import strategies as st

from .wire import query

LABELS = st.lists(st.text("abcXYZ019-_", min_size=1, max_size=60).map(str.encode), min_size=1, max_size=4)
WORD = st.integers(0, 65535)
GOOD = query([b"a", b"example"])


@given(LABELS, WORD, WORD, st.binary(max_size=11))
def test_an_answer_repeats_its_question_and_points_at_it(labels, record_type, identifier, additional):
    packet = query(labels, record_type, identifier)
    question = dns.parse_question(packet + additional)
    assert (question.name, question.record_type) == (b".".join(labels).decode(), record_type)
    record = struct.pack("!HHHIH", 0xC00C, record_type, 1, 60, 4) + b"1234"
    assert (
        dns.answer(question, dns.NO_ERROR, b"1234")
        == struct.pack("!6H", identifier, 0x8580, 1, 1, 0, 0) + packet[12:] + record
    )


def test_a_refusal_has_no_record():
    assert (
        dns.answer(dns.parse_question(GOOD), dns.NO_SUCH_NAME) == struct.pack("!6H", 7, 0x8583, 1, 0, 0, 0) + GOOD[12:]
    )


def test_a_packet_that_is_cut_short_is_ignored():
    assert not any(dns.parse_question(GOOD[:end]) for end in range(len(GOOD)))


@pytest.mark.parametrize(
    "packet",
    [
        GOOD[:2] + b"\x81" + GOOD[3:],
        GOOD[:5] + b"\2" + GOOD[6:],
        GOOD[:12] + b"\xc0\x0c\0\1\0\1",
        query([b"a" * 63] * 5),
    ],
    ids=["a response", "two questions", "a pointer to itself", "too long"],
)
def test_what_is_not_one_plain_question_is_ignored(packet):
    assert dns.parse_question(packet) is None


def test_a_dot_inside_a_label_makes_no_listed_name():
    assert clean_host(dns.parse_question(query([b"a.example"])).name) is None


@given(st.binary(max_size=40))
def test_noise_is_ignored_or_answered_in_kind(noise):
    question = dns.parse_question(GOOD[:12] + noise)
    assert question is None or noise.startswith(dns.answer(question, dns.NO_SUCH_NAME)[12:])
