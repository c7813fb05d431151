package clients;

import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.time.Duration;
import java.util.UUID;
import java.util.concurrent.Callable;
import org.awaitility.core.ThrowingRunnable;

/** Helpers that every Java suite shares. */
public final class Checks {
    private static final Duration PATIENCE = Duration.ofSeconds(45);

    private Checks() {}

    /** A name that no other test or run uses. */
    public static String unique(String prefix) {
        return prefix + "-" + UUID.randomUUID().toString().substring(0, 8);
    }

    /** Repeats the assertion until it holds. */
    public static void eventually(ThrowingRunnable assertion) {
        await().atMost(PATIENCE).pollDelay(Duration.ZERO).pollInSameThread().untilAsserted(assertion);
    }

    /** Waits until the value is the expected one. */
    public static <T> void eventually(T expected, Callable<T> actual) {
        eventually(() -> assertEquals(expected, actual.call()));
    }
}
