"""Command line of the lab: python -m tests.lab --help."""

from __future__ import annotations

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor

from .hosts import Host
from .images import IMAGES, Image
from .internet import Internet
from .scenarios import run_scenarios
from .system import LabError


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.lab", description="Throw-away systemd hosts with no route out."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("images", help="build every image that is not cached")
    commands.add_parser("up", help="boot fresh hosts").add_argument("hosts", nargs="+", metavar="NAME=IMAGE")
    commands.add_parser("internet", help="give container hosts a mock internet each").add_argument(
        "hosts", nargs="+", metavar="NAME"
    )
    commands.add_parser("down", help="end hosts and delete them").add_argument("hosts", nargs="+", metavar="NAME")
    commands.add_parser("ssh", help="open a root shell, or run a command").add_argument(
        "words", nargs=argparse.REMAINDER, metavar="NAME [COMMAND]"
    )
    commands.add_parser("scenarios", help="run Molecule scenarios").add_argument("names", nargs="+", metavar="NAME")
    arguments = parser.parse_args()

    if arguments.command == "images":
        with ThreadPoolExecutor() as pool:
            list(pool.map(Image.ensure, IMAGES.values()))
    elif arguments.command == "up":
        wanted = dict(word.split("=") for word in arguments.hosts)
        for name, image in wanted.items():
            Host(name).start(image)
        for name in wanted:
            Host(name).wait()
    elif arguments.command == "internet":
        for name in arguments.hosts:
            Internet(Host(name)).start()
    elif arguments.command == "scenarios":
        run_scenarios(arguments.names)
    elif arguments.command == "down":
        for name in arguments.hosts:
            Host(name).stop()
    else:
        os.execvp("ssh", Host(arguments.words[0]).ssh() + arguments.words[1:])


try:
    main()
except LabError as error:
    sys.exit(str(error))
