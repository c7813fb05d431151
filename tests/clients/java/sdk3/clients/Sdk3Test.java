package clients;

import static clients.Checks.eventually;
import static clients.Checks.unique;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.alibaba.nacos.api.config.ConfigService;
import com.alibaba.nacos.api.config.listener.ConfigFuzzyWatchChangeEvent;
import com.alibaba.nacos.api.lock.LockService;
import com.alibaba.nacos.api.lock.NacosLockFactory;
import com.alibaba.nacos.api.naming.NamingService;
import com.alibaba.nacos.api.naming.listener.FuzzyWatchChangeEvent;
import com.alibaba.nacos.client.lock.core.NLock;
import com.alibaba.nacos.client.lock.core.NLockFactory;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

/** What only the 3.x SDK can do. */
class Sdk3Test extends SdkTestBase {
    private final Map<String, String> lastChanges = new ConcurrentHashMap<>();

    @Test
    void fuzzyWatchFollowsConfigs() throws Exception {
        ConfigService client = config();
        assertTrue(client.publishConfig("app-old", group, "a"));
        assertTrue(client.publishConfig("other", group, "a"));
        var watcher = new com.alibaba.nacos.api.config.listener.AbstractFuzzyWatchEventWatcher() {
            @Override
            public void onEvent(ConfigFuzzyWatchChangeEvent event) {
                lastChanges.put(event.getDataId(), event.getChangedType());
            }
        };
        Set<String> initial = client.fuzzyWatchWithGroupKeys("app-*", group, watcher).get(45, TimeUnit.SECONDS);
        assertEquals(Set.of("app-old+" + group + "+public"), initial);
        eventually(Map.of("app-old", "ADD_CONFIG"), () -> lastChanges);

        assertTrue(client.publishConfig("app-new", group, "a"));
        assertTrue(client.removeConfig("app-old", group));
        eventually(Map.of("app-old", "DELETE_CONFIG", "app-new", "ADD_CONFIG"), () -> lastChanges);
    }

    @Test
    void fuzzyWatchFollowsServices() throws Exception {
        NamingService provider = provide(instance(9001));
        var watcher = new com.alibaba.nacos.api.naming.listener.AbstractFuzzyWatchEventWatcher() {
            @Override
            public void onEvent(FuzzyWatchChangeEvent event) {
                lastChanges.put(event.getServiceName(), event.getChangeType());
            }
        };
        var initial = naming().fuzzyWatchWithServiceKeys("orders*", group, watcher).get(45, TimeUnit.SECONDS);
        assertEquals(List.of("public@@" + group + "@@" + service), initial.getData());
        eventually(Map.of(service, "ADD_SERVICE"), () -> lastChanges);

        provider.registerInstance("orders-new", group, instance(9002));
        provider.deregisterInstance(service, group, instance(9001));
        eventually(Map.of(service, "DELETE_SERVICE", "orders-new", "ADD_SERVICE"), () -> lastChanges);
    }

    @Test
    void lockHasOneHolder() throws Exception {
        LockService first = NacosLockFactory.createLockService(Server.properties(""));
        LockService second = NacosLockFactory.createLockService(Server.properties(""));
        try {
            NLock lock = NLockFactory.getLock(unique("job"), 600_000L);
            assertTrue(first.lock(lock));
            assertFalse(second.lock(lock));
            assertTrue(first.unLock(lock));
            assertTrue(second.lock(lock));
        } finally {
            first.shutdown();
            second.shutdown();
        }
    }
}
