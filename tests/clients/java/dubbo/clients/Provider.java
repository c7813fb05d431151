package clients;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import org.apache.dubbo.config.ApplicationConfig;
import org.apache.dubbo.config.ConfigCenterConfig;
import org.apache.dubbo.config.ProtocolConfig;
import org.apache.dubbo.config.ServiceConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;

/** A Dubbo provider. It is told only of the config centre, which names the registry and the metadata centre. */
public final class Provider {
    /** The service is exported once for each way in which Dubbo 3 discovers providers. */
    static final String[] DISCOVERY_MODES = {"FORCE_APPLICATION", "FORCE_INTERFACE"};

    private Provider() {}

    public static void main(String[] arguments) throws IOException {
        int port = freePort();
        DubboBootstrap dubbo = bootstrap("greeter", arguments[0]).protocol(new ProtocolConfig("dubbo", port));
        for (String mode : DISCOVERY_MODES) {
            ServiceConfig<Greeter> service = new ServiceConfig<>();
            service.setInterface(Greeter.class);
            service.setGroup(mode);
            service.setRef(name -> "hello " + name);
            dubbo.service(service);
        }
        dubbo.start();
        Application.announce(port);
        dubbo.await();
    }

    static DubboBootstrap bootstrap(String name, String namespace) {
        ApplicationConfig application = new ApplicationConfig(name);
        application.setQosEnable(false);
        application.setMetadataType("remote");
        ConfigCenterConfig configCentre = new ConfigCenterConfig();
        configCentre.setAddress(address(namespace));
        configCentre.setNamespace(namespace);
        return DubboBootstrap.getInstance().application(application).configCenter(configCentre);
    }

    static String address(String namespace) {
        String address = "nacos://" + Server.ADDRESS + "?namespace=" + namespace;
        return Server.USERNAME.isEmpty()
                ? address
                : address + "&username=" + Server.USERNAME + "&password=" + Server.PASSWORD;
    }

    private static int freePort() throws IOException {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        }
    }
}
