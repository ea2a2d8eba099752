import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import java.util.zip.CRC32;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.camel.component.jms.JmsComponent;
import org.springframework.jms.connection.CachingConnectionFactory;

/** Many senders through a durable queue to one consumer. The broker is a new JVM, which all jobs share. */
class QueueRoutes {
    static final int SENDERS = 64, CONNECTIONS = 16, MESSAGE_SIZE = 1024;

    static Process broker;
    static String brokerUrl;

    static void startBroker(Run run) throws Exception {
        var java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
        var classes = Path.of(QueueRoutes.class.getProtectionDomain().getCodeSource().getLocation().toURI());
        broker = new ProcessBuilder(java, "-Xmx512m", "-cp", classes + ":" + run.get("BrokerClassPath"), "Broker", run.dir.resolve("broker").toString())
            .redirectError(ProcessBuilder.Redirect.INHERIT).start();
        brokerUrl = new BufferedReader(new InputStreamReader(broker.getInputStream())).readLine();
        if (brokerUrl == null) {
            throw new IllegalStateException("the broker did not start");
        }
        Runtime.getRuntime().addShutdownHook(new Thread(() -> broker.destroyForcibly().onExit().join()));
    }

    static long brokerPeakKiB() throws Exception {
        return Files.readAllLines(Path.of("/proc/" + broker.pid() + "/status")).stream()
            .filter(line -> line.startsWith("VmHWM:")).mapToLong(line -> Long.parseLong(line.replaceAll("\\D", ""))).sum();
    }

    /** As Noise.Message in internal/job/work.go. */
    static byte[] message(byte[] noise, int number) {
        int offset = (int) (number * 1021L % (noise.length - MESSAGE_SIZE));
        return ByteBuffer.allocate(MESSAGE_SIZE).putInt(number).put(noise, offset, MESSAGE_SIZE - 4).array();
    }

    static void queue(Run run) throws Exception {
        if (broker == null) {
            startBroker(run);
        }
        var queue = ":queue:" + run.dir.getFileName();
        var factory = new ActiveMQConnectionFactory(brokerUrl);
        run.camel.addComponent("in", JmsComponent.jmsComponentAutoAcknowledge(factory));
        for (int i = 0; i < CONNECTIONS; i++) {
            var connection = new CachingConnectionFactory(factory);
            connection.setSessionCacheSize(SENDERS);
            connection.createConnection();
            run.camel.addComponent("out" + i, JmsComponent.jmsComponentAutoAcknowledge(connection));
        }
        run.add(r -> r.from("in" + queue).process(exchange -> {
            var checksum = new CRC32();
            checksum.update(exchange.getIn().getBody(byte[].class));
            run.total += checksum.getValue();
            run.done(1);
        }));

        var noise = Files.readAllBytes(run.dir.resolve(Run.INPUT));
        run.start(run.count);
        var template = run.camel.createProducerTemplate();
        var senders = IntStream.range(0, SENDERS).mapToObj(sender -> (Callable<Void>) () -> {
            var endpoint = run.camel.getEndpoint("out" + sender % CONNECTIONS + queue);
            for (int number = sender; number < run.count; number += SENDERS) {
                template.sendBody(endpoint, message(noise, number));
            }
            return null;
        }).toList();
        var threads = Executors.newFixedThreadPool(SENDERS);
        for (var sent : threads.invokeAll(senders)) {
            sent.get();
        }
        run.await();
        threads.shutdown();
        run.brokerKiB = brokerPeakKiB();
    }
}
