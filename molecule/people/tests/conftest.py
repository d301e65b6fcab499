from __future__ import annotations

import pytest

from tests.lab.people import Person


@pytest.fixture
def alice(lab):
    return Person(lab, "alice")


@pytest.fixture
def bob(lab):
    return Person(lab, "bob")


@pytest.fixture
def carol(lab):
    return Person(lab, "carol")
