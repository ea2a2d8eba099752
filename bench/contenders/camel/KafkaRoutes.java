import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;

/** From topic to topic. */
class KafkaRoutes {
    static final String BYTES = "org.apache.kafka.common.serialization.ByteArray";

    static String source(Run run) {
        return "kafka:" + run.from + "?brokers=" + run.get("Addr") + "&groupId=" + run.to + "&autoOffsetReset=earliest&isolationLevel=read_committed"
            + "&keyDeserializer=" + BYTES + "Deserializer&valueDeserializer=" + BYTES + "Deserializer&pollTimeoutMs=100&autoCommitIntervalMs=500";
    }

    static String target(Run run) {
        return "kafka:" + run.to + "?brokers=" + run.get("Addr") + "&keySerializer=" + BYTES + "Serializer&valueSerializer=" + BYTES + "Serializer"
            + "&lingerMs=0&recordMetadata=false";
    }

    /** Its share is small, so its clock starts anew at the first record. */
    static void oneByOne(Run run) throws Exception {
        var first = new boolean[] {true};
        run.add(r -> r.from(source(run)).process(exchange -> {
            if (first[0]) {
                first[0] = false;
                run.began = System.nanoTime();
            }
        }).to(target(run)));
        run.consume(run.count);
        awaitCommits(run);
    }

    /** Camel commits once a batch's exchange is complete. */
    static void batches(Run run) throws Exception {
        run.add(r -> r.from(source(run) + "&batching=true&maxPollRecords=2000&maxPartitionFetchBytes=4194304")
            .to(target(run) + "&producerBatchSize=1000000")
            .process(exchange -> run.done(exchange.getIn().getBody(List.class).size())));
        run.start(run.count);
        run.await();
        awaitCommits(run);
    }

    /** Comes after the clock has stopped. A stop does not always commit what was done. */
    static void awaitCommits(Run run) throws Exception {
        try (var admin = Admin.create(Map.<String, Object>of("bootstrap.servers", run.get("Addr")))) {
            for (int tries = 0; tries < 200; tries++) {
                var offsets = admin.listConsumerGroupOffsets(run.to).partitionsToOffsetAndMetadata().get();
                if (offsets.values().stream().mapToLong(committed -> committed.offset()).sum() >= run.count) {
                    return;
                }
                Thread.sleep(50);
            }
        }
    }
}
