"""Asks the server with dig, as docs/dns.md does."""

import base64
import os
import re
import shlex
import subprocess
import unittest
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from support import PASSWORD, PATIENCE_SECONDS, SERVER, USERNAME, unique

PAGE = Path(__file__).parents[3] / "docs" / "dns.md"
DNS_PORT = os.environ["NACOS_DNS_PORT"]


def register(service: str, port: int, **fields: str) -> None:
    """Register an ephemeral instance, which is never probed, and which outlasts the test without a beat."""
    lasting = '{"preserved.heart.beat.timeout":"300000","preserved.ip.delete.timeout":"300000"}'
    form = {"serviceName": service, "ip": "127.0.0.1", "port": str(port), "metadata": lasting, **fields}
    request = Request(f"http://{SERVER}/nacos/v1/ns/instance", urlencode(form).encode())
    if USERNAME:
        request.add_header("Authorization", "Basic " + base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode())
    urlopen(request, timeout=PATIENCE_SECONDS).close()


def run(words: list[str]) -> str:
    """Return dig's output, with single spaces between its columns."""
    output = subprocess.run([*words, "+timeout=15"], check=True, capture_output=True, text=True).stdout
    return re.sub(r"[ \t]+", " ", output)


def dig(*words: str) -> str:
    return run(["dig", "@127.0.0.1", "-p", DNS_PORT, *words])


class DigTest(unittest.TestCase):
    def test_the_examples_of_the_page(self):
        register("cart", 8080, weight="3")
        commands = re.findall(r"^dig @127\.0\.0\.1 -p 8600 .*", PAGE.read_text(), re.MULTILINE)
        address, srv = (run(shlex.split(line.replace("8600", DNS_PORT), comments=True)) for line in commands)
        self.assertIn("cart.nacos. 1 IN A 127.0.0.1\n", address)
        self.assertIn("cart.nacos. 1 IN SRV 1 3 8080 7f000001.addr.nacos.\n", srv)
        self.assertIn("7f000001.addr.nacos. 1 IN A 127.0.0.1\n", srv)

    def test_a_group_and_ipv6_over_udp_and_tcp(self):
        service = unique("six")
        register(service, 80, ip="::1", groupName="SHOP")
        for transport in ["+notcp", "+tcp"]:
            self.assertEqual(dig(f"{service}.shop.nacos", "AAAA", "+short", transport), "::1\n")

    def test_a_long_answer_is_truncated_and_whole_over_tcp(self):
        service = unique("many")
        for port in range(1, 101):
            register(service, port)
        self.assertRegex(dig(f"{service}.nacos", "SRV", "+ignore"), r"flags:[a-z ]* tc\b")
        self.assertIn("ANSWER: 100,", dig(f"{service}.nacos", "SRV"))

    def test_negative_answers(self):
        unknown = dig(f"{unique('absent')}.nacos")
        self.assertIn("status: NXDOMAIN", unknown)
        self.assertIn(" IN SOA ", unknown)
        self.assertIn("status: REFUSED", dig("other.example"))
