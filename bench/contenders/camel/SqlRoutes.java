import com.zaxxer.hikari.HikariDataSource;
import org.apache.camel.Exchange;
import org.apache.camel.builder.AggregationStrategies;
import org.apache.camel.processor.idempotent.jdbc.JdbcMessageIdRepository;

/** A file's records into PostgreSQL. */
class SqlRoutes {
    static final String INSERT = "sql:insert into records (n) values (#)?dataSource=#pool";

    static HikariDataSource connect(Run run) throws Exception {
        var pool = new HikariDataSource();
        pool.setJdbcUrl("jdbc:postgresql://" + run.get("Addr") + "/" + run.get("Database") + "?sslmode=disable&reWriteBatchedInserts=true");
        pool.setUsername(run.get("User"));
        pool.setPassword(run.get("Password"));
        pool.setMaximumPoolSize(1);
        try (var connection = pool.getConnection(); var statement = connection.createStatement()) {
            statement.execute("create table camel_messageprocessed "
                + "(processorName varchar(255), messageId varchar(100), createdAt timestamp, primary key (processorName, messageId))");
        }
        run.camel.getRegistry().bind("pool", pool);
        return pool;
    }

    static void idempotent(Run run) throws Exception {
        try (var pool = connect(run)) {
            run.add(r -> r.from(run.inbox())
                .split(r.body().tokenize("\n")).streaming()
                .idempotentConsumer(r.body(), new JdbcMessageIdRepository(pool, "records"))
                .convertBodyTo(Long.class)
                .to(INSERT));
            run.consume(1);
        }
    }

    static void batches(Run run) throws Exception {
        try (var pool = connect(run)) {
            run.add(r -> r.from(run.inbox())
                .split(r.body().tokenize("\n")).streaming()
                .convertBodyTo(Long.class)
                .aggregate(r.constant(true), AggregationStrategies.groupedBody())
                .completionSize(1000).eagerCheckCompletion().completionPredicate(r.exchangeProperty(Exchange.SPLIT_COMPLETE))
                .to(INSERT + "&batch=true")
                .process(exchange -> run.done(exchange.getProperty(Exchange.AGGREGATED_SIZE, Integer.class))));
            run.start(run.count); // the last batch may be written after its file is archived
            run.await();
        }
    }
}
