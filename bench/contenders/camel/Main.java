import java.nio.file.Path;
import java.util.Map;

/** Camel as a contender. Arguments: TASK DIR..., with a job in each DIR. The earlier jobs warm the JVM up. */
public class Main {
    interface Task {
        void run(Run run) throws Exception;
    }

    static final Map<String, Task> TASKS = Map.ofEntries(
        Map.entry("split", LocalRoutes::split),
        Map.entry("split-default", run -> {
            run.camel.setStreamCaching(true);
            LocalRoutes.split(run);
        }),
        Map.entry("route", LocalRoutes::inProcess),
        Map.entry("yaml", LocalRoutes::yaml),
        Map.entry("files", LocalRoutes::files),
        Map.entry("fetch", SftpRoutes::fetch),
        Map.entry("fetch-large", SftpRoutes::fetchLarge),
        Map.entry("upload", SftpRoutes::upload),
        Map.entry("insert-idempotent", SqlRoutes::idempotent),
        Map.entry("insert-batches", SqlRoutes::batches),
        Map.entry("queue", QueueRoutes::queue),
        Map.entry("kafka", KafkaRoutes::oneByOne),
        Map.entry("kafka-batches", KafkaRoutes::batches));

    public static void main(String[] args) {
        try {
            for (int i = 1; i < args.length; i++) {
                var run = new Run(Path.of(args[i]));
                TASKS.get(args[0]).run(run);
                run.finish();
            }
        } catch (Throwable failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }
}
