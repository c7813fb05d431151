package clients;

import static clients.Checks.eventually;
import static clients.Checks.unique;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.alibaba.nacos.api.exception.NacosException;
import com.alibaba.nacos.api.naming.NamingService;
import com.alibaba.nacos.api.naming.pojo.Instance;
import com.alibaba.nacos.api.naming.pojo.ListView;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** The registry, as every generation of the SDK uses it. */
class NamingTest extends SdkTestBase {
    @Test
    void registersAndDeregisters() throws NacosException {
        NamingService consumer = naming();
        assertEquals(List.of(), query(consumer));
        assertEquals("UP", consumer.getServerStatus());

        Map<String, String> metadata = Map.of("zone", "东 🦀 a+b&c=%", "methods", "call,".repeat(1000));
        Instance sent = instance(9001);
        sent.setClusterName("east");
        sent.setWeight(2.5);
        sent.setMetadata(metadata);
        NamingService provider = provide(sent);

        eventually(List.of(9001), () -> ports(query(consumer)));
        Instance found = query(consumer).get(0);
        assertEquals("127.0.0.1", found.getIp());
        assertEquals("east", found.getClusterName());
        assertEquals(group + "@@" + service, found.getServiceName());
        assertEquals(2.5, found.getWeight());
        assertEquals(metadata, found.getMetadata());
        assertTrue(found.isHealthy() && found.isEnabled() && found.isEphemeral());

        provider.deregisterInstance(service, group, sent);
        eventually(List.of(), () -> query(consumer));
    }

    @Test
    void selectionLeavesOutDisabledAndWeightlessInstances() throws NacosException {
        Instance disabled = instance(9001);
        disabled.setEnabled(false);
        provide(disabled);
        Instance weightless = instance(9002);
        weightless.setWeight(0);
        provide(weightless);
        provide(instance(9003));

        NamingService consumer = naming();
        eventually(List.of(9002, 9003), () -> ports(query(consumer)));
        assertEquals(List.of(9003), ports(consumer.selectInstances(service, group, true, false)));
        assertEquals(9003, consumer.selectOneHealthyInstance(service, group, false).getPort());
    }

    @Test
    void clustersFilterQueriesAndSubscriptions() throws NacosException {
        Callable<List<Integer>> east = subscribe(naming(), "east");
        int port = 9001;
        for (String cluster : List.of("west", "north", "east")) {
            Instance instance = instance(port++);
            instance.setClusterName(cluster);
            provide(instance);
        }
        eventually(List.of(9003), east);
        List<Instance> found = naming().getAllInstances(service, group, List.of("west", "east"), false);
        assertEquals(List.of(9001, 9003), ports(found));
    }

    @Test
    void subscriberFollowsEveryChange() throws NacosException {
        NamingService first = provide(instance(9001));
        NamingService consumer = naming();
        Callable<List<Integer>> seen = subscribe(consumer);
        eventually(List.of(9001), seen);

        NamingService second = provide(instance(9002));
        eventually(List.of(9001, 9002), seen);
        first.deregisterInstance(service, group, instance(9001));
        eventually(List.of(9002), seen);

        Instance heavier = instance(9002);
        heavier.setWeight(7);
        second.registerInstance(service, group, heavier);
        eventually(7.0, () -> consumer.getAllInstances(service, group).get(0).getWeight());
        second.deregisterInstance(service, group, heavier);
        eventually(List.of(), seen);
    }

    @Test
    void persistentInstanceOutlivesItsClient() throws NacosException, IOException {
        try (ServerSocket probed = new ServerSocket(0, 50, InetAddress.getLoopbackAddress())) {
            Instance database = instance(probed.getLocalPort());
            database.setEphemeral(false);
            provide(database).shutDown();

            NamingService other = naming();
            eventually(List.of(database.getPort()), () -> ports(query(other)));
            assertFalse(query(other).get(0).isEphemeral());
            other.deregisterInstance(service, group, database);
            eventually(List.of(), () -> query(other));
        }
    }

    @Test
    void namespacesAndGroupsAreSeparate() throws NacosException {
        NamingService own = naming(unique("team"));
        own.registerInstance(service, group, instance(9001));
        provide(instance(9002));
        NamingService named = naming("public");
        eventually(List.of(9001), () -> ports(query(own)));
        eventually(List.of(9002), () -> ports(query(named)));
        assertEquals(List.of(), named.getAllInstances(service, false));
    }

    @Test
    void listsServicesByPage() throws NacosException {
        NamingService client = naming();
        List<String> names = IntStream.range(10, 33).mapToObj(n -> "service-" + n).toList();
        for (String name : names) {
            client.registerInstance(name, group, instance(9001));
        }
        eventually(23, () -> client.getServicesOfServer(1, Integer.MAX_VALUE, group).getData().size());

        List<String> listed = new ArrayList<>();
        List<Integer> sizes = new ArrayList<>();
        for (int number = 1; number <= 4; number++) {
            ListView<String> page = client.getServicesOfServer(number, 10, group);
            assertEquals(23, page.getCount());
            sizes.add(page.getData().size());
            listed.addAll(page.getData());
        }
        assertEquals(List.of(10, 10, 3, 0), sizes);
        assertEquals(names, listed.stream().sorted().toList());
    }

    @Test
    void refusedRegistrationLeavesTheClientUsable() throws NacosException {
        NamingService client = naming();
        NacosException refusal =
                assertThrows(NacosException.class, () -> client.registerInstance(unique("bad"), group, instance(70_000)));
        assertTrue(refusal.getMessage().contains("port"), refusal.getMessage());
        client.registerInstance(service, group, instance(9001));
        eventually(List.of(9001), () -> ports(query(client)));
    }
}
