"""Tests through nacos-sdk-python 1, which speaks the v1 HTTP API."""

import logging
import multiprocessing
import socket
import threading
import time
import unittest

import nacos
from nacos.listener import SubscribeListener

import support
from support import unique

QUICK_EXPIRY = {
    "preserved.heart.beat.interval": "500",
    "preserved.heart.beat.timeout": "2000",
    "preserved.ip.delete.timeout": "10000",
}


def setUpModule():
    """The SDK starts a process for its watchers, and forking beside its threads can deadlock."""
    multiprocessing.set_start_method("spawn")


def tearDownModule():
    """The SDK cannot stop its threads. One that prints while Python exits would abort the process."""
    threading.excepthook = lambda _: None
    logging.disable()


class SdkTestCase(unittest.TestCase):
    def setUp(self):
        self.group = unique("GROUP")

    def client(self, namespace=""):
        client = nacos.NacosClient(
            support.SERVER, namespace=namespace, username=support.USERNAME, password=support.PASSWORD, logDir="."
        )
        client.set_options(default_timeout=20, no_snapshot=True)
        return client

    def eventually(self, expected, read):
        deadline = time.monotonic() + support.PATIENCE_SECONDS
        while (actual := read()) != expected and time.monotonic() < deadline:
            time.sleep(support.POLL_SECONDS)
        self.assertEqual(expected, actual)


class ConfigTest(SdkTestCase):
    def publish(self, client, content, data_id="app"):
        self.assertTrue(client.publish_config(data_id, self.group, content))

    def listen(self, client, data_id="app"):
        heard = []

        def watcher(change):
            heard.append(change["content"])

        client.add_config_watcher(data_id, self.group, watcher)
        self.addCleanup(client.remove_config_watcher, data_id, self.group, watcher)
        return heard

    def test_publishes_replaces_and_removes(self):
        client = self.client()
        self.assertIsNone(client.get_config("app", self.group))
        for content in ["a=1", "a=2"]:
            self.publish(client, content)
            self.assertEqual(content, client.get_config("app", self.group))
        self.assertTrue(client.remove_config("app", self.group))
        self.assertIsNone(client.get_config("app", self.group))

    def test_returns_content_byte_for_byte(self):
        # The SDK puts the content in the URL, here about 55 KB of it.
        for content in [support.AWKWARD_CONTENT, "key=0123456789abcdefghijk-🦀\r\n" * 1200]:
            self.publish(self.client(), content)
            self.assertTrue(content == self.client().get_config("app", self.group), "the content changed")

    def test_watcher_hears_creation_change_and_deletion(self):
        for listener_namespace, publisher_namespace in support.NAMESPACE_PAIRS:
            data_id = f"{listener_namespace}-hears-{publisher_namespace}"
            with self.subTest(data_id):
                heard = self.listen(self.client(listener_namespace), data_id)
                publisher = self.client(publisher_namespace)
                self.publish(publisher, "v=1", data_id)
                self.eventually(["v=1"], heard.copy)
                self.publish(publisher, "v=🦀\r\n", data_id)
                self.eventually(["v=1", "v=🦀\r\n"], heard.copy)
                self.assertTrue(publisher.remove_config(data_id, self.group))
                self.eventually(["v=1", "v=🦀\r\n", None], heard.copy)

    def test_burst_of_publishes_ends_on_the_last(self):
        heard = self.listen(self.client())
        publisher = self.client()
        for version in range(1, 51):
            self.publish(publisher, str(version))
        self.eventually(["50"], lambda: heard[-1:])
        self.assertEqual(sorted(heard, key=int), heard)

    def test_lists_the_configs_of_its_namespace_by_page(self):
        own = self.client(unique("team"))
        for data_id in "abc":
            self.publish(own, f"in {data_id}", data_id)
        self.publish(self.client(), "elsewhere")
        pages = [own.get_configs(page_no=number, page_size=2) for number in [1, 2]]
        self.assertEqual([(3, 2), (3, 1)], [(page["totalCount"], len(page["pageItems"])) for page in pages])
        listed = {item["dataId"]: item["content"] for page in pages for item in page["pageItems"]}
        self.assertEqual({"a": "in a", "b": "in b", "c": "in c"}, listed)

    def test_refused_publish_changes_nothing(self):
        client = self.client()
        self.publish(client, "a=1")
        with self.assertRaisesRegex(nacos.NacosException, "code is 400"):
            self.publish(client, "")
        self.assertEqual("a=1", client.get_config("app", self.group))


class NamingTest(SdkTestCase):
    def setUp(self):
        super().setUp()
        self.naming = self.client()

    def register(self, port, **fields):
        self.assertTrue(self.naming.add_naming_instance("orders", "127.0.0.1", port, group_name=self.group, **fields))
        self.addCleanup(self.deregister, port, ephemeral=fields.get("ephemeral", True))

    def deregister(self, port, **fields):
        self.assertTrue(
            self.naming.remove_naming_instance("orders", "127.0.0.1", port, group_name=self.group, **fields)
        )

    def modify(self, port, **fields):
        self.assertTrue(
            self.naming.modify_naming_instance("orders", "127.0.0.1", port, group_name=self.group, **fields)
        )

    def beat(self, port, **fields):
        return self.naming.send_heartbeat("orders", "127.0.0.1", port, group_name=self.group, **fields)

    def hosts(self, **filters):
        return self.naming.list_naming_instance("orders", group_name=self.group, **filters)["hosts"]

    def by_port(self, field, **filters):
        return {host["port"]: host[field] for host in self.hosts(**filters)}

    def test_registers_describes_and_deregisters(self):
        self.assertEqual([], self.hosts())
        self.register(9001, cluster_name="east", weight=2.5, metadata=support.METADATA)
        [listed] = self.hosts()
        described = self.naming.get_naming_instance(f"{self.group}@@orders", "127.0.0.1", 9001, "east")
        sent = {"ip": "127.0.0.1", "port": 9001, "clusterName": "east", "weight": 2.5, "metadata": support.METADATA}
        for found in [listed, described]:
            self.assertEqual(sent, {field: found[field] for field in sent})
        self.deregister(9001, cluster_name="east")
        self.assertEqual([], self.hosts())

    def test_instance_without_a_cluster_stays_one_instance(self):
        # The SDK registers it in the cluster "None", then beats and deregisters with no cluster.
        self.register(9001)
        self.assertEqual(5000, self.beat(9001)["clientBeatInterval"])
        self.assertEqual([9001], [host["port"] for host in self.hosts()])
        self.deregister(9001)
        self.assertEqual([], self.hosts())

    def test_list_follows_cluster_enabled_and_namespace(self):
        self.register(9001, cluster_name="east")
        self.register(9002, cluster_name="west")
        self.register(9003, cluster_name="east", enable=False)
        self.assertEqual({9001: "east"}, self.by_port("clusterName", clusters="east"))
        self.assertEqual({9001: "east", 9002: "west"}, self.by_port("clusterName", namespace_id="public"))
        self.assertEqual([], self.hosts(namespace_id=unique("team")))

    def test_modification_survives_a_heartbeat(self):
        self.register(9001, cluster_name="east")
        self.modify(9001, cluster_name="east", weight=5, metadata={"canary": "yes"})
        self.beat(9001, cluster_name="east")
        [found] = self.hosts()
        self.assertEqual((5, {"canary": "yes"}), (found["weight"], found["metadata"]))

    def test_silent_instance_turns_unhealthy_goes_and_returns_with_a_beat(self):
        self.register(9001, metadata=QUICK_EXPIRY, heartbeat_interval=0.5)
        self.register(9002, metadata=QUICK_EXPIRY)
        self.eventually({9001: True, 9002: False}, lambda: self.by_port("healthy"))
        self.eventually({9001: True}, lambda: self.by_port("healthy", healthy_only=True))
        self.eventually({9001: True}, lambda: self.by_port("healthy"))
        self.beat(9002, weight=3)
        self.eventually({9001: 1, 9002: 3}, lambda: self.by_port("weight"))

    def test_persistent_instance_is_healthy_while_its_port_is_open(self):
        probed = self.enterContext(socket.socket())
        probed.bind(("127.0.0.1", 0))
        port = probed.getsockname()[1]
        self.register(port, cluster_name="east", ephemeral=False)
        self.assertEqual({port: False}, self.by_port("ephemeral"))
        self.eventually({port: False}, lambda: self.by_port("healthy"))
        probed.listen()
        self.eventually({port: True}, lambda: self.by_port("healthy"))

    def test_subscriber_hears_each_change_once(self):
        self.register(9001, cluster_name="east")
        events = []
        listener = SubscribeListener(lambda event, host: events.append((event, host.instance["port"])), "test")
        self.naming.subscribe([listener], 0.2, "orders", group_name=self.group)
        self.addCleanup(self.naming.stop_subscribe)
        self.register(9002, cluster_name="east")
        self.eventually([("ADDED", 9002)], events.copy)
        self.modify(9002, cluster_name="east", weight=5)
        self.eventually([("ADDED", 9002), ("MODIFIED", 9002)], events.copy)
        self.deregister(9002, cluster_name="east")
        self.eventually([("ADDED", 9002), ("MODIFIED", 9002), ("DELETED", 9002)], events.copy)

    def test_refused_registration_changes_nothing(self):
        for port, fields in [(70_000, {}), (9001, {"weight": "heavy"}), (9001, {"metadata": "{"})]:
            with self.subTest(port=port, **fields), self.assertRaisesRegex(nacos.NacosException, "code is 400"):
                self.register(port, **fields)
        self.assertEqual([], self.hosts())
