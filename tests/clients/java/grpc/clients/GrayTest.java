package clients;

import static clients.Checks.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.alibaba.nacos.api.config.ConfigService;
import com.alibaba.nacos.api.config.listener.AbstractListener;
import com.alibaba.nacos.api.exception.NacosException;
import com.alibaba.nacos.client.utils.EnvUtil;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.URI;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Gray release, as listeners see it. The SDK cannot start or end one, so the test does that over HTTP. */
class GrayTest extends SdkTestBase {
    private ConfigService publisher;

    @BeforeEach
    void publishMain() throws NacosException {
        publisher = config();
        assertTrue(publisher.publishConfig(dataId, group, "main"));
    }

    @Test
    void byAddress() throws Exception {
        Follower client = new Follower(publisher);
        release("elsewhere", "betaIps=127.0.0.9");
        assertTrue(publisher.publishConfig(dataId, group, "second"));
        client.endsOn("second");
        release("trial", "betaIps=127.0.0.9,127.0.0.1");
        client.endsOn("trial");
        call("DELETE", "/gray", "grayName=beta");
        client.endsOn("second");

        release("promoted", "betaIps=127.0.0.9");
        call("POST", "/gray/promote", "grayName=beta");
        client.endsOn("promoted");
    }

    @Test
    void byTag() throws Exception {
        Follower other = new Follower(publisher);
        Follower chosen;
        // The SDK has one tag a process, and reads it when a client first connects.
        EnvUtil.setSelfEnv(Map.of("Vipserver-Tag", List.of("canary")));
        try {
            chosen = new Follower(config());
        } finally {
            EnvUtil.setSelfEnv(Map.of());
        }
        stopAndPromote(chosen, other, "tag=canary", "tag_canary");
    }

    @Test
    void byLabel() throws Exception {
        stopAndPromote(labelled("east"), labelled("west"), "grayRuleExp=zone%3Deast", "label_zone");
    }

    private Follower labelled(String zone) throws NacosException {
        Properties properties = Server.properties("");
        properties.setProperty("nacos.app.conn.labels", "zone=" + zone);
        return new Follower(config(properties));
    }

    private void stopAndPromote(Follower chosen, Follower other, String rule, String name) throws Exception {
        release("trial", rule);
        chosen.endsOn("trial");
        other.endsOn("main");
        assertTrue(publisher.publishConfig(dataId, group, "second"));
        other.endsOn("second");
        chosen.endsOn("trial");
        call("DELETE", "/gray", "grayName=" + name);
        chosen.endsOn("second");

        // With no pause, so that notices overtake the clients' reads.
        for (int round = 0; round < 5; round++) {
            release("stopped-" + round, rule);
            call("DELETE", "/gray", "grayName=" + name);
        }
        release("promoted", rule);
        call("POST", "/gray/promote", "grayName=" + name);
        chosen.endsOn("promoted");
        other.endsOn("promoted");
        assertTrue(publisher.publishConfig(dataId, group, "third"));
        chosen.endsOn("third");
    }

    private void release(String content, String rule) throws IOException {
        call("POST", "", "content=" + content + "&" + rule);
    }

    private void call(String method, String route, String fields) throws IOException {
        String server = Server.ADDRESS.contains("://") ? Server.ADDRESS : "http://" + Server.ADDRESS;
        String query = "?dataId=" + dataId + "&groupName=" + group + "&" + fields;
        URI uri = URI.create(server + "/nacos/v3/admin/cs/config" + route + query);
        HttpURLConnection request = (HttpURLConnection) uri.toURL().openConnection();
        request.setRequestMethod(method);
        if (!Server.USERNAME.isEmpty()) {
            byte[] login = (Server.USERNAME + ":" + Server.PASSWORD).getBytes(UTF_8);
            request.setRequestProperty("Authorization", "Basic " + Base64.getEncoder().encodeToString(login));
        }
        assertEquals(200, request.getResponseCode(), method + " " + uri);
        request.disconnect();
    }

    /** A client that listens to the test's config. */
    private final class Follower {
        private final ConfigService client;
        private final AtomicReference<String> heard = new AtomicReference<>();

        Follower(ConfigService client) throws NacosException {
            this.client = client;
            String first = client.getConfigAndSignListener(dataId, group, TIMEOUT_MS, new AbstractListener() {
                @Override
                public void receiveConfigInfo(String content) {
                    heard.set(content);
                }
            });
            heard.compareAndSet(null, first);
        }

        void endsOn(String content) throws NacosException {
            eventually(content, heard::get);
            assertEquals(content, client.getConfig(dataId, group, TIMEOUT_MS));
        }
    }
}
