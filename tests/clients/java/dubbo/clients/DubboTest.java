package clients;

import static clients.Checks.eventually;
import static clients.Checks.unique;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.alibaba.nacos.api.NacosFactory;
import com.alibaba.nacos.api.config.ConfigService;
import com.alibaba.nacos.api.exception.NacosException;
import com.alibaba.nacos.api.naming.NamingService;
import com.alibaba.nacos.api.naming.pojo.Instance;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.dubbo.config.ReferenceConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;
import org.apache.dubbo.rpc.RpcException;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer.OrderAnnotation;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.TestMethodOrder;

/** A consumer in this JVM and a provider in another. The steps build on each other, since a start is slow. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@TestMethodOrder(OrderAnnotation.class)
class DubboTest {
    private static final String INTERFACE = Greeter.class.getName();
    private static final String NO_PROVIDER = "(no provider)";

    private final String namespace = unique("dubbo");
    private final Map<String, Greeter> greeters = new HashMap<>();

    private ConfigService config;
    private NamingService naming;
    private Application provider;

    @BeforeAll
    void startProviderAndConsumer() throws NacosException, IOException {
        config = NacosFactory.createConfigService(Server.properties(namespace));
        naming = NacosFactory.createNamingService(Server.properties(namespace));
        String settings = """
                dubbo.registry.address=%1$s
                dubbo.metadata-report.address=%1$s
                dubbo.application.register-mode=all
                """.formatted(Provider.address(namespace));
        assertTrue(config.publishConfig("dubbo.properties", "dubbo", settings));

        provider = Application.start("provider", Provider.class, namespace);
        provider.port();

        DubboBootstrap dubbo = Provider.bootstrap("caller", namespace);
        Map<String, ReferenceConfig<Greeter>> references = new HashMap<>();
        for (String mode : Provider.DISCOVERY_MODES) {
            ReferenceConfig<Greeter> reference = new ReferenceConfig<>();
            reference.setInterface(Greeter.class);
            reference.setGroup(mode);
            reference.setCheck(false);
            reference.setTimeout(20_000);
            reference.setParameters(new HashMap<>(Map.of("migration.step", mode)));
            dubbo.reference(reference);
            references.put(mode, reference);
        }
        dubbo.start();
        references.forEach((mode, reference) -> greeters.put(mode, reference.get()));
    }

    @Test
    @Order(1)
    void consumerCallsTheProvider() {
        awaitAnswer("hello 🦀");
    }

    @Test
    @Order(2)
    void registryHoldsTheApplicationAndItsInterfaces() throws NacosException, IOException {
        List<String> address = List.of("127.0.0.1:" + provider.port());
        assertEquals(address, addresses("greeter"));
        for (String mode : Provider.DISCOVERY_MODES) {
            assertEquals(address, addresses("providers:" + INTERFACE + "::" + mode));
        }
    }

    @Test
    @Order(3)
    void metadataCentreHoldsTheMappingAndTheExportedServices() throws NacosException {
        assertEquals("greeter", config.getConfig(INTERFACE, "mapping", 20_000));
        Instance instance = naming.getAllInstances("greeter", false).get(0);
        String revision = instance.getMetadata().get("dubbo.metadata.revision");
        String metadata = String.valueOf(config.getConfig("greeter", revision, 20_000));
        assertTrue(metadata.contains(INTERFACE), metadata);
    }

    @Test
    @Order(4)
    void routingRuleTakesEffectAndIsLifted() throws NacosException {
        String rule = """
                configVersion: v3.0
                scope: application
                key: greeter
                enabled: true
                force: true
                conditions:
                  - method=greet => region=nowhere
                """;
        assertTrue(config.publishConfig("greeter.condition-router", "dubbo", rule));
        awaitAnswer(NO_PROVIDER);
        assertTrue(config.removeConfig("greeter.condition-router", "dubbo"));
        awaitAnswer("hello 🦀");
    }

    @Test
    @Order(5)
    void consumerMovesToAReplacementProvider() throws Exception {
        provider.kill();
        eventually(List.of(), () -> addresses("greeter"));
        provider = Application.start("replacement", Provider.class, namespace);
        provider.port();
        awaitAnswer("hello 🦀");
    }

    private void awaitAnswer(String expected) {
        greeters.forEach((mode, greeter) -> eventually(() -> assertEquals(expected, call(greeter), mode)));
    }

    private static String call(Greeter greeter) {
        try {
            return greeter.greet("🦀");
        } catch (RpcException failure) {
            return failure.getMessage().contains("No provider available") ? NO_PROVIDER : failure.getMessage();
        }
    }

    private List<String> addresses(String service) throws NacosException {
        return naming.getAllInstances(service, false).stream().map(Instance::toInetAddr).toList();
    }
}
