package clients;

import java.io.IOException;
import java.util.List;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.web.server.context.WebServerApplicationContext;
import org.springframework.cloud.client.discovery.DiscoveryClient;
import org.springframework.cloud.client.loadbalancer.LoadBalanced;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.client.RestTemplate;

/** A Spring Boot service that calls the providers by their service name. */
@EnableAutoConfiguration
@Import(Consumer.Routes.class)
public class Consumer {
    public static void main(String[] arguments) throws IOException {
        var context = (WebServerApplicationContext) SpringApplication.run(Consumer.class, arguments);
        Application.announce(context.getWebServer().getPort());
    }

    @Bean
    @LoadBalanced
    RestTemplate restTemplate() {
        return new RestTemplate();
    }

    @RestController
    static class Routes {
        private final RestTemplate http;
        private final DiscoveryClient discovery;

        Routes(RestTemplate http, DiscoveryClient discovery) {
            this.http = http;
            this.discovery = discovery;
        }

        @GetMapping("/call")
        String call() {
            return http.getForObject("http://provider/name", String.class);
        }

        @GetMapping("/services")
        List<String> services() {
            return discovery.getServices().stream().sorted().toList();
        }

        @GetMapping("/weights")
        List<String> weights() {
            return discovery.getInstances("provider").stream()
                    .map(instance -> instance.getMetadata().get("nacos.weight"))
                    .sorted()
                    .toList();
        }
    }
}
