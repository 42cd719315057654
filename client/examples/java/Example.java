import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import org.apache.qpid.jms.JmsConnectionFactory;

/** Places an order, and in one transaction takes it and publishes its result. */
public final class Example {
    private Example() {}

    public static void main(String[] arguments) throws JMSException {
        ConnectionFactory factory =
            new JmsConnectionFactory("his", System.getenv("FERRY_PASSWORD"), arguments[0]);
        try (JMSContext ward = factory.createContext();
            JMSContext laboratory = factory.createContext(JMSContext.SESSION_TRANSACTED)) {
            Queue orders = ward.createQueue("orders");
            JMSConsumer results =
                ward.createSharedDurableConsumer(ward.createTopic("lab.#"), "ward-3", "ward = 3");
            ward.createProducer().setProperty("ward", 3).send(orders, "血常规");

            Message order = laboratory.createConsumer(orders).receive();
            int number = order.getIntProperty("ward");
            System.out.println("order: " + order.getBody(String.class) + " for ward " + number);
            laboratory.createProducer()
                .setProperty("ward", number)
                .send(laboratory.createTopic("lab.blood"), "HGB 135 g/L");
            laboratory.commit();

            Message result = results.receive();
            String topic = ((Topic) result.getJMSDestination()).getTopicName();
            System.out.println("result on " + topic + ": " + result.getBody(String.class));
        }
    }
}
