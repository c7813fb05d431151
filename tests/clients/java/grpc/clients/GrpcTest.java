package clients;

import static clients.Checks.eventually;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.alibaba.nacos.api.config.ConfigService;
import com.alibaba.nacos.api.exception.NacosException;
import com.alibaba.nacos.api.naming.NamingService;
import com.alibaba.nacos.common.utils.MD5Utils;
import java.util.List;
import java.util.concurrent.Callable;
import org.junit.jupiter.api.Test;

/** What the SDK can do since it speaks gRPC. */
class GrpcTest extends SdkTestBase {
    @Test
    void compareAndSwapHasOneWinner() throws NacosException {
        ConfigService client = config();
        assertTrue(client.publishConfig(dataId, group, "base 🦀"));
        String base = MD5Utils.md5Hex("base 🦀", "UTF-8");
        assertTrue(client.publishConfigCas(dataId, group, "winner", base));
        assertFalse(client.publishConfigCas(dataId, group, "loser", base));
        assertEquals("winner", client.getConfig(dataId, group, TIMEOUT_MS));
    }

    @Test
    void batchShrinksOneInstanceAtATime() throws NacosException {
        Callable<List<Integer>> seen = subscribe(naming());
        NamingService provider = naming();
        provider.batchRegisterInstance(service, group, List.of(instance(9001), instance(9002), instance(9003)));
        eventually(List.of(9001, 9002, 9003), seen);
        provider.batchDeregisterInstance(service, group, List.of(instance(9002)));
        eventually(List.of(9001, 9003), seen);
        provider.deregisterInstance(service, group, instance(9001));
        eventually(List.of(9003), seen);
        provider.deregisterInstance(service, group, instance(9003));
        eventually(List.of(), seen);
    }

    @Test
    void secondRegistrationReplacesTheFirst() throws NacosException {
        NamingService provider = provide(instance(9001));
        provider.registerInstance(service, group, instance(9002));
        eventually(List.of(9002), () -> ports(query(provider)));
    }

    @Test
    void instancesGoWhenTheirClientCloses() throws NacosException {
        Callable<List<Integer>> seen = subscribe(naming());
        NamingService leaving = provide(instance(9001));
        provide(instance(9002));
        eventually(List.of(9001, 9002), seen);
        leaving.shutDown();
        eventually(List.of(9002), seen);
    }
}
