package clients;

import static clients.Checks.unique;

import com.alibaba.nacos.api.NacosFactory;
import com.alibaba.nacos.api.config.ConfigService;
import com.alibaba.nacos.api.exception.NacosException;
import com.alibaba.nacos.api.naming.NamingService;
import com.alibaba.nacos.api.naming.listener.NamingEvent;
import com.alibaba.nacos.api.naming.pojo.Instance;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.AfterAll;

/** Gives each test names of its own, and closes the clients that the tests opened. */
abstract class SdkTestBase {
    static final long TIMEOUT_MS = 20_000;
    private static final List<AutoCloseable> OPENED = new ArrayList<>();

    final String group = unique("GROUP");
    final String dataId = unique("app") + ".properties";
    final String service = unique("orders");

    /** Closes the clients together, because one of the 1.x SDK takes up to 10 s. */
    @AfterAll
    static void closeClients() throws InterruptedException, ExecutionException {
        for (Future<Void> closing : OPENED.stream().map(SdkTestBase::closeInBackground).toList()) {
            closing.get();
        }
        OPENED.clear();
    }

    static Future<Void> closeInBackground(AutoCloseable client) {
        FutureTask<Void> closing = new FutureTask<>(() -> {
            client.close();
            return null;
        });
        new Thread(closing).start();
        return closing;
    }

    ConfigService config() throws NacosException {
        return config("");
    }

    ConfigService config(String namespace) throws NacosException {
        return config(Server.properties(namespace));
    }

    ConfigService config(Properties properties) throws NacosException {
        ConfigService client = NacosFactory.createConfigService(properties);
        OPENED.add(client::shutDown);
        return client;
    }

    NamingService naming() throws NacosException {
        return naming("");
    }

    NamingService naming(String namespace) throws NacosException {
        NamingService client = NacosFactory.createNamingService(Server.properties(namespace));
        OPENED.add(client::shutDown);
        return client;
    }

    static Instance instance(int port) {
        Instance instance = new Instance();
        instance.setIp("127.0.0.1");
        instance.setPort(port);
        return instance;
    }

    /** Registers through a new client, because a gRPC connection holds one instance of a service. */
    NamingService provide(Instance instance) throws NacosException {
        NamingService provider = naming();
        provider.registerInstance(service, group, instance);
        return provider;
    }

    /** Asks the server, not the client's cache. */
    List<Instance> query(NamingService client) throws NacosException {
        return client.getAllInstances(service, group, false);
    }

    /** Subscribes, and returns a view of the ports in the latest event. */
    Callable<List<Integer>> subscribe(NamingService client, String... clusters) throws NacosException {
        AtomicReference<List<Integer>> latest = new AtomicReference<>();
        client.subscribe(
                service, group, List.of(clusters), event -> latest.set(ports(((NamingEvent) event).getInstances())));
        return latest::get;
    }

    static List<Integer> ports(List<Instance> instances) {
        return instances.stream().map(Instance::getPort).sorted().toList();
    }
}
