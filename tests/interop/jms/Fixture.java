import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNotNull;
import static org.junit.Assert.assertNull;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.junit.After;
import org.junit.Before;
import org.junit.Rule;
import org.junit.rules.Timeout;

/**
 * What every test has: a started connection to the node near, a session, and a queue and a topic of its own.
 */
public abstract class Fixture {
    static final long PATIENCE_MILLISECONDS = 90_000;
    private static int queuesTaken;

    @Rule public final Timeout deadline = Timeout.millis(2 * PATIENCE_MILLISECONDS);

    private final List<Connection> connections = new ArrayList<>();
    Connection connection;
    Session session;
    Queue queue;
    Topic topic;

    @Before
    public void open() throws JMSException {
        connection = connect("near", "");
        session = connection.createSession();
        queue = freshQueue();
        topic = session.createTopic("tests." + queue.getQueueName());
    }

    @After
    public void close() throws JMSException {
        for (Connection each : connections) {
            each.close();
        }
    }

    static String uri(String node) {
        return "amqp://127.0.0.1:" + System.getProperty("ferry." + node + ".port");
    }

    static String password() {
        return System.getProperty("ferry.password");
    }

    static JmsConnectionFactory factory(String node, String options) {
        return new JmsConnectionFactory(
            "app", password(), uri(node) + (options.isEmpty() ? "" : "?" + options));
    }

    Connection connect(String node, String options) throws JMSException {
        Connection made = factory(node, options).createConnection();
        connections.add(made);
        made.start();
        return made;
    }

    /** Both near and far have a queue of this name. */
    Queue freshQueue() throws JMSException {
        return session.createQueue("q" + ++queuesTaken);
    }

    static void send(Session on, Destination to, String... texts) throws JMSException {
        try (MessageProducer producer = on.createProducer(to)) {
            for (String text : texts) {
                producer.send(on.createTextMessage(text));
            }
        }
    }

    static Message next(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(PATIENCE_MILLISECONDS);
        assertNotNull("no message came", message);
        return message;
    }

    static <T> T next(BlockingQueue<T> heard) throws InterruptedException {
        T item = heard.poll(PATIENCE_MILLISECONDS, TimeUnit.MILLISECONDS);
        assertNotNull("nothing was heard", item);
        return item;
    }

    /** These come next, and the node has no more. */
    static void expect(MessageConsumer consumer, String... texts) throws JMSException {
        for (String text : texts) {
            assertEquals(text, next(consumer).getBody(String.class));
        }
        assertNull(consumer.receiveNoWait());
    }

    /** Takes all that the queue holds, which must be these. */
    void expectIn(Queue from, String... texts) throws JMSException {
        try (MessageConsumer consumer = session.createConsumer(from)) {
            expect(consumer, texts);
        }
    }

    static String textOf(Message message) {
        try {
            return message.getBody(String.class);
        } catch (JMSException error) {
            throw new AssertionError(error);
        }
    }

    /** Runs the command on near, and returns what it prints. */
    static String ferry(String... words) throws IOException, InterruptedException {
        List<String> line = new ArrayList<>(
            List.of(System.getProperty("ferry.command"), "-c", System.getProperty("ferry.near.file")));
        line.addAll(List.of(words));
        Process process = new ProcessBuilder(line).redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertEquals(output, 0, process.waitFor());
        return output;
    }
}
