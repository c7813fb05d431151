package clients;

import com.alibaba.nacos.api.PropertyKeyConst;
import java.util.Properties;

/** The server under test, as the environment describes it. */
public final class Server {
    public static final String ADDRESS = System.getenv("NACOS_SERVER");
    public static final String USERNAME = System.getenv().getOrDefault("NACOS_USERNAME", "");
    public static final String PASSWORD = System.getenv().getOrDefault("NACOS_PASSWORD", "");

    private Server() {}

    /** Settings for an SDK client. An empty namespace leaves the SDK's default in place. */
    public static Properties properties(String namespace) {
        Properties properties = new Properties();
        properties.setProperty(PropertyKeyConst.SERVER_ADDR, ADDRESS);
        if (!namespace.isEmpty()) {
            properties.setProperty(PropertyKeyConst.NAMESPACE, namespace);
        }
        if (!USERNAME.isEmpty()) {
            properties.setProperty(PropertyKeyConst.USERNAME, USERNAME);
            properties.setProperty(PropertyKeyConst.PASSWORD, PASSWORD);
        }
        return properties;
    }
}
