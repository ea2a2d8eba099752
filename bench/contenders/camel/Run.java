import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.camel.Exchange;
import org.apache.camel.Ordered;
import org.apache.camel.Route;
import org.apache.camel.builder.LambdaRouteBuilder;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.impl.DefaultCamelContext;
import org.apache.camel.support.RoutePolicySupport;
import org.apache.camel.support.SynchronizationAdapter;

/** One job, with a context and a clock of its own. Its files are those of internal/job. */
class Run {
    static final String INPUT = "input.txt", OUTPUT = "output.txt";

    final DefaultCamelContext camel = new DefaultCamelContext();
    final Path dir;
    final int count;
    final String from, to;

    volatile long began;
    long total, brokerKiB;

    private final JsonNode job;
    private final CompletableFuture<Long> ended = new CompletableFuture<>();
    private final AtomicLong left = new AtomicLong();

    Run(Path dir) throws Exception {
        this.dir = dir;
        job = new ObjectMapper().readTree(dir.resolve("job.json").toFile());
        count = job.get("Count").asInt();
        from = get("From");
        to = get("To");
        camel.setAutoStartup(false);
        camel.setStreamCaching(false);
    }

    String get(String field) {
        return job.get(field).asText();
    }

    void add(LambdaRouteBuilder routes) throws Exception {
        RouteBuilder.addRoutes(camel, routes);
    }

    /** Starts the context, then the clock, then the routes. */
    void start(long inputs) throws Exception {
        left.set(inputs);
        camel.start();
        began = System.nanoTime();
        camel.getRouteController().startAllRoutes();
    }

    /** Times routes until their source has settled so many exchanges, which includes archiving a file. */
    void consume(long inputs) throws Exception {
        var settled = new SynchronizationAdapter() {
            @Override
            public void onComplete(Exchange exchange) {
                done(1);
            }

            @Override
            public void onFailure(Exchange exchange) {
                ended.completeExceptionally(new IllegalStateException("an input failed", exchange.getException()));
            }

            @Override
            public int getOrder() {
                return Ordered.LOWEST;
            }
        };
        camel.addRoutePolicyFactory((context, id, definition) -> new RoutePolicySupport() {
            @Override
            public void onExchangeBegin(Route route, Exchange exchange) {
                exchange.getExchangeExtension().addOnCompletion(settled);
            }
        });
        start(inputs);
        await();
    }

    /** Stops the clock at the last input. */
    void done(long inputs) {
        if (left.addAndGet(-inputs) <= 0) {
            ended.complete(System.nanoTime());
        }
    }

    void await() throws Exception {
        ended.get();
    }

    void finish() throws Exception {
        double seconds = (ended.get() - began) / 1e9;
        camel.stop();
        new ObjectMapper().writeValue(dir.resolve("result.json").toFile(), Map.of("Seconds", seconds, "Total", total, "BrokerKiB", brokerKiB));
    }

    /** The job's local input folder, polled at once. */
    String inbox() {
        return "file:" + from + "?readLock=none&initialDelay=0";
    }
}
