package clients;

import static clients.Checks.eventually;
import static clients.Checks.unique;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.alibaba.nacos.api.config.ConfigService;
import com.alibaba.nacos.api.config.listener.AbstractListener;
import com.alibaba.nacos.api.exception.NacosException;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Config, as every generation of the SDK uses it. */
class ConfigTest extends SdkTestBase {
    private static final String DELETED = "(deleted)";

    @Test
    void publishesReplacesAndRemoves() throws NacosException {
        ConfigService client = config();
        assertNull(get(client));
        publish(client, "a=1");
        assertEquals("a=1", get(client));
        assertTrue(client.publishConfig(dataId, group, "a: 2", "yaml"));
        assertEquals("a: 2", get(client));
        assertTrue(client.removeConfig(dataId, group));
        assertNull(get(client));
        assertTrue(client.removeConfig(dataId, group));
        assertEquals("UP", client.getServerStatus());
    }

    @Test
    void returnsContentByteForByte() throws NacosException {
        String content = " x=🦀 配置\r\ny=a+b%20&c=\"\\\t\r\n\n";
        publish(config(), content);
        assertEquals(content, get(config()));
    }

    @Test
    void storesSeveralMegabytes() throws NacosException {
        String content = "key=0123456789abcdefghijk-🦀\r\n".repeat(100_000);
        publish(config(), content);
        assertTrue(content.equals(get(config())), "the content changed");
    }

    @ParameterizedTest(name = "listener in \"{0}\", publisher in \"{1}\"")
    @CsvSource({"'',''", "'',public", "public,''", "staging,staging"})
    void listenerHearsCreationChangeAndDeletion(String listenerNamespace, String publisherNamespace)
            throws NacosException {
        List<String> heard = listen(config(listenerNamespace));
        ConfigService publisher = config(publisherNamespace);
        publish(publisher, "v=1");
        eventually(List.of("v=1"), () -> heard);
        publish(publisher, "v=🦀\r\n");
        eventually(List.of("v=1", "v=🦀\r\n"), () -> heard);
        assertTrue(publisher.removeConfig(dataId, group));
        eventually(List.of("v=1", "v=🦀\r\n", DELETED), () -> heard);
    }

    @Test
    void burstOfPublishesEndsOnTheLast() throws NacosException {
        List<String> heard = listen(config());
        ConfigService publisher = config();
        publish(publisher, "0");
        eventually(List.of("0"), () -> heard);
        for (int version = 1; version <= 50; version++) {
            publish(publisher, Integer.toString(version));
        }
        eventually("50", () -> heard.get(heard.size() - 1));
        List<Integer> versions = heard.stream().map(Integer::valueOf).toList();
        assertEquals(versions.stream().sorted().toList(), versions);
    }

    @Test
    void namespacesAreSeparate() throws NacosException {
        ConfigService own = config(unique("team"));
        ConfigService unnamed = config();
        publish(own, "own");
        assertNull(get(unnamed));
        publish(unnamed, "default");
        assertEquals("own", get(own));
        assertEquals("default", get(config("public")));
    }

    @Test
    void refusedPublishLeavesTheClientUsable() throws NacosException {
        ConfigService client = config();
        assertFalse(client.publishConfig("x".repeat(300), group, "a=1"));
        publish(client, "a=1");
        assertEquals("a=1", get(client));
    }

    private void publish(ConfigService client, String content) throws NacosException {
        assertTrue(client.publishConfig(dataId, group, content), "the publish was refused");
    }

    private String get(ConfigService client) throws NacosException {
        return client.getConfig(dataId, group, TIMEOUT_MS);
    }

    private List<String> listen(ConfigService client) throws NacosException {
        List<String> heard = new CopyOnWriteArrayList<>();
        client.addListener(dataId, group, new AbstractListener() {
            @Override
            public void receiveConfigInfo(String content) {
                heard.add(content == null ? DELETED : content);
            }
        });
        return heard;
    }
}
