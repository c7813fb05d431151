"""Tests through nacos-sdk-python 3, which speaks gRPC."""

import asyncio
import functools
import hashlib
import logging
import socket
import time
import unittest

from v2 import nacos
from v2.nacos.utils.net_util import NetUtils

import support
from support import unique

# The SDK has no setting for the address that it reports as its own.
NetUtils.get_local_ip = staticmethod(lambda: "127.0.0.1")

# gRPC serves all event loops from one poller, which fails once any of them has closed. So the tests share a loop.
LOOP = asyncio.Runner()
CLIENTS: list[nacos.NacosConfigService | nacos.NacosNamingService] = []


def tearDownModule():
    """Close the clients together, because each takes up to 5 s."""

    async def close():
        await asyncio.gather(*(client.shutdown() for client in CLIENTS))

    with LOOP:
        LOOP.run(close())


def in_loop(test):
    return functools.wraps(test)(lambda self: LOOP.run(test(self)))


class SdkTestCase(unittest.TestCase):
    def setUp(self):
        self.group = unique("GROUP")

    async def connect(self, create, namespace):
        settings = nacos.ClientConfig(
            support.SERVER,
            namespace_id=namespace,
            username=support.USERNAME,
            password=support.PASSWORD,
            log_dir=".",
            log_level=logging.WARNING,
        )
        settings.set_cache_dir(unique("cache")).set_update_cache_when_empty(True)
        settings.grpc_config.grpc_timeout = 20_000
        client = await create(settings)
        CLIENTS.append(client)
        return client

    async def eventually(self, expected, read):
        deadline = time.monotonic() + support.PATIENCE_SECONDS
        while True:
            actual = read()
            if asyncio.iscoroutine(actual):
                actual = await actual
            if actual == expected or time.monotonic() > deadline:
                return self.assertEqual(expected, actual)
            await asyncio.sleep(support.POLL_SECONDS)


class ConfigTest(SdkTestCase):
    async def client(self, namespace=""):
        return await self.connect(nacos.NacosConfigService.create_config_service, namespace)

    def key(self, data_id="app", **fields):
        return nacos.ConfigParam(data_id=data_id, group=self.group, **fields)

    async def publish(self, client, content, **fields):
        self.assertTrue(await client.publish_config(self.key(content=content, **fields)))

    async def listen(self, client, data_id="app"):
        heard = []

        async def listener(_namespace, _group, _data_id, content):
            heard.append(content)

        await client.add_listener(data_id, self.group, listener)
        return heard

    @in_loop
    async def test_publishes_replaces_and_removes(self):
        client = await self.client()
        self.assertEqual("", await client.get_config(self.key()))
        for content in ["a: 1", "a: 2"]:
            await self.publish(client, content, type="yaml")
            self.assertEqual(content, await client.get_config(self.key()))
        self.assertTrue(await client.remove_config(self.key()))
        self.assertEqual("", await client.get_config(self.key()))

    @in_loop
    async def test_returns_content_byte_for_byte(self):
        writer, reader = await self.client(), await self.client()
        for content in [support.AWKWARD_CONTENT, "key=0123456789abcdefghijk-🦀\r\n" * 100_000]:
            await self.publish(writer, content)
            self.assertTrue(content == await reader.get_config(self.key()), "the content changed")

    @in_loop
    async def test_compare_and_swap_has_one_winner(self):
        client = await self.client()
        await self.publish(client, "base 🦀")
        base = hashlib.md5("base 🦀".encode()).hexdigest()
        await self.publish(client, "winner", cas_md5=base)
        with self.assertRaises(nacos.NacosException):
            await self.publish(client, "loser", cas_md5=base)
        self.assertEqual("winner", await client.get_config(self.key()))

    @in_loop
    async def test_listener_hears_creation_change_and_deletion(self):
        async def follow(listener_namespace, publisher_namespace):
            data_id = f"{listener_namespace}-hears-{publisher_namespace}"
            heard = await self.listen(await self.client(listener_namespace), data_id)
            publisher = await self.client(publisher_namespace)
            await self.publish(publisher, "v=1", data_id=data_id)
            await self.eventually(["v=1"], heard.copy)
            await self.publish(publisher, "v=🦀\r\n", data_id=data_id)
            await self.eventually(["v=1", "v=🦀\r\n"], heard.copy)
            self.assertTrue(await publisher.remove_config(self.key(data_id)))
            await self.eventually(["v=1", "v=🦀\r\n", ""], heard.copy)

        # The SDK takes 5 s to send a new listener, so these run side by side.
        await asyncio.gather(*(follow(*pair) for pair in support.NAMESPACE_PAIRS))

    @in_loop
    async def test_burst_of_publishes_ends_on_the_last(self):
        heard = await self.listen(await self.client())
        publisher = await self.client()
        await self.publish(publisher, "0")
        await self.eventually(["0"], heard.copy)
        for version in range(1, 51):
            await self.publish(publisher, str(version))
        await self.eventually("50", lambda: heard[-1])
        self.assertEqual(sorted(heard, key=int), heard)

    @in_loop
    async def test_namespaces_are_separate(self):
        own, unnamed, named = [await self.client(name) for name in [unique("team"), "", "public"]]
        await self.publish(own, "own")
        self.assertEqual("", await unnamed.get_config(self.key()))
        await self.publish(unnamed, "default")
        self.assertEqual("own", await own.get_config(self.key()))
        self.assertEqual("default", await named.get_config(self.key()))

    @in_loop
    async def test_refused_publish_leaves_the_client_usable(self):
        client = await self.client()
        with self.assertRaisesRegex(nacos.NacosException, "dataId") as refusal:
            await self.publish(client, "a=1", data_id="a b/c")
        self.assertEqual(400, refusal.exception.error_code)
        await self.publish(client, "a=1")
        self.assertEqual("a=1", await client.get_config(self.key()))


class NamingTest(SdkTestCase):
    async def client(self, namespace=""):
        return await self.connect(nacos.NacosNamingService.create_naming_service, namespace)

    def names(self, service="orders"):
        return {"service_name": service, "group_name": self.group}

    def instance(self, port, service="orders", **fields):
        return nacos.RegisterInstanceParam(ip="127.0.0.1", port=port, **self.names(service), **fields)

    def batch(self, *instances):
        return nacos.BatchRegisterInstanceParam(instances=list(instances), **self.names())

    async def register(self, client, port, **fields):
        self.assertTrue(await client.register_instance(self.instance(port, **fields)))

    async def deregister(self, client, port, **fields):
        request = nacos.DeregisterInstanceParam(ip="127.0.0.1", port=port, **self.names(), **fields)
        self.assertTrue(await client.deregister_instance(request))

    async def instances(self, client, healthy_only=None, **fields):
        """Subscribe on the first call; from then on only pushes change the answer."""
        request = nacos.ListInstanceParam(healthy_only=healthy_only, **self.names(), **fields)
        return await client.list_instances(request)

    async def await_ports(self, expected, client, **filters):
        async def ports():
            return sorted(instance.port for instance in await self.instances(client, **filters))

        await self.eventually(expected, ports)

    @in_loop
    async def test_registers_and_deregisters(self):
        provider, consumer = await self.client(), await self.client()
        self.assertEqual([], await self.instances(consumer))
        await self.register(provider, 9001, cluster_name="east", weight=2.5, metadata=support.METADATA)
        await self.await_ports([9001], consumer)
        [found] = await self.instances(consumer)
        self.assertEqual(
            ("127.0.0.1", "east", f"{self.group}@@orders", 2.5, support.METADATA),
            (found.ip, found.clusterName, found.serviceName, found.weight, found.metadata),
        )
        self.assertTrue(found.healthy and found.enabled and found.ephemeral)
        await self.deregister(provider, 9001, cluster_name="east")
        await self.await_ports([], consumer)

    @in_loop
    async def test_selection_follows_cluster_weight_and_enabled(self):
        client = await self.client()
        batch = self.batch(
            self.instance(9001, enabled=False),
            self.instance(9002, weight=0),
            self.instance(9003, cluster_name="east"),
            self.instance(9004, cluster_name="west"),
        )
        self.assertTrue(await client.batch_register_instances(batch))
        await self.await_ports([9002, 9003, 9004], client)
        await self.await_ports([9002, 9003], client, clusters=["DEFAULT", "east"])
        await self.await_ports([9003, 9004], client, healthy_only=True)

    @in_loop
    async def test_deregistering_one_of_a_batch_keeps_the_others(self):
        provider, consumer = await self.client(), await self.client()
        batch = self.batch(*map(self.instance, [9001, 9002, 9003]))
        self.assertTrue(await provider.batch_register_instances(batch))
        await self.await_ports([9001, 9002, 9003], consumer)
        self.assertTrue(await provider.batch_deregister_instances(self.batch(self.instance(9002))))
        await self.await_ports([9001, 9003], consumer)
        await self.deregister(provider, 9001)
        await self.await_ports([9003], consumer)

    @in_loop
    async def test_subscriber_follows_every_change(self):
        consumer, first, second = [await self.client() for _ in range(3)]
        weights: dict[int, float] = {}

        async def callback(instances):
            weights.clear()
            weights.update({instance.port: instance.weight for instance in instances})

        await consumer.subscribe(nacos.SubscribeServiceParam(subscribe_callback=callback, **self.names()))
        await self.register(first, 9001)
        await self.eventually({9001: 1}, weights.copy)
        # Changes in quick succession: the SDK drops a list whose time has not risen.
        for weight in range(1, 31):
            await self.register(second, 9002, weight=weight)
        await self.eventually({9001: 1, 9002: 30}, weights.copy)
        await self.deregister(first, 9001)
        await self.eventually({9002: 30}, weights.copy)

    @in_loop
    async def test_instances_go_when_their_client_closes(self):
        staying, leaving = await self.client(), await self.client()
        await self.register(staying, 9001)
        await self.register(leaving, 9002)
        await self.await_ports([9001, 9002], staying)
        await leaving.shutdown()
        await self.await_ports([9001], staying)

    @in_loop
    async def test_persistent_instance_outlives_its_client(self):
        port = self.enterContext(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        provider = await self.client()
        await self.register(provider, port, ephemeral=False)
        await provider.shutdown()
        other = await self.client()
        await self.await_ports([port], other)
        self.assertFalse((await self.instances(other))[0].ephemeral)
        await self.deregister(other, port, ephemeral=False)
        await self.await_ports([], other)

    @in_loop
    async def test_namespaces_are_separate(self):
        own, unnamed, named = [await self.client(name) for name in [unique("team"), "", "public"]]
        await self.register(own, 9001)
        await self.register(unnamed, 9002)
        await self.await_ports([9001], own)
        await self.await_ports([9002], named)

    @in_loop
    async def test_lists_services_by_page(self):
        client = await self.client()
        names = [f"service-{number}" for number in range(10, 33)]
        for name in names:
            await self.register(client, 9001, service=name)
        pages = [
            await client.list_services(nacos.ListServiceParam(group_name=self.group, page_no=number, page_size=10))
            for number in range(1, 5)
        ]
        self.assertEqual([(23, 10), (23, 10), (23, 3), (23, 0)], [(page.count, len(page.services)) for page in pages])
        self.assertEqual(names, sorted(name for page in pages for name in page.services))

    @in_loop
    async def test_refused_registration_leaves_the_client_usable(self):
        client = await self.client()
        with self.assertRaisesRegex(nacos.NacosException, "(?i)service"):
            await self.register(client, 9001, service="x" * 600)
        await self.register(client, 9001)
        await self.await_ports([9001], client)
