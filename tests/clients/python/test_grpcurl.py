"""Runs the examples of docs/grpc.md, in order, and looks for the lines that the page shows."""

import base64
import re
import subprocess
import unittest
from pathlib import Path

from support import PASSWORD, PATIENCE_SECONDS, SERVER, USERNAME

PAGE = Path(__file__).parents[3] / "docs" / "grpc.md"
STAYS_OPEN = "(stays open)"


def examples() -> list[tuple[str, list[str]]]:
    """Return each command, which goes on while a line ends in a backslash or a quote is open, and its output."""
    found = []
    for block in re.findall(r"^```console\n(.*?)^```", PAGE.read_text(), re.MULTILINE | re.DOTALL):
        for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *output = example.splitlines()
            while command.endswith("\\") or command.count("'") % 2:
                command += "\n" + output.pop(0)
            found.append((command, output))
    return found


def for_this_server(command: str) -> str:
    host, port = SERVER.rsplit(":", 1)
    command = command.replace("127.0.0.1:9848", f"{host}:{int(port) + 1000}")
    if USERNAME:
        basic = base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()
        command = command.replace("grpcurl", f"grpcurl -H 'authorization: Basic {basic}'", 1)
    return command.replace("grpcurl", f"exec grpcurl -max-time {PATIENCE_SECONDS}", 1)


class GrpcurlTest(unittest.TestCase):
    def test_the_examples_give_what_the_page_shows(self):
        self.assertEqual(len(examples()), PAGE.read_text().count("\n$ grpcurl"))
        for command, shown in examples():
            words = ["bash", "-c", for_this_server(command)]
            process = self.enterContext(
                subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
            )
            self.addCleanup(process.kill)
            wanted, seen = [line for line in shown if line != STAYS_OPEN], ""
            for line in process.stdout or []:
                seen += line
                if line.rstrip("\n") == wanted[0]:
                    wanted.pop(0)
                if not wanted:
                    break
            self.assertEqual(wanted, [], f"{command}\n{seen}")
            if STAYS_OPEN not in shown:
                process.communicate()
                self.assertEqual(process.returncode != 0, "ERROR:" in shown, command)
