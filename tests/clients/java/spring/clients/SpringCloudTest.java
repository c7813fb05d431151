package clients;

import static clients.Checks.eventually;
import static clients.Checks.unique;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer.OrderAnnotation;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.TestMethodOrder;

/** Two providers and a consumer, each in its own JVM. The steps build on each other, since a start is slow. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@TestMethodOrder(OrderAnnotation.class)
class SpringCloudTest {
    private static final int CALLS = 200;

    private final String namespace = unique("shop");
    private final String group = unique("GROUP");
    private final HttpClient http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    private Application light;
    private Application heavy;
    private Application consumer;

    @BeforeAll
    void startApplications() throws Exception {
        publishGreeting("你好 🦀");
        light = start("light", Provider.class, "provider", 1);
        heavy = start("heavy", Provider.class, "provider", 9);
        consumer = start("consumer", Consumer.class, "consumer", 1);
        light.port();
        heavy.port();
        consumer.port();
    }

    @Test
    @Order(1)
    void loadsConfigAtStart() throws Exception {
        assertEquals("你好 🦀", get(light, "/greeting"));
    }

    @Test
    @Order(2)
    void refreshesAValueOnPublish() throws Exception {
        publishGreeting("welcome");
        eventually("welcome", () -> get(light, "/greeting"));
        eventually("welcome", () -> get(heavy, "/greeting"));
    }

    @Test
    @Order(3)
    void healthIndicatorsAreUp() throws Exception {
        JsonNode health = new ObjectMapper().readTree(get(consumer, "/actuator/health"));
        assertEquals("UP", health.at("/components/nacosConfig/status").asText(), health.toString());
        assertEquals("UP", health.at("/components/nacosDiscovery/status").asText(), health.toString());
    }

    @Test
    @Order(4)
    void discoversTheServicesOfItsGroup() {
        eventually("[\"consumer\",\"provider\"]", () -> get(consumer, "/services"));
    }

    @Test
    @Order(5)
    void callsFollowRegisteredWeights() throws Exception {
        awaitWeights("[\"1.0\",\"9.0\"]");
        assertMostCallsReach("heavy");
    }

    @Test
    @Order(6)
    void callsStopReachingAnInstanceTakenOffline() throws Exception {
        editInstance(heavy, 9, false);
        awaitWeights("[\"1.0\"]");
        assertEquals(Map.of("light", CALLS), countCalls());
        editInstance(heavy, 9, true);
        awaitWeights("[\"1.0\",\"9.0\"]");
    }

    @Test
    @Order(7)
    void instanceTakesItselfOfflineThroughTheActuator() throws Exception {
        setStatus(light, "DOWN");
        awaitWeights("[\"9.0\"]");
        setStatus(light, "UP");
        awaitWeights("[\"1.0\",\"9.0\"]");
    }

    @Test
    @Order(8)
    void callsFollowAnOperatorsWeight() throws Exception {
        editInstance(light, 81, true);
        awaitWeights("[\"81.0\",\"9.0\"]");
        assertMostCallsReach("light");
    }

    @Test
    @Order(9)
    void callsStopReachingACrashedInstance() throws Exception {
        light.kill();
        awaitWeights("[\"9.0\"]");
        assertEquals(Map.of("heavy", CALLS), countCalls());
    }

    private Application start(String name, Class<?> main, String service, int weight) throws IOException {
        return Application.start(
                name,
                main,
                "--spring.application.name=" + service,
                "--spring.cloud.nacos.discovery.weight=" + weight,
                "--shop.namespace=" + namespace,
                "--shop.group=" + group,
                "--shop.provider=" + name);
    }

    private void awaitWeights(String weights) {
        eventually(weights, () -> get(consumer, "/weights"));
    }

    /** At nine to one, chance breaks either bound in fewer than one run in a billion. */
    private void assertMostCallsReach(String provider) throws Exception {
        Map<String, Integer> counts = countCalls();
        int reached = counts.getOrDefault(provider, 0);
        assertTrue(reached > CALLS * 0.7 && reached < CALLS, counts.toString());
    }

    private Map<String, Integer> countCalls() throws Exception {
        Map<String, Integer> counts = new HashMap<>();
        for (int call = 0; call < CALLS; call++) {
            counts.merge(get(consumer, "/call"), 1, Integer::sum);
        }
        return counts;
    }

    private void publishGreeting(String greeting) throws Exception {
        String content = "shop:\n  greeting: " + greeting + "\n";
        operate("POST", "/v1/cs/configs", Map.of(
                "tenant", namespace, "group", group, "dataId", "shop.yaml", "type", "yaml", "content", content));
    }

    private void editInstance(Application provider, int weight, boolean enabled) throws Exception {
        operate("PUT", "/v1/ns/instance", Map.of(
                "namespaceId", namespace, "groupName", group, "serviceName", "provider",
                "ip", "127.0.0.1", "port", provider.port(), "weight", weight, "enabled", enabled));
    }

    /** Calls the HTTP API as an operator's script would. */
    private void operate(String method, String route, Map<String, Object> parameters) throws Exception {
        Map<String, Object> fields = new HashMap<>(parameters);
        if (!Server.USERNAME.isEmpty()) {
            fields.putAll(Map.of("username", Server.USERNAME, "password", Server.PASSWORD));
        }
        String form = fields.entrySet().stream()
                .map(field -> field.getKey() + "=" + URLEncoder.encode(field.getValue().toString(), UTF_8))
                .collect(Collectors.joining("&"));
        send(HttpRequest.newBuilder(URI.create("http://" + Server.ADDRESS + "/nacos" + route))
                .header("Content-Type", "application/x-www-form-urlencoded")
                .method(method, BodyPublishers.ofString(form)));
    }

    private void setStatus(Application provider, String status) throws Exception {
        send(request(provider, "/actuator/serviceregistry")
                .header("Content-Type", "application/json")
                .POST(BodyPublishers.ofString("{\"status\":\"" + status + "\"}")));
    }

    private String get(Application application, String route) throws Exception {
        return send(request(application, route));
    }

    private static HttpRequest.Builder request(Application application, String route) throws IOException {
        return HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + application.port() + route));
    }

    private String send(HttpRequest.Builder request) throws Exception {
        HttpResponse<String> response =
                http.send(request.timeout(Duration.ofMinutes(1)).build(), BodyHandlers.ofString());
        assertEquals(2, response.statusCode() / 100, response + ": " + response.body());
        return response.body();
    }
}
