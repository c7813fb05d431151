package clients;

/** The service that the provider exports. */
public interface Greeter {
    String greet(String name);
}
