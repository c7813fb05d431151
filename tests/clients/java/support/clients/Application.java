package clients;

import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** A program in a JVM of its own, started with this JVM's class path and options. */
public final class Application {
    private static final String PORT_FILE = "port.file";

    private final Process process;
    private final Path portFile;

    private Application(Process process, Path portFile) {
        this.process = process;
        this.portFile = portFile;
    }

    /** Starts the program, with its output in {@code NAME.log} and a home folder of its own. */
    public static Application start(String name, Class<?> main, String... arguments) throws IOException {
        Path home = Files.createDirectory(Path.of(name).toAbsolutePath());
        Path portFile = home.resolve("port");
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.addAll(List.of("-Duser.home=" + home, "-D" + PORT_FILE + "=" + portFile));
        command.addAll(List.of("-cp", System.getProperty("java.class.path"), main.getName()));
        command.addAll(List.of(arguments));
        Process process = new ProcessBuilder(command)
                .redirectErrorStream(true)
                .redirectOutput(Path.of(name + ".log").toFile())
                .start();
        Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
        return new Application(process, portFile);
    }

    /** Called by the program once it serves. */
    public static void announce(int port) throws IOException {
        Files.writeString(Path.of(System.getProperty(PORT_FILE)), Integer.toString(port));
    }

    /** Waits until the program serves. */
    public int port() throws IOException {
        await().atMost(Duration.ofMinutes(3))
                .pollDelay(Duration.ZERO)
                .failFast("the application exited", () -> !process.isAlive())
                .until(() -> Files.exists(portFile) && Files.size(portFile) > 0);
        return Integer.parseInt(Files.readString(portFile));
    }

    /** Ends the program as a crash would, so that it deregisters nothing. */
    public void kill() throws InterruptedException {
        process.destroyForcibly().waitFor(1, TimeUnit.MINUTES);
    }
}
