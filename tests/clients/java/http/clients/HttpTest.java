package clients;

import static clients.Checks.eventually;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.alibaba.nacos.api.NacosFactory;
import com.alibaba.nacos.api.exception.NacosException;
import com.alibaba.nacos.api.naming.NamingMaintainService;
import com.alibaba.nacos.api.naming.NamingService;
import com.alibaba.nacos.api.naming.PreservedMetadataKeys;
import com.alibaba.nacos.api.naming.pojo.Instance;
import com.alibaba.nacos.api.naming.pojo.Service;
import com.alibaba.nacos.client.naming.core.PushReceiver;
import com.alibaba.nacos.client.utils.LogUtils;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.logging.Logger;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** What only the 1.x SDK relies on: heartbeats, UDP pushes and the HTTP maintenance calls. */
class HttpTest extends SdkTestBase {
    private static final Logger NAMING_LOG = Logger.getLogger(LogUtils.NAMING_LOGGER.getName());
    private static NamingMaintainService operator;

    @BeforeAll
    static void connectOperator() throws NacosException {
        operator = NacosFactory.createMaintainService(Server.properties(""));
    }

    @AfterAll
    static void closeOperator() throws NacosException {
        operator.shutDown();
    }

    @Test
    void silentInstanceTurnsUnhealthyThenGoes() throws Exception {
        provide(quickBeating(9001));
        NamingService silent = provide(quickBeating(9002));
        NamingService consumer = naming();
        eventually(List.of(9001, 9002), () -> ports(consumer.selectInstances(service, group, true, false)));
        Future<Void> closing = closeInBackground(silent::shutDown);
        eventually(List.of(9002), () -> ports(consumer.selectInstances(service, group, false, false)));
        eventually(List.of(9001), () -> ports(query(consumer)));
        eventually(List.of(9001), () -> ports(consumer.selectInstances(service, group, true, false)));
        closing.get();
    }

    @Test
    void heartbeatBringsBackARemovedInstance() throws NacosException {
        Instance instance = quickBeating(9001);
        provide(instance);
        NamingService other = naming();
        // The first beat is a full one, and the later ones are light.
        for (int beat = 0; beat < 2; beat++) {
            other.deregisterInstance(service, group, instance);
            eventually(List.of(9001), () -> ports(query(other)));
            assertEquals(instance.getMetadata(), query(other).get(0).getMetadata());
        }
    }

    /** Polling would also bring the change, so only the log of the {@link PushReceiver} proves a push. */
    @Test
    void changesArriveOverUdp() throws NacosException {
        List<String> pushes = new CopyOnWriteArrayList<>();
        NAMING_LOG.setFilter(record -> {
            if (record.getMessage().startsWith("received push data") && record.getMessage().contains(service)) {
                pushes.add(record.getMessage());
            }
            return true;
        });
        provide(instance(9001));
        Callable<List<Integer>> seen = subscribe(naming());
        eventually(List.of(9001), seen);

        Instance compressed = instance(9002);
        compressed.setMetadata(Map.of("methods", "call,".repeat(1000)));
        provide(compressed);
        eventually(() -> assertTrue(pushes.stream().anyMatch(push -> push.contains("call,")), "no push came"));
        eventually(List.of(9001, 9002), seen);
    }

    @Test
    void operatorTakesAnInstanceOfflineAndBack() throws NacosException {
        provide(instance(9001));
        provide(instance(9002));
        NamingService consumer = naming();
        Callable<List<Integer>> seen = subscribe(consumer);
        eventually(List.of(9001, 9002), seen);

        Instance edited = instance(9001);
        edited.setEnabled(false);
        operator.updateInstance(service, group, edited);
        eventually(List.of(9002), seen);

        edited.setEnabled(true);
        edited.setWeight(5);
        operator.updateInstance(service, group, edited);
        eventually(List.of(9001, 9002), seen);
        assertEquals(6, query(consumer).stream().mapToDouble(Instance::getWeight).sum());
    }

    @Test
    void operatorCreatesEditsAndDeletesAService() throws NacosException {
        operator.createService(service, group, 0.25f);
        assertEquals(0.25f, operator.queryService(service, group).getProtectThreshold());
        operator.updateService(service, group, 0.5f, Map.of("owner", "shop"));
        Service found = operator.queryService(service, group);
        assertEquals(0.5f, found.getProtectThreshold());
        assertEquals(Map.of("owner", "shop"), found.getMetadata());
        assertTrue(operator.deleteService(service, group));
        assertEquals(0, naming().getServicesOfServer(1, 10, group).getCount());
    }

    private static Instance quickBeating(int port) {
        Instance instance = instance(port);
        instance.setMetadata(Map.of(
                PreservedMetadataKeys.HEART_BEAT_INTERVAL, "500",
                PreservedMetadataKeys.HEART_BEAT_TIMEOUT, "2000",
                PreservedMetadataKeys.IP_DELETE_TIMEOUT, "10000"));
        return instance;
    }
}
