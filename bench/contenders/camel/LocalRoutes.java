import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.camel.Processor;
import org.apache.camel.support.PluginHelper;
import org.apache.camel.support.ResourceHelper;

/** The workloads that need no server. The user's own code is that of internal/job/work.go. */
class LocalRoutes {
    static class BadAmount extends Exception {
        BadAmount() {
            super("the amount is not a number");
        }
    }

    static long amountOf(String line) throws BadAmount {
        long amount = 0;
        for (int i = 29; i < 39; i++) {
            char digit = line.charAt(i);
            if (digit < '0' || digit > '9') {
                throw new BadAmount();
            }
            amount = amount * 10 + digit - '0';
        }
        return amount;
    }

    static void split(Run run) throws Exception {
        run.add(r -> {
            r.onException(BadAmount.class).handled(true)
                .to("file:" + run.to + "?fileName=" + Run.OUTPUT + "&fileExist=Append&appendChars=\\n");
            r.from(run.inbox())
                .split(r.body().tokenize("\n")).streaming()
                .process(exchange -> run.total += amountOf(exchange.getIn().getBody(String.class)));
        });
        run.consume(1);
    }

    record Order(String region, Integer amount) {}

    static Processor score(Run run, int branch) {
        return exchange -> {
            var label = (String) exchange.getIn().getHeader("label");
            run.total += branch * ((Integer) exchange.getIn().getBody() + label.length() + label.charAt(0) + label.charAt(label.length() - 1));
        };
    }

    static void inProcess(Run run) throws Exception {
        var orders = Files.readAllLines(Path.of(run.from, Run.INPUT)).stream()
            .map(line -> line.split(" ")).map(cells -> new Order(cells[0], Integer.valueOf(cells[1]))).toArray(Order[]::new);
        run.add(r -> {
            r.from("direct:orders")
                .setHeader("label", r.simple("${header.region}-${body}"))
                .filter(r.simple("${body} >= 1000"))
                .choice()
                    .when(r.simple("${header.region} == 'EU'")).to("direct:europe")
                    .otherwise().to("direct:elsewhere");
            r.from("direct:europe").process(score(run, 1));
            r.from("direct:elsewhere").process(score(run, 2));
        });
        run.start(run.count);
        var template = run.camel.createProducerTemplate();
        var endpoint = run.camel.getEndpoint("direct:orders");
        for (int i = 0; i < run.count; i++) {
            var order = orders[i % orders.length];
            template.sendBodyAndHeader(endpoint, order.amount, "region", order.region);
        }
        run.done(run.count);
    }

    static void yaml(Run run) throws Exception {
        run.camel.getPropertiesComponent().addInitialProperty("dir", run.dir.toString());
        PluginHelper.getRoutesLoader(run.camel).loadRoutes(ResourceHelper.resolveMandatoryResource(run.camel, "file:" + run.dir + "/route.yaml"));
        run.consume(1);
    }

    static void files(Run run) throws Exception {
        run.add(r -> r.from(run.inbox()).threads(4).to("file:" + run.to + "?tempPrefix=."));
        run.consume(run.count);
    }
}
