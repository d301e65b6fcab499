from __future__ import annotations

import pytest

from tests.lab.people import Person
from tests.lab.repositories import commit


@pytest.fixture
def dana(lab):
    return Person(lab, "dana", folder="~")


def new_checkout(person, workspace):
    folder = person.bare(f"mktemp -d {workspace}/XXXXXX").stdout.strip()
    person.at(folder).bare("git init -q\n" + commit("one"))
    return person.at(folder)


@pytest.fixture
def in_home(dana):
    """In a new checkout under /home, which has noexec."""
    return new_checkout(dana, "~/src")


@pytest.fixture
def in_team(dana):
    """In a new checkout in which programs can run."""
    return new_checkout(dana, "/srv/team")
