package clients;

import java.io.IOException;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.web.server.context.WebServerApplicationContext;
import org.springframework.cloud.context.config.annotation.RefreshScope;
import org.springframework.context.annotation.Import;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** A Spring Boot service that registers itself and takes its greeting from a config. */
@EnableAutoConfiguration
@Import(Provider.Routes.class)
public class Provider {
    public static void main(String[] arguments) throws IOException {
        var context = (WebServerApplicationContext) SpringApplication.run(Provider.class, arguments);
        Application.announce(context.getWebServer().getPort());
    }

    @RefreshScope
    @RestController
    static class Routes {
        @Value("${shop.greeting}")
        private String greeting;

        @Value("${shop.provider}")
        private String name;

        @GetMapping("/greeting")
        String greeting() {
            return greeting;
        }

        @GetMapping("/name")
        String name() {
            return name;
        }
    }
}
