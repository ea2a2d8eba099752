import java.net.URI;

/** ActiveMQ Classic with its defaults, in the folder that is its argument. It prints its address, and ends with its input. */
public class Broker {
    public static void main(String[] args) throws Exception {
        // By name, since the broker's libraries are not on the class path that this is compiled with.
        var type = Class.forName("org.apache.activemq.broker.BrokerService");
        var broker = type.getConstructor().newInstance();
        type.getMethod("setDataDirectory", String.class).invoke(broker, args[0]);
        type.getMethod("setUseJmx", boolean.class).invoke(broker, false);
        var connector = type.getMethod("addConnector", String.class).invoke(broker, "tcp://127.0.0.1:0");
        type.getMethod("start").invoke(broker);
        System.out.println("tcp://127.0.0.1:" + ((URI) connector.getClass().getMethod("getConnectUri").invoke(connector)).getPort());
        System.in.read();
        Runtime.getRuntime().halt(0);
    }
}
